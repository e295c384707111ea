package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/penstock-io/penstock/archive/objstore"
)

const (
	// A snapshot stays this long after the next has replaced it, for the queries that started on it.
	snapshotGrace = time.Hour
	maxSnapshots  = 100
	// maxGarbage bounds the garbage property while the store refuses to delete.
	maxGarbage = 200

	maxSnapshotAgeProperty = "history.expire.max-snapshot-age-ms"
	minSnapshotsProperty   = "history.expire.min-snapshots-to-keep"
)

// history is how much of main's past stays: at least minCount snapshots, and up to maxCount that were current after
// sinceMs.
type history struct {
	minCount, maxCount int
	sinceMs            int64
}

// history follows Iceberg's own settings where the table or its main branch has them.
func (d *draft) history(purge bool) history {
	if purge {
		return history{minCount: 1, sinceMs: math.MaxInt64}
	}
	properties, main := d.base.Properties(), d.base.Ref()
	h := history{minCount: properties.GetInt(minSnapshotsProperty, 1), maxCount: maxSnapshots, sinceMs: d.nowMs - snapshotGrace.Milliseconds()}
	if ageMs, err := strconv.ParseInt(properties[maxSnapshotAgeProperty], 10, 64); err == nil && ageMs >= 0 {
		h.maxCount, h.sinceMs = math.MaxInt, d.nowMs-ageMs
	}
	if main.MaxSnapshotAgeMs != nil {
		h.maxCount, h.sinceMs = math.MaxInt, d.nowMs-*main.MaxSnapshotAgeMs
	}
	if main.MinSnapshotsToKeep != nil {
		h.minCount = *main.MinSnapshotsToKeep
	}
	h.minCount = max(h.minCount, 1)
	return h
}

// family is a table's snapshots by id.
type family map[int64]*table.Snapshot

// ancestry starts with the snapshot itself.
func (f family) ancestry(id int64) []*table.Snapshot {
	var line []*table.Snapshot
	for s := f[id]; s != nil && len(line) < len(f); s = f[orZero(s.ParentSnapshotID)] {
		line = append(line, s)
	}
	return line
}

func isOurRef(name string) bool { return name == table.MainBranch || name == pinTag }

// expired returns the snapshots that go with this draft: main's old past, earlier pins, and what a rollback has left of
// ours. What users have tagged stays, as does the whole past of their branches.
func (d *draft) expired(purge bool) []*table.Snapshot {
	all, heads := family{}, map[string]int64{}
	for _, ref := range []string{table.MainBranch, pinTag} {
		heads[ref] = idOf(d.base.SnapshotByName(ref))
	}
	for _, s := range d.base.Snapshots() {
		all[s.SnapshotID] = &s
	}
	for _, s := range d.snapshots {
		all[s.SnapshotID], heads[lineageOf(&s)] = &s, s.SnapshotID
	}

	h, doomed := d.history(purge), family{}
	for id, s := range all {
		if lineageOf(s) == pinTag || lineageOf(s) == table.MainBranch && s.TimestampMs <= h.sinceMs {
			doomed[id] = s
		}
	}
	line := all.ancestry(heads[table.MainBranch])
	for depth, s := range line {
		doomed[s.SnapshotID] = s
		if depth < h.minCount || depth < h.maxCount && line[depth-1].TimestampMs > h.sinceMs {
			delete(doomed, s.SnapshotID)
		}
	}
	delete(doomed, heads[pinTag])
	for name, ref := range d.base.Refs() {
		if isOurRef(name) {
			continue
		}
		delete(doomed, ref.SnapshotID)
		if ref.SnapshotRefType == table.BranchRef {
			for _, s := range all.ancestry(ref.SnapshotID) {
				delete(doomed, s.SnapshotID)
			}
		}
	}
	return slices.Collect(maps.Values(doomed))
}

// expire removes the expired snapshots, and records their files as garbage in the same commit, so that a crash before
// the sweep leaks nothing.
func (d *draft) expire(ctx context.Context, purge bool) error {
	lists, err := d.unswept(ctx)
	if err != nil {
		return err
	}
	extended := map[int64]bool{} // the snapshots whose files all live on in a child
	for _, s := range slices.Concat(d.base.Snapshots(), d.snapshots) {
		if lineageOf(&s) != "" && s.Summary.Operation == table.OpAppend {
			extended[orZero(s.ParentSnapshotID)] = true
		}
	}
	for _, s := range d.expired(purge) {
		// Some catalogs take only one snapshot in an update.
		d.updates = append(d.updates, table.NewRemoveSnapshotsUpdate([]int64{s.SnapshotID}, false))
		lists = append(lists, garbage{List: s.ManifestList, HasLastUse: !extended[s.SnapshotID]})
	}
	for name := range d.base.Refs() {
		if !isOurRef(name) {
			d.requireUnmoved(name)
		}
	}
	encoded, err := json.Marshal(lists)
	d.properties[garbageProperty] = string(encoded)
	return err
}

// unswept returns the garbage of earlier commits that is still there.
func (d *draft) unswept(ctx context.Context) ([]garbage, error) {
	lists := []garbage{}
	if !d.base.Properties().GetBool(mayDeleteProperty, true) {
		return lists, nil
	}
	earlier := garbageOf(d.base)
	for _, g := range earlier[max(0, len(earlier)-maxGarbage):] {
		_, err := d.files.size(ctx, g.List)
		if errors.Is(err, objstore.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		lists = append(lists, g)
	}
	return lists, nil
}
