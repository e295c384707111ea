// Package cold reads a partition's history from an object store, in either format, as Kafka batches.
//
// A Reader serves consumers through a cache. An Object reads one file without it. Both wait for the store, so a shard
// itself calls only TryRead. Neither ever returns a byte that has not matched its checksum, or takes records that it
// cannot find for records that do not exist.
package cold

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sort"

	"github.com/penstock-io/penstock/archive/flat"
	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/archive/parquet"
	"github.com/penstock-io/penstock/wal"
)

// errUnreadable marks a file that is intact, but not in a format that this release knows.
var errUnreadable = errors.New("unreadable archive")

// Object is a file whose footer has been read. It is safe for concurrent use.
type Object struct {
	store  objstore.Store
	file   layout.File
	footer layout.Footer
	blocks []layout.Block
	marks  []wal.Mark
}

// Open reads f's footer. A file without a key has no blocks.
func Open(ctx context.Context, store objstore.Store, f layout.File) (*Object, error) {
	o := &Object{store: store, file: f}
	if f.Key == "" {
		return o, nil
	}
	if f.FooterSize <= 0 || f.FooterSize > f.Size {
		return nil, o.damaged(fmt.Errorf("%d bytes cannot end in a footer of %d", f.Size, f.FooterSize))
	}
	footer := make([]byte, f.FooterSize)
	if err := o.download(ctx, footer, f.Size-f.FooterSize, f.FooterChecksum); err != nil {
		return nil, err
	}
	switch err := o.parse(footer); {
	case errors.Is(err, layout.ErrDamaged):
		return nil, o.damaged(err)
	case err != nil:
		return nil, fmt.Errorf("%s: %w: %w", f.Key, errUnreadable, err)
	}
	return o, nil
}

// Blocks returns the file's blocks in order.
func (o *Object) Blocks() []layout.Block { return o.blocks }

// Marks returns an exported segment's ingestion times. It is nil for Parquet.
func (o *Object) Marks() []wal.Mark { return o.marks }

func (o *Object) parse(data []byte) error {
	switch o.file.Format {
	case layout.Flat:
		footer, err := flat.ParseFooter(data)
		if err != nil {
			return err
		}
		o.footer, o.marks = footer, footer.Marks()
	case layout.Parquet:
		footer, err := parquet.ParseFooter(data)
		if err != nil {
			return err
		}
		o.footer = footer
	default:
		return fmt.Errorf("this release does not know the format %q", o.file.Format)
	}
	o.blocks = o.footer.Blocks()
	for i, b := range o.blocks {
		if b.Position < 0 || b.Size < 0 || b.Size > o.file.Size-o.file.FooterSize-b.Position ||
			b.EndOffset <= b.BaseOffset || i > 0 && b.BaseOffset != o.blocks[i-1].EndOffset {
			return fmt.Errorf("%w: block %d does not fit the file", layout.ErrDamaged, i)
		}
	}
	return nil
}

// blockFor returns the number of the first block that ends above offset, which may be one past the last.
func (o *Object) blockFor(offset int64) int {
	return sort.Search(len(o.blocks), func(i int) bool { return o.blocks[i].EndOffset > offset })
}

// download fills p from a position of the object, and verifies it.
func (o *Object) download(ctx context.Context, p []byte, position int64, checksum uint32) error {
	if len(p) == 0 {
		return nil
	}
	switch err := o.store.ReadAt(ctx, o.file.Key, p, position); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return o.damaged(err)
	case err != nil:
		return fmt.Errorf("reading %s: %w", o.file.Key, err)
	case layout.Checksum(0, p) != checksum:
		return o.damaged(fmt.Errorf("the %d bytes at position %d do not match their checksum", len(p), position))
	}
	return nil
}

// downloadBlock returns a block's stored bytes, in buffer if that is large enough.
func (o *Object) downloadBlock(ctx context.Context, number int, buffer []byte) ([]byte, error) {
	b := o.blocks[number]
	if int64(cap(buffer)) < b.Size {
		buffer = make([]byte, b.Size)
	}
	return buffer[:b.Size], o.download(ctx, buffer[:b.Size], b.Position, b.Checksum)
}

// decodeBlock turns what downloadBlock returned into batches.
func (o *Object) decodeBlock(number int, stored []byte) (s *span, err error) {
	batches, err := o.footer.Batches(number, stored)
	if err == nil {
		s, err = newSpan(batches, o.blocks[number].BaseOffset, o.blocks[number].EndOffset)
	}
	return s, o.damaged(err)
}

func (o *Object) damaged(cause error) error { return damaged(o.file.Key, cause) }

// damaged blames an object for an error, if there is one.
func damaged(key string, cause error) error {
	switch {
	case cause == nil:
		return nil
	case errors.Is(cause, layout.ErrDamaged):
		return fmt.Errorf("%s: %w", key, cause)
	}
	return fmt.Errorf("%s: %w: %w", key, layout.ErrDamaged, cause)
}

// BlockAt returns the block that covers an offset of the file.
func (o *Object) BlockAt(offset int64) layout.Block { return o.blocks[o.blockFor(offset)] }
