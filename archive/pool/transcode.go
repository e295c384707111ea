package pool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sort"

	"github.com/penstock-io/penstock/archive/iceberg"
	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/archive/parquet"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/partition"
	"github.com/penstock-io/penstock/core/schema/model"
)

// Transcode is the job of making sure that a Parquet file holds a range's committed records. A file that an earlier
// attempt left is taken as it is, since its name fixes its rows.
type Transcode struct {
	Key                   string
	Partition             int32
	BaseOffset, EndOffset int64
	Table                 *iceberg.Table // whose field ids the file gets, or nil
	Granularity           config.Granularity

	// The records below FirstOffset are deleted. Intake and Aborted cover the rest.
	FirstOffset int64
	Intake      []Intake
	Aborted     []partition.Aborted

	KeySchemas, ValSchemas model.Bundle // empty for a side without typed columns
}

// Transcode runs a job. If no record was committed there is no file, and the description has no key.
func (p *Pool) Transcode(ctx context.Context, job Transcode) (parquet.Description, error) {
	return run[parquet.Description](ctx, p, "Transcode", job)
}

func (s *service) Transcode(r Request[Transcode], result *parquet.Description) error {
	return serve(s, r, result, s.transcode)
}

func (s *service) transcode(ctx context.Context, job Transcode) (parquet.Description, error) {
	d := decoders{s.bundles.decoder(job.KeySchemas), s.bundles.decoder(job.ValSchemas)}
	for {
		if described, err := s.transcodeWith(ctx, &job, d); !errors.Is(err, errUnlistedType) {
			return described, err
		}
	}
}

func (s *service) transcodeWith(ctx context.Context, job *Transcode, d decoders) (parquet.Description, error) {
	// Even for a file that exists, since somebody may have dropped the table that it waits for.
	columns, err := s.layout(ctx, job, d.types())
	if err != nil {
		return parquet.Description{}, err
	}
	if described, err := s.describe(ctx, job); !errors.Is(err, objstore.ErrNotFound) {
		return described, err
	}
	hasRows := false
	err = s.scanCommitted(ctx, job, func(batch.Batch, int64) error {
		hasRows = true
		return errEnough
	})
	if err != nil || !hasRows {
		empty := layout.File{Format: layout.Parquet, BaseOffset: job.BaseOffset, EndOffset: job.EndOffset, MaxTimestampMs: -1}
		return parquet.Description{File: empty}, err
	}
	if err := s.writeParquet(ctx, job, columns, d); err != nil && !errors.Is(err, objstore.ErrConflict) {
		return parquet.Description{}, err
	}
	return s.describe(ctx, job)
}

func (s *service) writeParquet(ctx context.Context, job *Transcode, columns iceberg.Layout, d decoders) error {
	if err := s.transcodes.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.transcodes.Release(1)
	covered := d.typeCount()
	return s.Store.Create(ctx, job.Key, func(w io.Writer) error {
		file := parquet.NewWriter(w, parquet.Options{
			Partition: job.Partition, BaseOffset: job.BaseOffset, EndOffset: job.EndOffset,
			FieldIDs: columns.FieldIDs, Typed: columns.Typed, KeyDecoder: d.key, ValDecoder: d.val,
		})
		err := s.scanCommitted(ctx, job, func(b batch.Batch, ingestedMs int64) error {
			if err := file.Add(b, ingestedMs); err != nil || d.typeCount() == covered {
				return err
			}
			return errUnlistedType
		})
		if err != nil {
			return err
		}
		return file.Close()
	})
}

func (s *service) scanCommitted(ctx context.Context, job *Transcode, visit func(batch.Batch, int64) error) error {
	from, aborted := max(job.BaseOffset, job.FirstOffset), byProducer(job.Aborted)
	var reader batch.Reader
	return s.scan(ctx, job.Intake, from, job.EndOffset, func(b batch.Batch, ingestedMs int64) (err error) {
		if b.IsControl() || aborted.has(b) {
			return nil
		}
		if b, err = reader.Clip(b, from, job.EndOffset); err != nil || b.Count() == 0 {
			return err
		}
		return visit(b, ingestedMs)
	})
}

// abortedByProducer has each producer's aborted transactions in order. They do not overlap.
type abortedByProducer map[int64][]partition.Aborted

func byProducer(all []partition.Aborted) abortedByProducer {
	aborted := abortedByProducer{}
	for _, a := range all {
		aborted[a.ProducerID] = append(aborted[a.ProducerID], a)
	}
	return aborted
}

func (a abortedByProducer) has(b batch.Batch) bool {
	if !b.IsTransactional() {
		return false
	}
	own := a[b.ProducerID()]
	i := sort.Search(len(own), func(i int) bool { return own[i].LastOffset >= b.BaseOffset() })
	return i < len(own) && own[i].FirstOffset <= b.BaseOffset()
}

func (s *service) describe(ctx context.Context, job *Transcode) (parquet.Description, error) {
	size, err := s.Store.Size(ctx, job.Key)
	if err != nil {
		return parquet.Description{}, err
	}
	described, err := parquet.Describe(storedFile{ctx, s.Store, job.Key}, size)
	if err == nil && (described.File.BaseOffset != job.BaseOffset || described.File.EndOffset != job.EndOffset) {
		err = fmt.Errorf("%w: it holds offsets %d to %d", layout.ErrDamaged, described.File.BaseOffset, described.File.EndOffset)
	}
	if err != nil {
		return described, fmt.Errorf("%s: %w", job.Key, err)
	}
	described.File.Key = job.Key
	return described, nil
}

// storedFile is an object as an io.ReaderAt.
type storedFile struct {
	ctx   context.Context
	store objstore.Store
	key   string
}

func (f storedFile) ReadAt(p []byte, position int64) (int, error) {
	if err := f.store.ReadAt(f.ctx, f.key, p, position); err != nil {
		return 0, err
	}
	return len(p), nil
}
