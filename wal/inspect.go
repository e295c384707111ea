package wal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"slices"

	"github.com/penstock-io/penstock/wal/journal"
	"github.com/penstock-io/penstock/wal/vfs"
)

// ErrNoWAL means that a directory is missing, or that no broker has ever used it.
var ErrNoWAL = errors.New("there is no WAL directory")

// Inspection is a WAL directory as the next start would find it. It only reads, and holds no lock, so it keeps no
// broker from starting. It belongs to one goroutine.
type Inspection struct {
	Path string
	// InUse says that a broker has the directory. The journals are then left out, since it overwrites them.
	InUse bool
	// Findings concern the directory as a whole.
	Findings []Finding

	fs      vfs.FS
	catalog catalog
	names   map[ID][]segmentName
}

// IsDirectory reports whether a broker has kept logs at path.
func IsDirectory(fileSystem vfs.FS, path string) bool {
	entries, _ := fileSystem.List(path)
	return slices.Contains(entries, segmentDirName) || slices.Contains(entries, manifestName(0))
}

// Inspect reads a directory's manifest and journals. Damage to them is a finding, not an error.
func Inspect(fileSystem vfs.FS, path string) (*Inspection, error) {
	in := &Inspection{Path: path, fs: fileSystem}
	if err := in.read(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return in, nil
}

func (in *Inspection) read() error {
	if _, err := in.fs.List(in.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if !IsDirectory(in.fs, in.Path) {
		return ErrNoWAL
	}
	lock, err := in.fs.Lock(in.Path)
	if in.InUse = errors.Is(err, ErrLocked); err == nil {
		err = lock.Close()
	}
	if err != nil && !in.InUse {
		return err
	}
	if err := in.readManifest(); err != nil || in.catalog.sequence == 0 {
		return err
	}
	if err := in.listSegments(); err != nil || in.InUse {
		return err
	}
	return in.readJournals()
}

func (in *Inspection) report(kind FindingKind, damage bool, file, text string) {
	in.Findings = append(in.Findings, Finding{Kind: kind, Damage: damage, File: file, Text: text})
}

func (in *Inspection) readManifest() error {
	var bad []string
	for i := range len(manifest{}.copies) {
		files := segmentFiles{drive: looseDrive(in.fs, in.Path), stem: filepath.Join(in.Path, manifestName(i))}
		var c catalog
		data, err := files.read("", 0, math.MaxInt64)
		if err == nil {
			c, err = decodeCatalog(data)
		}
		switch {
		case isDamage(err):
			bad = append(bad, files.stem)
		case err != nil:
			return err
		case c.sequence > in.catalog.sequence:
			in.catalog = c
		}
	}
	for _, path := range bad {
		if in.catalog.sequence == 0 {
			in.report(BadManifest, true, path, "neither copy is intact, so the directory does not open")
		} else if !in.InUse { // a crash may tear one
			in.report(BadManifest, in.catalog.clean, path, "this copy is not intact; the next start replaces it from the other")
		}
	}
	return nil
}

func (in *Inspection) listSegments() error {
	dir := &looseDrive(in.fs, in.Path).segments
	names, err := dir.list()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	in.names = map[ID][]segmentName{}
	for _, name := range names {
		in.names[name.id] = append(in.names[name.id], name)
	}
	if i := slices.IndexFunc(names, func(name segmentName) bool { return name.serial >= in.catalog.nextSerial }); i >= 0 && !in.InUse {
		in.report(BadManifest, true, names[i].path, "the manifest is older than this file, so the directory does not open")
	}
	if aside, _ := dir.listWith(asidePrefix); len(aside) > 0 { // the same listing has just worked
		in.report(SetAsideFile, false, filepath.Join(dir.path, asidePrefix+"*"), "files that were set aside take space until you delete them")
	}
	return nil
}

// readJournals does in memory what replay does on the disk.
func (in *Inspection) readJournals() error {
	c, dir := &in.catalog, &looseDrive(in.fs, in.Path).segments
	logs, durable, patched := c.bySerial(), map[uint64]int64{}, &overlay{FS: in.fs, patches: map[string][]patch{}}
	stems, bytes := map[segmentID]string{}, 0
	broken, err := journal.Locate(in.fs, in.Path, c.journalFiles, c.streams, func(e journal.Entry, data journal.Place) error {
		record, id := logs[e.Log], segmentID{e.Log, e.Segment}
		if record == nil || e.NextOffset <= record.Durable {
			return nil
		}
		if key := (segmentKey{base: e.Segment}); stems[id] == "" {
			stems[id] = dir.files(record.ID, e.Log, key).stem
			in.names[record.ID] = append(in.names[record.ID], segmentName{stems[id] + dataSuffix, record.ID, e.Log, key})
		}
		durable[e.Log], bytes = max(durable[e.Log], e.NextOffset), bytes+len(e.Data)
		patched.add(stems[id]+dataSuffix, e.Position, len(e.Data), data)
		data.Position += int64(len(e.Data))
		patched.add(stems[id]+marksSuffix, e.MarksPosition, len(e.Marks), data)
		return nil
	})
	for serial, offset := range durable {
		logs[serial].Durable = offset
	}
	for _, patches := range patched.patches {
		slices.SortFunc(patches, func(a, b patch) int { return cmp.Compare(a.position, b.position) })
	}
	if in.fs = patched; bytes > 0 {
		in.report(Journalled, false, in.Path, fmt.Sprintf("%d bytes are in the journal and not yet checkpointed, as after any crash; "+
			"they are read from there, as the next start will", bytes))
	}
	return in.judgeJournals(broken, err)
}

func (in *Inspection) judgeJournals(broken []journal.Place, err error) error {
	f := Finding{Kind: TornTail, Text: "a torn last group, which was never durable; the next start ignores it"}
	if errors.Is(err, journal.ErrCorrupt) || isDamage(err) {
		in.report(BadJournal, true, in.Path, "the directory does not open: "+err.Error())
		f = Finding{Kind: BadJournal, Damage: true, Text: "no intact group starts here"}
	} else if err != nil {
		return err
	}
	for _, place := range broken {
		f.File, f.Position = place.Path, place.Position
		in.Findings = append(in.Findings, f)
	}
	return nil
}

// Logs returns the ids of the directory's logs, in order.
func (in *Inspection) Logs() []ID { return slices.SortedFunc(maps.Keys(in.catalog.logs), ID.compare) }

// Log returns nil if the directory has no such log.
func (in *Inspection) Log(id ID) *StoredLog {
	record := in.catalog.logs[id]
	if record == nil {
		return nil
	}
	l := newStoredLog(in.fs, filepath.Join(in.Path, segmentDirName), "", *record, in.names[id])
	l.inUse = in.InUse
	return l
}

// Overtaken reports whether a broker has started on the directory since Inspect found none, so that findings may be wrong.
func (in *Inspection) Overtaken() bool {
	now := &Inspection{Path: in.Path, fs: in.fs}
	return !in.InUse && now.readManifest() == nil && now.catalog.sequence != in.catalog.sequence
}
