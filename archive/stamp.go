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

// CheckStamp claims a new store, and refuses another cluster's. Nothing else is read or written before it has passed.
// The directory of local mode lies in the data directory, and needs no stamp.
func (a *Archiver) CheckStamp(ctx context.Context) error {
	if !a.Durable || a.stamped.Load() {
		return nil
	}
	_, err, _ := a.stamping.Do(stampKey, func() (any, error) { return nil, a.stamp(ctx) })
	if err == nil {
		a.stamped.Store(true)
	}
	return err
}

func (a *Archiver) stamp(ctx context.Context) error {
	owner, err := StampOf(ctx, a.Store)
	if errors.Is(err, objstore.ErrNotFound) {
		var data []byte
		if data, err = document.Encode(&stamp{a.ClusterID}); err == nil {
			_, err = a.Store.Swap(ctx, stampKey, data, objstore.Absent)
		}
		if owner = a.ClusterID; errors.Is(err, objstore.ErrConflict) {
			owner, err = StampOf(ctx, a.Store)
		}
	}
	if err == nil && owner != a.ClusterID {
		err = fmt.Errorf("%s %w: it is stamped %q, and this cluster is %q", a.Store.URL(""), wal.ErrWrongCluster, owner, a.ClusterID)
	}
	return err
}

// StampOf returns the id of the cluster that uses a store. The error wraps objstore.ErrNotFound if none does.
func StampOf(ctx context.Context, store objstore.Store) (clusterID string, err error) {
	data, _, err := store.Get(ctx, stampKey)
	if err != nil {
		return "", err
	}
	found, err := document.Decode[stamp](stampKey, data)
	if err != nil {
		return "", err
	}
	return found.ClusterID, nil
}
