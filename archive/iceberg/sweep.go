package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/penstock-io/penstock/archive/objstore"
)

// garbage is the manifest list of a snapshot that has expired, or of a commit that can no longer be applied.
type garbage struct {
	List string `json:"list"`
	// HasLastUse says that some of its data files may be in no later snapshot.
	HasLastUse bool `json:"data,omitempty"`
}

// garbageOf takes a property that somebody has spoiled for none, which at worst leaks files.
func garbageOf(current *state) []garbage {
	var lists []garbage
	if err := json.Unmarshal([]byte(current.Properties()[garbageProperty]), &lists); err != nil {
		return nil
	}
	return lists
}

// sweeper finds the files that only garbage reaches.
//
// It need not read every snapshot. One that we added to main holds only what its parent holds and what it wrote itself.
// So a file is in use only if the snapshot that wrote it remains, or if it is in a witness: a snapshot that is not ours
// on main, or whose parent is gone.
type sweeper struct {
	files   files
	current *state

	lists     []string
	manifests map[string]iceberg.ManifestFile
	lastUses  map[string]bool // the manifests that may hold the last use of a data file
	witnessed []iceberg.ManifestFile
}

// sweep deletes data files, then manifests, then lists, so that it can be repeated from wherever it stopped. Later
// commits build only on what current holds, so what it finds unused stays unused.
func (f files) sweep(ctx context.Context, current *state, lists []garbage) error {
	s := sweeper{files: f, current: current, manifests: map[string]iceberg.ManifestFile{}, lastUses: map[string]bool{}}
	if err := s.gather(ctx, lists); err != nil || len(s.lists) == 0 {
		return err
	}
	if err := s.spareWitnessed(ctx); err != nil {
		return err
	}
	data, err := s.unusedData(ctx)
	if err != nil {
		return err
	}
	for _, urls := range [][]string{data, slices.Collect(maps.Keys(s.manifests)), s.lists} {
		if err := f.remove(ctx, urls...); err != nil {
			return err
		}
	}
	return nil
}

func (s *sweeper) gather(ctx context.Context, lists []garbage) error {
	snapshots := s.current.Snapshots()
	for _, g := range lists {
		if slices.ContainsFunc(snapshots, func(live table.Snapshot) bool { return live.ManifestList == g.List }) {
			continue
		}
		manifests, err := s.files.manifests(ctx, g.List)
		if errors.Is(err, objstore.ErrNotFound) {
			continue
		}
		if err != nil {
			return err
		}
		s.lists = append(s.lists, g.List)
		for _, m := range manifests {
			if s.current.SnapshotByID(m.SnapshotID()) == nil {
				s.manifests[m.FilePath()] = m
				s.lastUses[m.FilePath()] = s.lastUses[m.FilePath()] || g.HasLastUse
			}
		}
	}
	return nil
}

func (s *sweeper) spareWitnessed(ctx context.Context) error {
	seen := map[string]bool{}
	for _, snapshot := range s.current.Snapshots() {
		if lineageOf(&snapshot) == table.MainBranch && s.current.SnapshotByID(orZero(snapshot.ParentSnapshotID)) != nil {
			continue
		}
		manifests, err := s.files.manifests(ctx, snapshot.ManifestList)
		if err != nil {
			return err
		}
		for _, m := range manifests {
			delete(s.manifests, m.FilePath())
			if !seen[m.FilePath()] {
				seen[m.FilePath()] = true
				s.witnessed = append(s.witnessed, m)
			}
		}
	}
	return nil
}

func (s *sweeper) unusedData(ctx context.Context) ([]string, error) {
	unused, oldest, err := s.suspects(ctx)
	if err != nil {
		return nil, err
	}
	// The suspects are old, so if they are in use the old manifests usually show it, and the rest go unread.
	slices.SortFunc(s.witnessed, func(a, b iceberg.ManifestFile) int { return cmp.Compare(a.SequenceNum(), b.SequenceNum()) })
	for _, m := range s.witnessed {
		if len(unused) == 0 || m.SequenceNum() < oldest {
			continue
		}
		entries, err := s.files.liveEntries(ctx, m)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			delete(unused, entry.DataFile().FilePath())
		}
	}
	return slices.Collect(maps.Keys(unused)), nil
}

// suspects returns the data files that are unused unless a witness has them, and the least of their sequence numbers.
func (s *sweeper) suspects(ctx context.Context) (urls map[string]bool, oldest int64, err error) {
	writers := map[int64]bool{} // by sequence number
	for _, snapshot := range s.current.Snapshots() {
		writers[snapshot.SequenceNumber] = lineageOf(&snapshot) == table.MainBranch
	}
	urls, oldest = map[string]bool{}, math.MaxInt64
	for url, m := range s.manifests {
		if !s.lastUses[url] {
			continue
		}
		entries, err := s.files.liveEntries(ctx, m)
		if err != nil && !errors.Is(err, objstore.ErrNotFound) {
			return nil, 0, err
		}
		for _, entry := range entries {
			if !writers[entry.SequenceNum()] {
				urls[entry.DataFile().FilePath()], oldest = true, min(oldest, entry.SequenceNum())
			}
		}
	}
	return urls, oldest, nil
}
