package wal

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs"
)

// unknownEnd is the durable offset of a log whose journal has lost groups. Recovery refuses such a log, since it ends
// before that.
const unknownEnd = math.MaxInt64

// FindingKind says what a Finding is about.
type FindingKind string

// The kinds of findings.
const (
	BadBatch     FindingKind = "bad_batch"
	MissingData  FindingKind = "missing_data"
	MisplacedLog FindingKind = "misplaced_log"
	BadIndex     FindingKind = "bad_index"
	BadTimes     FindingKind = "bad_times"
	BadManifest  FindingKind = "bad_manifest"
	BadJournal   FindingKind = "bad_journal"
	UnknownEnd   FindingKind = "unknown_end"
	Unreadable   FindingKind = "unreadable"
	TornTail     FindingKind = "torn_tail"
	Journalled   FindingKind = "journalled"
	SetAsideFile FindingKind = "set_aside"
)

// Finding is something unusual in a WAL directory.
type Finding struct {
	Kind FindingKind `json:"kind"`
	// Damage is false for what a crash normally leaves, and for what costs no record.
	Damage   bool    `json:"damage"`
	File     string  `json:"file"`
	Position int64   `json:"position"`
	Lost     Offsets `json:"offsets,omitzero"` // which the files should have, and do not
	Text     string  `json:"text"`
}

func (f Finding) String() string {
	text := f.File
	if f.Position > 0 || f.Kind == BadBatch {
		text += fmt.Sprintf(", byte %d", f.Position)
	}
	if text = strings.TrimPrefix(text+": "+f.Text, ": "); !f.Lost.Empty() {
		text += fmt.Sprintf(" (offsets %v)", f.Lost)
	}
	return text
}

// Offsets are those from Start up to, but without, End.
type Offsets struct {
	Start int64 `json:"start"`
	End   int64 `json:"end"`
}

// Empty reports whether there are none.
func (o Offsets) Empty() bool { return o.Start >= o.End }

// String names the first and the last.
func (o Offsets) String() string { return fmt.Sprintf("%d to %d", o.Start, o.End-1) }

// Located is an intact batch, and where it was found. It is valid only during a visit.
type Located struct {
	batch.Batch
	File       string
	Position   int64
	IngestedMs int64
}

// Visitor hears of a log's batches and findings, in order. An error ends the walk.
type Visitor struct {
	Batch   func(Located) error
	Finding func(Finding) error
}

// StoredLog is a log as its files have it, whether or not it would open. Its methods block and only read, and their
// failures leave the drive online.
type StoredLog struct {
	fs     vfs.FS
	record logRecord
	stem   string // of every segment's files, up to the key
	keys   []segmentKey
	// inUse says that a broker may be writing, so that the last batch cannot be judged.
	inUse bool
	// alone says that it is one segment, cut off from the rest.
	alone bool
}

func newStoredLog(fs vfs.FS, dir, prefix string, record logRecord, names []segmentName) *StoredLog {
	stem := filepath.Join(dir, fmt.Sprintf("%s%v-%d-", prefix, record.ID, record.Serial))
	return &StoredLog{fs: fs, record: record, stem: stem, keys: liveSegments(names, &record)}
}

// StoredSegment returns the log that consists of one segment's data file, which may have been set aside.
func StoredSegment(fs vfs.FS, path string) (*StoredLog, error) {
	entry, prefix := filepath.Base(path), ""
	if strings.HasPrefix(entry, asidePrefix) {
		prefix = asidePrefix
	}
	name, ok := parseSegmentName(strings.TrimPrefix(entry, prefix))
	if name.path = path; !ok || filepath.Ext(path) != dataSuffix {
		return nil, fmt.Errorf("%s is not named like a segment, <topic id>-<partition>-<serial>-<base offset>%s", path, dataSuffix)
	}
	file, err := fs.Open(path, vfs.Existing)
	if err != nil {
		return nil, err
	}
	record := logRecord{ID: name.id, Serial: name.serial, Start: name.key.base, Floor: name.key.base}
	l := newStoredLog(fs, filepath.Dir(path), prefix, record, []segmentName{name})
	l.alone = true
	return l, file.Close()
}

// Stored returns the files of a log that the drive lists, and that nobody appends to. endOffset is how far the log is
// known to have reached, beyond what the manifest says.
func (d *Drive) Stored(id ID, endOffset int64) (*StoredLog, error) {
	record, ok := d.recordOf(id)
	if !ok {
		return nil, fmt.Errorf("%w: %s has no log %v", errClosed, d.path, id)
	}
	record.Durable = max(record.Durable, endOffset)
	names, err := d.segments.list()
	return newStoredLog(d.fs, d.segments.path, "", record, names), err
}

func (d *Drive) recordOf(id ID) (record logRecord, ok bool) {
	d.manifest.with(func(c *catalog) {
		if ok = c.logs[id] != nil; ok {
			record = *c.logs[id]
		}
	})
	return record, ok
}

// StartOffset returns the partition's first offset, in whichever tier it lies.
func (l *StoredLog) StartOffset() int64 { return l.record.Floor }

// LocalStart returns the offset at which the first segment starts.
func (l *StoredLog) LocalStart() int64 { return l.record.Start }

// files reaches a segment through a drive of its own, which only sorts its errors.
func (l *StoredLog) files(key segmentKey) *segmentFiles {
	return &segmentFiles{drive: looseDrive(l.fs, ""), key: key, stem: l.stem + key.String()}
}

// looseDrive has no lock and no manifest.
func looseDrive(fs vfs.FS, path string) *Drive {
	d := &Drive{fs: fs, path: path, logger: slog.New(slog.DiscardHandler)}
	d.segments.drive, d.segments.path = d, filepath.Join(path, segmentDirName)
	return d
}

// Walk visits the segments from the one that has offset from. It goes on behind damage, and stops where recovery would
// cut the log. It returns the offset that the log is known to have reached, which a last finding may say is lost.
func (l *StoredLog) Walk(from int64, v Visitor) (endOffset int64, err error) {
	w := &walk{log: l, visitor: v, next: l.record.Start, durable: l.durableOffset()}
	w.file = l.files(segmentKey{base: w.next}).stem + dataSuffix
	for i, key := range l.keys {
		limit := int64(math.MaxInt64)
		if key.compacted() {
			limit = key.end
		} else if i+1 < len(l.keys) {
			limit = l.keys[i+1].base
		}
		if limit <= from {
			w.next = limit
			continue
		}
		if key.base > w.next && w.mayBeTorn() { // a crash kept it, though not the end of the one before
			break
		}
		if err := w.skipTo(key.base); err != nil {
			return 0, err
		}
		if err := w.segment(l.files(key), limit); err != nil {
			return 0, err
		}
	}
	err = w.finish(from)
	return w.next, err
}

// durableOffset is the manifest's, or later if an index or a compacted segment shows that.
func (l *StoredLog) durableOffset() int64 {
	for _, key := range slices.Backward(l.keys) {
		if s, err := l.files(key).readSummary(); err == nil || key.compacted() {
			return max(l.record.Durable, key.end, s.EndOffset)
		}
	}
	return l.record.Durable
}

// hasFile reports false also if that cannot be told.
func (f *segmentFiles) hasFile(suffix string) bool {
	return f.use(suffix, vfs.Existing, func(vfs.File) error { return nil }) == nil
}

// isDamage reports whether an error says that stored bytes are wrong or gone, and not that they cannot be asked for.
func isDamage(err error) bool { return errors.Is(err, ErrCorrupt) || errors.Is(err, syscall.EIO) }
