package iceberg

import (
	"context"
	"errors"
	"math"

	"github.com/apache/iceberg-go"
	icecatalog "github.com/apache/iceberg-go/catalog"

	"github.com/penstock-io/penstock/archive/parquet"
)

// Trim lets go of the files that lie wholly below the partitions' starts: consumers no longer read them. A start of
// math.MaxInt64 says that the topic is deleted. A file that an engine has merged from several partitions counts only if
// starts has them all.
//
// With deleteRows the files also leave main. Either way a file is deleted when the last snapshot that lists it expires,
// in this call or a later one; the rows of a deleted topic go with all their snapshots at once. Trim may be repeated,
// and does nothing to a table that is missing or not the topic's.
func (c *Catalogs) Trim(ctx context.Context, t Table, starts map[int32]int64, deleteRows bool) error {
	err := c.update(ctx, t, func(d *draft) error {
		if !t.owns(d.base) {
			return nil
		}
		ids, err := fieldIDs(d.base)
		if err != nil {
			return err
		}
		archived, err := d.base.archivedOffsets()
		if err != nil {
			return err
		}
		return d.trim(ctx, horizon{starts: starts, archived: archived, ids: ids}, deleteRows)
	})
	if errors.Is(err, icecatalog.ErrNoSuchTable) {
		return nil
	}
	return err
}

func (d *draft) trim(ctx context.Context, h horizon, deleteRows bool) error {
	doomed, deleted := h.covers, h.topicDeleted()
	if deleted {
		doomed = func(iceberg.DataFile) bool { return true }
	}
	pin, err := d.openPin(ctx)
	if err != nil {
		return err
	}
	if err := d.removeFiles(ctx, pin, doomed); err != nil {
		return err
	}
	var main *revision
	if deleteRows {
		if main, err = d.openMain(ctx); err != nil {
			return err
		}
		if err := d.removeFiles(ctx, main, doomed); err != nil {
			return err
		}
		if main.removed.files == 0 {
			main = nil
		}
	}
	purge := deleted && deleteRows
	if main == nil && pin.removed.files == 0 && len(d.expired(purge)) == 0 {
		return nil
	}
	return d.seal(ctx, main, pin, purge)
}

// horizon tells which rows lie below their partitions' starts.
type horizon struct {
	starts   map[int32]int64
	archived map[int32]int64 // has the partitions that the table has rows of
	ids      parquet.FieldIDs
}

func (h horizon) topicDeleted() bool {
	for partition := range h.archived {
		if h.starts[partition] != math.MaxInt64 {
			return false
		}
	}
	return len(h.archived) > 0
}

// covers says whether a file's statistics prove that all its rows do.
func (h horizon) covers(file iceberg.DataFile) bool {
	upper := file.UpperBoundValues()
	first, hasFirst := parquet.DecodeBound(file.LowerBoundValues()[h.ids[partitionColumn]])
	last, hasLast := parquet.DecodeBound(upper[h.ids[partitionColumn]])
	offset, hasOffset := parquet.DecodeBound(upper[h.ids[offsetColumn]])
	if !hasFirst || !hasLast || !hasOffset {
		return false
	}
	if first == last {
		return offset < h.starts[int32(first)]
	}
	covered := false
	for partition, end := range h.archived {
		if int64(partition) < first || int64(partition) > last {
			continue
		}
		if min(offset, end-1) >= h.starts[partition] {
			return false
		}
		covered = true
	}
	return covered
}
