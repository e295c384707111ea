package wal

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs"
)

// segmentBuilder writes a whole sealed segment, off the shard. The data file gets its
// name last, when all else is durable.
type segmentBuilder struct {
	out segmentImage
	// started is false until create. Until then batches are only accounted for.
	started bool

	file         vfs.File
	buffer       *bufio.Writer
	syncedBytes  int64
	markedSecond int64
}

func (b *segmentBuilder) create() error {
	d := b.out.files.drive
	b.started = true
	file, err := d.fs.Open(b.out.files.stem+partialSuffix, vfs.Create)
	if err != nil {
		return d.check(err)
	}
	d.segments.changed()
	b.file, b.buffer = file, bufio.NewWriterSize(io.NewOffsetWriter(file, 0), scanBufferBytes)
	return nil
}

func (b *segmentBuilder) add(next batch.Batch, ingestedMs int64) error {
	if b.out.Size+int64(len(next)) > math.MaxUint32 {
		return fmt.Errorf("%w: %s would outgrow its index", ErrNoSpace, b.out.files.stem)
	}
	if second := ingestedMs / 1000; second != b.markedSecond || b.out.Size == 0 {
		b.out.addMark(second)
		b.markedSecond = second
	}
	if b.out.add(next, ingestedMs); !b.started {
		return nil
	}
	if _, err := b.buffer.Write(next); err != nil {
		return b.out.files.drive.check(err)
	}
	return b.pace(b.out.Size)
}

// pace syncs in pieces, so that neither a commit nor a shutdown waits behind much.
func (b *segmentBuilder) pace(writtenBytes int64) error {
	if writtenBytes-b.syncedBytes < syncPieceBytes {
		return nil
	}
	b.syncedBytes = writtenBytes
	return b.sync()
}

// sync may run out of space without failing the drive: the file is then given up.
func (b *segmentBuilder) sync() error {
	s := &b.out
	err := b.buffer.Flush()
	if err == nil {
		err = b.file.Sync()
	}
	if err == nil && len(s.marks) > 0 {
		err = s.files.write(marksSuffix, s.marksStored(), s.marks, true)
		s.marks = nil
	}
	return s.files.drive.check(err)
}

// complete syncs the batches and writes the index, with a State's frame or none.
func (b *segmentBuilder) complete(stateFrame []byte) error {
	if err := b.sync(); err != nil {
		return err
	}
	b.out.files.syncedBytes = b.out.Size
	return b.out.writeIndex(stateFrame)
}

// finish publishes a complete segment, unless err says why there is none. It leaves
// either a durable segment or no file.
func (b *segmentBuilder) finish(err error) error {
	if !b.started {
		return err
	}
	files := b.out.files
	if b.file != nil {
		err = errors.Join(err, files.drive.check(b.file.Close()))
	}
	if err == nil {
		err = b.publish()
	}
	if err == nil {
		return nil
	}
	// A segment that stayed behind could later pass for the successor of newer ones.
	defer files.drive.segments.changed()
	if removal := files.unlink(); removal != nil {
		return files.drive.fail(removal)
	}
	return err
}

func (b *segmentBuilder) publish() error {
	d, stem := b.out.files.drive, b.out.files.stem
	if err := d.segments.sync(); err != nil {
		return err
	}
	if err := d.fs.Rename(stem+partialSuffix, stem+dataSuffix); err != nil {
		return d.check(err)
	}
	d.segments.changed()
	return d.segments.sync()
}
