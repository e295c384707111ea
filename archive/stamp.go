package archive

import (
	"context"
	"errors"
	"fmt"

	"github.com/penstock-io/penstock/archive/document"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/wal"
)

// stamp says whose store it is.
type stamp struct {
	ClusterID string `json:"cluster_id"`
}

// checkStamp claims a new store, and refuses another cluster's. Nothing else is read or written before it has passed.
// The directory of local mode lies in the data directory, and needs no stamp.
func (a *Archiver) checkStamp(ctx context.Context) error {
	if !a.Durable || a.stamped.Load() {
		return nil
	}
	_, err, _ := a.stamping.Do(stampKey, func() (any, error) { return nil, a.claim(ctx) })
	if err == nil {
		a.stamped.Store(true)
	}
	return err
}

func (a *Archiver) claim(ctx context.Context) error {
	data, _, err := a.Store.Get(ctx, stampKey)
	if errors.Is(err, objstore.ErrNotFound) {
		if data, err = document.Encode(&stamp{a.ClusterID}); err == nil {
			_, err = a.Store.Swap(ctx, stampKey, data, objstore.Absent)
		}
		if errors.Is(err, objstore.ErrConflict) {
			data, _, err = a.Store.Get(ctx, stampKey)
		}
	}
	if err != nil {
		return err
	}
	found, err := document.Decode[stamp](stampKey, data)
	if err == nil && found.ClusterID != a.ClusterID {
		err = fmt.Errorf("%s %w: it is stamped %q, and this cluster is %q", a.Store.URL(""), wal.ErrWrongCluster, found.ClusterID, a.ClusterID)
	}
	return err
}
