package pool

import (
	"context"
	"errors"

	"github.com/penstock-io/penstock/archive/cold"
	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal"
)

// errEnough ends a scan early.
var errEnough = errors.New("scan ended early")

// Intake is a segment from which an archive is made: the local one, or else its exported copy.
type Intake struct {
	wal.Span
	Local    *wal.Sealed
	Exported layout.File
}

func (s *service) marks(ctx context.Context, in Intake) ([]wal.Mark, error) {
	if in.Local != nil {
		return in.Local.Marks(s.FS)
	}
	object, err := cold.Open(ctx, s.Store, in.Exported)
	if err != nil {
		return nil, err
	}
	return object.Marks(), nil
}

// scan visits the batches from the one that holds from, up to the boundary to, once each although segments may overlap.
func (s *service) scan(ctx context.Context, intake []Intake, from, to int64, visit func(b batch.Batch, ingestedMs int64) error) error {
	within := func(b batch.Batch, ingestedMs int64) error {
		switch {
		case b.BaseOffset() >= to:
			return errEnough
		case b.NextOffset() <= from:
			return nil
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return visit(b, ingestedMs)
	}
	for _, in := range intake {
		if in.EndOffset <= from || in.BaseOffset >= to {
			continue
		}
		if err := s.scanOne(ctx, in, max(from, in.BaseOffset), within); errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
		from = in.EndOffset
	}
	return nil
}

func (s *service) scanOne(ctx context.Context, in Intake, from int64, visit func(batch.Batch, int64) error) error {
	if in.Local != nil {
		return in.Local.Scan(s.FS, from, visit)
	}
	object, err := cold.Open(ctx, s.Store, in.Exported)
	if err != nil {
		return err
	}
	return object.Scan(ctx, object.BlockAt(from).BaseOffset, in.EndOffset, visit)
}
