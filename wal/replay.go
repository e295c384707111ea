package wal

import (
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/wal/journal"
	"github.com/penstock-io/penstock/wal/vfs"
)

// replayBufferBytes of entries are gathered before they are written, since a
// system call for each would take most of a restart's time.
const replayBufferBytes = 32 << 20

type segmentID struct {
	serial uint64
	base   int64
}

// replayer writes journal entries back into their segments.
type replayer struct {
	drive         *Drive
	logs          map[uint64]*logRecord
	durable       map[uint64]int64 // by serial, once all is synced
	segments      map[segmentID]*[2]restoredFile
	bufferedBytes int
}

// restoredFile is a segment's data or marks, with a run of bytes yet to be written.
type restoredFile struct {
	files    *segmentFiles
	suffix   string
	position int64
	run      []byte
	written  bool
}

func newReplayer(d *Drive, c *catalog) *replayer {
	return &replayer{drive: d, logs: c.bySerial(), durable: map[uint64]int64{}, segments: map[segmentID]*[2]restoredFile{}}
}

// replay makes durable in the segments everything that the journals hold, and
// notes that in c.
func (d *Drive) replay(c *catalog) error {
	r := newReplayer(d, c)
	if err := journal.Replay(d.fs, d.path, c.journalFiles, c.streams, r.apply); err != nil {
		return err
	}
	if err := errors.Join(r.eachFile((*restoredFile).finish), d.segments.sync()); err != nil {
		return err
	}
	for serial, offset := range r.durable {
		r.logs[serial].Durable = offset
	}
	return nil
}

// apply skips what a checkpoint has covered, so it never touches a segment that
// has since been deleted or replaced.
func (r *replayer) apply(e journal.Entry) error {
	record := r.logs[e.Log]
	if record == nil || e.NextOffset <= record.Durable {
		return nil
	}
	r.durable[e.Log] = max(r.durable[e.Log], e.NextOffset)
	id := segmentID{e.Log, e.Segment}
	restored := r.segments[id]
	if restored == nil {
		files := r.drive.segments.files(record.ID, e.Log, segmentKey{base: e.Segment})
		restored = &[2]restoredFile{{files: files, suffix: dataSuffix}, {files: files, suffix: marksSuffix}}
		r.segments[id] = restored
	}
	if err := errors.Join(restored[0].add(e.Position, e.Data), restored[1].add(e.MarksPosition, e.Marks)); err != nil {
		return err
	}
	if r.bufferedBytes += len(e.Data) + len(e.Marks); r.bufferedBytes < replayBufferBytes {
		return nil
	}
	r.bufferedBytes = 0
	return r.eachFile((*restoredFile).flush)
}

func (r *replayer) eachFile(do func(*restoredFile) error) error {
	var group errgroup.Group
	group.SetLimit(maxSyncs)
	for _, restored := range r.segments {
		group.Go(func() error { return errors.Join(do(&restored[0]), do(&restored[1])) })
	}
	return group.Wait()
}

func (f *restoredFile) add(position int64, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	if position != f.position+int64(len(f.run)) {
		if err := f.flush(); err != nil {
			return err
		}
		f.position = position
	}
	f.run = append(f.run, data...)
	return nil
}

func (f *restoredFile) flush() error {
	if len(f.run) == 0 {
		return nil
	}
	err := f.files.write(f.suffix, f.position, f.run, false)
	f.position, f.run, f.written = f.position+int64(len(f.run)), nil, true
	if f.suffix == marksSuffix && errors.Is(err, ErrNoSpace) {
		return nil // coarser ingestion times are better than a broker that cannot start on a full disk
	}
	return err
}

func (f *restoredFile) finish() error {
	if err := f.flush(); err != nil || !f.written {
		return err
	}
	return f.files.useIfPresent(f.suffix, func(file vfs.File) error { return f.files.drive.checkSync(file.Sync()) })
}
