package archive

import (
	"context"
	"slices"

	"github.com/penstock-io/penstock/archive/cold"
	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/core/batch"
)

// prepareCompaction takes one step toward a log that is wholly local, which compaction needs. Exports then carry its
// work to the store. A store that takes no exports just loses the Parquet files.
func (p *Partition) prepareCompaction(ctx context.Context, m *manifest, state *LogState) (more bool, err error) {
	switch {
	case state.LocalStart > state.StartOffset:
		return true, p.bringBack(ctx, m.filesFrom(state.LocalStart - 1)[0], state.LocalStart)
	case !p.topic.Durable && slices.ContainsFunc(m.Files, func(f file) bool { return f.Format == layout.Parquet }):
		return true, p.update(ctx, func(m *manifest) { m.drop(func(*file) bool { return true }) })
	}
	return false, nil
}

// bringBack puts a piece of f in front of the log, which starts at endOffset: a whole segment, or a block of Parquet.
func (p *Partition) bringBack(ctx context.Context, f file, endOffset int64) error {
	object, err := cold.Open(ctx, p.topic.Store, f.File)
	if err != nil {
		return err
	}
	baseOffset, generation := f.BaseOffset, f.Generation
	if f.Format == layout.Parquet {
		generation = 1 // it has gaps, as if compacted
		if f.Key != "" {
			baseOffset = object.BlockAt(endOffset - 1).BaseOffset
		}
	}
	return p.log.Prepend(baseOffset, generation, func(add func(batch.Batch, int64) error) error {
		return object.Scan(ctx, baseOffset, endOffset, func(b batch.Batch, ingestedMs int64) error {
			if f.Format == layout.Parquet {
				ingestedMs = f.IngestedMs
			}
			return add(b, ingestedMs)
		})
	})
}
