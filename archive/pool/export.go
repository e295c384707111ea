package pool

import (
	"context"
	"io"

	"github.com/penstock-io/penstock/archive/flat"
	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal"
)

// Export is the job of copying a sealed segment to a new object.
type Export struct {
	Segment wal.Sealed
	Key     string
}

// Exported is the outcome of an Export.
type Exported struct {
	File       layout.File
	IngestedMs int64 // of the last batch
}

// Export runs a job.
func (p *Pool) Export(ctx context.Context, job Export) (Exported, error) {
	return run[Exported](ctx, p, "Export", job)
}

func (s *service) Export(r Request[Export], result *Exported) error {
	return serve(s, r, result, s.export)
}

func (s *service) export(ctx context.Context, job Export) (out Exported, err error) {
	scan := func(add func(batch.Batch, int64) error) error {
		return job.Segment.Scan(s.FS, job.Segment.BaseOffset, func(b batch.Batch, ingestedMs int64) error {
			out.IngestedMs = ingestedMs
			return add(b, ingestedMs)
		})
	}
	err = s.Store.Create(ctx, job.Key, func(w io.Writer) (err error) {
		out.File, err = flat.Write(w, job.Segment.BaseOffset, scan)
		return err
	})
	out.File.Key = job.Key
	return out, err
}
