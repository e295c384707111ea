package wal

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs"
)

// rewrite makes one compacted segment of a run of segments, off the shard. The
// new one has names of its own, so no file that a reader has open ever changes.
// Renaming its data file is the one act that puts it in the others' place.
type rewrite struct {
	job    *compaction
	inputs []segmentImage
	out    segmentImage
	// changed is false as long as out equals the only input. Until then nothing is written.
	changed bool

	file         vfs.File
	buffer       *bufio.Writer
	syncedBytes  int64
	markedSecond int64
}

func newRewrite(job *compaction, inputs []segmentImage) *rewrite {
	key := segmentKey{base: inputs[0].base, end: inputs[len(inputs)-1].EndOffset}
	for _, s := range inputs {
		key.generation = max(key.generation, s.files.key.generation+1)
	}
	l := job.log
	return &rewrite{job: job, inputs: inputs, out: emptyImage(l.drive.segments.files(l.id, l.serial, key))}
}

// run leaves either a durable segment or no file.
func (r *rewrite) run() error {
	files := r.out.files
	var err error
	for i := 0; i < len(r.inputs) && err == nil; i++ {
		err = r.clean(&r.inputs[i])
	}
	if err == nil && r.changed {
		err = r.complete()
	}
	if r.file != nil {
		err = errors.Join(err, files.drive.check(r.file.Close()))
	}
	if err == nil && r.changed {
		err = r.publish()
	}
	if err == nil || !r.changed {
		return err
	}
	// A segment that stayed behind could later pass for the successor of newer ones.
	defer files.drive.segments.changed()
	if removal := files.unlink(); removal != nil {
		return files.drive.fail(removal)
	}
	return err
}

func (r *rewrite) clean(input *segmentImage) error {
	marks := markReader{segment: input, ms: input.NewestMs}
	return r.job.scan(input, input.base, func(b batch.Batch) error {
		out, changed, err := r.job.pass.Clean(b, b.NextOffset() == r.out.files.key.end)
		if err != nil {
			return input.files.undecodable(b, err)
		}
		if !r.changed && (changed || len(r.inputs) > 1) {
			if err := r.open(); err != nil {
				return err
			}
		}
		if out == nil {
			return nil
		}
		ingestedMs, err := marks.timeOf(out.BaseOffset())
		if err != nil {
			return err
		}
		return r.add(out, ingestedMs)
	})
}

// open starts the data file with the batches that have passed unchanged.
func (r *rewrite) open() (err error) {
	files, d := r.out.files, r.out.files.drive
	r.changed = true
	if r.file, err = d.fs.Open(files.stem+partialSuffix, vfs.Create); err != nil {
		r.file = nil
		return d.check(err)
	}
	d.segments.changed()
	r.buffer = bufio.NewWriterSize(io.NewOffsetWriter(r.file, 0), scanBufferBytes)
	return r.inputs[0].files.use(dataSuffix, vfs.Existing, func(input vfs.File) error {
		for from := int64(0); from < r.out.Size; from += syncPieceBytes {
			size := min(r.out.Size-from, syncPieceBytes)
			if _, err := io.CopyN(r.buffer, io.NewSectionReader(input, from, size), size); err != nil {
				return d.check(err)
			}
			if err := cmp.Or(r.job.interrupted(), r.pace(from+size)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *rewrite) add(b batch.Batch, ingestedMs int64) error {
	if r.out.Size+int64(len(b)) > math.MaxUint32 {
		return fmt.Errorf("%w: %s would outgrow its index", ErrNoSpace, r.out.files.stem)
	}
	if second := ingestedMs / 1000; second != r.markedSecond || r.out.Size == 0 {
		r.out.addMark(second)
		r.markedSecond = second
	}
	if r.out.add(b, ingestedMs); !r.changed {
		return nil
	}
	if _, err := r.buffer.Write(b); err != nil {
		return r.out.files.drive.check(err)
	}
	return r.pace(r.out.Size)
}

// pace syncs in pieces, so that neither a commit nor a shutdown waits behind much.
func (r *rewrite) pace(writtenBytes int64) error {
	if writtenBytes-r.syncedBytes < syncPieceBytes {
		return nil
	}
	r.syncedBytes = writtenBytes
	return r.sync()
}

// sync may run out of space without failing the drive: the file is then given up.
func (r *rewrite) sync() error {
	s := &r.out
	err := r.buffer.Flush()
	if err == nil {
		err = r.file.Sync()
	}
	if err == nil && len(s.marks) > 0 {
		err = s.files.write(marksSuffix, s.marksStored(), s.marks, true)
		s.marks = nil
	}
	return s.files.drive.check(err)
}

// complete gives the segment what its inputs knew apart from their batches: their
// times, so that retention goes on as before, and the State at their end.
func (r *rewrite) complete() error {
	if err := r.sync(); err != nil {
		return err
	}
	r.out.FirstMs, r.out.files.syncedBytes = r.inputs[0].FirstMs, r.out.Size
	for _, s := range r.inputs {
		r.out.NewestMs = max(r.out.NewestMs, s.NewestMs)
	}
	var state []byte
	switch index, err := r.inputs[len(r.inputs)-1].files.readIndex(); {
	case err == nil && index.hasState && index.EndOffset == r.out.EndOffset:
		state = appendFrame(nil, stateMagic, index.state)
	case err != nil && !errors.Is(err, ErrCorrupt):
		return err
	}
	return r.out.writeIndex(state)
}

func (r *rewrite) publish() error {
	d, stem := r.out.files.drive, r.out.files.stem
	if err := d.segments.sync(); err != nil {
		return err
	}
	if err := d.fs.Rename(stem+partialSuffix, stem+dataSuffix); err != nil {
		return d.check(err)
	}
	d.segments.changed()
	return d.segments.sync()
}
