package cold

import (
	"context"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal"
)

// FindTime returns the first record among the offsets [from, to) whose time is ms or later. It fails if it meets a hole
// before that record.
func (r *Reader) FindTime(ctx context.Context, files []layout.File, from, to, ms int64) (found wal.Found, ok bool, err error) {
	var reader batch.Reader
	err = r.search(ctx, files, from, to,
		func(maxMs int64, _ bool) bool { return maxMs >= ms },
		func(b batch.Batch) (stop bool, err error) {
			if found.Offset, found.TimestampMs, ok, err = reader.FindTime(b, from, to, ms); ok {
				found.LeaderEpoch = b.LeaderEpoch()
			}
			return ok, err
		})
	return found, ok, err
}

// MaxTime returns the first record among the offsets [from, to) that has the greatest time.
func (r *Reader) MaxTime(ctx context.Context, files []layout.File, from, to int64) (wal.Found, bool, error) {
	var reader batch.Reader
	greatest := int64(-1)
	err := r.search(ctx, files, from, to,
		func(maxMs int64, whole bool) bool {
			if whole {
				greatest = max(greatest, maxMs)
			}
			return maxMs > greatest
		},
		func(b batch.Batch) (stop bool, err error) {
			ms, err := reader.MaxTime(b, from, to)
			greatest = max(greatest, ms)
			return false, err
		})
	if err != nil || greatest < 0 {
		return wal.Found{}, false, err
	}
	return r.FindTime(ctx, files, from, to, greatest)
}

// search visits the batches that overlap [from, to), in the files and blocks that it is told to enter, and loads no
// others. enter hears the greatest time of each, and whether the whole of it is searched.
func (r *Reader) search(
	ctx context.Context, files []layout.File, from, to int64,
	enter func(maxMs int64, whole bool) bool, visit func(batch.Batch) (stop bool, err error),
) error {
	l, err := r.loader()
	if err != nil {
		return err
	}
	for ; from < to; from = files[0].EndOffset {
		if files, err = filesFrom(files, from); err != nil {
			return err
		}
		if f := files[0]; !enter(f.MaxTimestampMs, from <= f.BaseOffset && f.EndOffset <= to) {
			continue
		}
		f, err := l.file(ctx, files[0])
		if err != nil {
			return err
		}
		for number := f.blockFor(from); number < len(f.blocks) && f.blocks[number].BaseOffset < to; number++ {
			if b := f.blocks[number]; enter(b.MaxTimestampMs, from <= b.BaseOffset && b.EndOffset <= to) {
				if stop, err := l.searchBlock(ctx, f, number, from, to, visit); stop || err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (l loader) searchBlock(ctx context.Context, f *Object, number int, from, to int64, visit func(batch.Batch) (bool, error)) (stop bool, err error) {
	b, err := l.block(ctx, f, number, func() {})
	if err != nil {
		return false, err
	}
	defer b.pin.Release()
	l.blocks.Release(b.part)
	for offset := max(from, f.blocks[number].BaseOffset); offset < min(to, f.blocks[number].EndOffset) && !stop; {
		s, err := l.span(ctx, b, offset)
		if err != nil {
			return false, err
		}
		l.leave(b, offset)
		for next := range s.overlapping(from, to) {
			if stop, err = visit(next); stop || err != nil {
				break
			}
		}
		if s.pin.Release(); err != nil {
			return false, f.damaged(err)
		}
		offset = s.endOffset
	}
	return stop, nil
}
