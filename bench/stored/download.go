package stored

import (
	"context"
	"path"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/archive/objstore"
)

const (
	rangeBytes = 4 << 20
	// Segments are downloaded in ranges, and Parquet files whole, this many at a time.
	rangesAtOnce = 16
	filesAtOnce  = 4
)

// Range is some bytes of an object.
type Range struct {
	Key            string
	Position, Size int64
}

// List returns the whole of each object that has an extension, such as ".segment".
func List(ctx context.Context, store objstore.Store, extension string) (objects []Range, err error) {
	for key, err := range store.List(ctx, "") {
		if err != nil {
			return nil, err
		}
		if path.Ext(key) == extension {
			size, err := store.Size(ctx, key)
			if err != nil {
				return nil, err
			}
			objects = append(objects, Range{Key: key, Size: size})
		}
	}
	return objects, nil
}

// Download reads objects in parallel ranges, and keeps nothing.
func Download(ctx context.Context, store objstore.Store, objects []Range) error {
	var ranges []Range
	for _, o := range objects {
		for position := int64(0); position < o.Size; position += rangeBytes {
			ranges = append(ranges, Range{o.Key, position, min(rangeBytes, o.Size-position)})
		}
	}
	return download(ctx, store, ranges, rangesAtOnce, func([]byte) error { return nil })
}

// Scan downloads Parquet files in parallel, decodes all their pages, and returns how many rows they have.
func Scan(ctx context.Context, store objstore.Store, files []Range) (int64, error) {
	var total atomic.Int64
	err := download(ctx, store, files, filesAtOnce, func(file []byte) error {
		rows, err := scan(file)
		total.Add(rows)
		return err
	})
	return total.Load(), err
}

// download gives each of its workers one buffer.
func download(ctx context.Context, store objstore.Store, ranges []Range, workers int, use func([]byte) error) error {
	var taken atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range workers {
		group.Go(func() (err error) {
			var buffer []byte
			for n := taken.Add(1); n <= int64(len(ranges)) && err == nil; n = taken.Add(1) {
				r := ranges[n-1]
				buffer = slices.Grow(buffer[:0], int(r.Size))[:r.Size]
				if err = store.ReadAt(ctx, r.Key, buffer, r.Position); err == nil {
					err = use(buffer)
				}
			}
			return err
		})
	}
	return group.Wait()
}
