package archive

import (
	"context"
	"encoding/hex"
	"errors"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/wal"
)

const manifestsAtOnce = 32

// Holding is a partition that has a manifest in a store.
type Holding struct {
	ID    wal.ID
	Epoch int32 // of the last writer; 0 if the manifest is damaged
}

// Holdings finds a store's partitions without the metadata. It only reads.
func Holdings(ctx context.Context, store objstore.Store) (holdings []Holding, _ error) {
	for key, err := range store.List(ctx, "log/") {
		if err != nil {
			return nil, err
		}
		if id, ok := parseManifestKey(key); ok {
			holdings = append(holdings, Holding{ID: id})
		}
	}
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(manifestsAtOnce)
	for i := range holdings {
		reads.Go(func() error {
			key := manifestKey(holdings[i].ID)
			data, _, err := store.Get(ctx, key)
			var m *manifest
			if err == nil {
				m, err = decodeManifest(key, data)
			}
			if err == nil {
				holdings[i].Epoch = m.Epoch
			} else if !errors.Is(err, layout.ErrDamaged) {
				return err
			}
			return nil
		})
	}
	return holdings, reads.Wait()
}

func parseManifestKey(key string) (id wal.ID, ok bool) {
	topicHex, number, _ := strings.Cut(strings.TrimPrefix(path.Dir(key), "log/"), "/")
	topic, _ := hex.DecodeString(topicHex) // the comparison below catches whatever does not parse
	partition, _ := strconv.ParseUint(number, 10, 31)
	copy(id.Topic[:], topic)
	id.Partition = int32(partition)
	return id, manifestKey(id) == key
}
