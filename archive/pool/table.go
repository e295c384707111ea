package pool

import (
	"context"

	"github.com/penstock-io/penstock/archive/iceberg"
	"github.com/penstock-io/penstock/archive/parquet"
)

// Append is the job of iceberg.Catalogs.Append.
type Append struct {
	Table iceberg.Table
	Files []iceberg.DataFile
}

// Append runs a job.
func (p *Pool) Append(ctx context.Context, job Append) error {
	_, err := run[bool](ctx, p, "Append", job)
	return err
}

func (s *service) Append(r Request[Append], done *bool) error {
	return serve(s, r, done, func(ctx context.Context, job Append) (bool, error) {
		return true, s.Catalogs.Append(ctx, job.Table, job.Files)
	})
}

// Trim is the job of iceberg.Catalogs.Trim.
type Trim struct {
	Table      iceberg.Table
	Starts     map[int32]int64
	DeleteRows bool
}

// Trim runs a job.
func (p *Pool) Trim(ctx context.Context, job Trim) error {
	_, err := run[bool](ctx, p, "Trim", job)
	return err
}

func (s *service) Trim(r Request[Trim], done *bool) error {
	return serve(s, r, done, func(ctx context.Context, job Trim) (bool, error) {
		return true, s.Catalogs.Trim(ctx, job.Table, job.Starts, job.DeleteRows)
	})
}

// layout returns the columns of a new file, which its table, if it has one, gets first.
func (s *service) layout(ctx context.Context, job *Transcode, types parquet.Types) (iceberg.Layout, error) {
	if job.Table == nil {
		return iceberg.Layout{Typed: types.Evolve()}, nil
	}
	return s.Catalogs.Evolve(ctx, *job.Table, job.Granularity, types)
}
