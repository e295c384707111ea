package wal

import (
	"cmp"
	"io"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs"
)

// rewrite makes one compacted segment of a run of segments, off the shard. The
// new one has names of its own, so no file that a reader has open ever changes.
// Renaming its data file is the one act that puts it in the others' place.
type rewrite struct {
	segmentBuilder // not started as long as its output equals the only input
	job            *compaction
	inputs         []segmentImage
}

func newRewrite(job *compaction, inputs []segmentImage) *rewrite {
	key := segmentKey{base: inputs[0].base, end: inputs[len(inputs)-1].EndOffset}
	for _, s := range inputs {
		key.generation = max(key.generation, s.files.key.generation+1)
	}
	l := job.log
	return &rewrite{segmentBuilder{out: emptyImage(l.drive.segments.files(l.id, l.serial, key))}, job, inputs}
}

// run leaves either a durable segment or no file.
func (r *rewrite) run() (err error) {
	for i := 0; i < len(r.inputs) && err == nil; i++ {
		err = r.clean(&r.inputs[i])
	}
	if err == nil && r.started {
		err = r.inherit()
	}
	return r.finish(err)
}

func (r *rewrite) clean(input *segmentImage) error {
	marks := newMarkReader(input)
	return r.job.scan(input, input.base, func(b batch.Batch) error {
		out, changed, err := r.job.pass.Clean(b, b.NextOffset() == r.out.files.key.end)
		if err != nil {
			return input.files.undecodable(b, err)
		}
		if !r.started && (changed || len(r.inputs) > 1) {
			if err := r.start(); err != nil {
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

// start begins the data file with the batches that have passed unchanged.
func (r *rewrite) start() error {
	if err := r.create(); err != nil {
		return err
	}
	return r.inputs[0].files.use(dataSuffix, vfs.Existing, func(input vfs.File) error {
		for from := int64(0); from < r.out.Size; from += syncPieceBytes {
			size := min(r.out.Size-from, syncPieceBytes)
			if _, err := io.CopyN(r.buffer, io.NewSectionReader(input, from, size), size); err != nil {
				return r.out.files.drive.check(err)
			}
			if err := cmp.Or(r.job.interrupted(), r.pace(from+size)); err != nil {
				return err
			}
		}
		return nil
	})
}

// inherit completes the segment with what its inputs knew apart from their batches:
// their times, so that retention goes on as before, and the State at their end.
func (r *rewrite) inherit() error {
	r.out.FirstMs = r.inputs[0].FirstMs
	for _, s := range r.inputs {
		r.out.NewestMs = max(r.out.NewestMs, s.NewestMs)
	}
	snapshot, ok, err := r.inputs[len(r.inputs)-1].storedState()
	if err != nil {
		return err
	}
	var state []byte
	if ok {
		state = appendFrame(nil, stateMagic, snapshot)
	}
	return r.complete(state)
}
