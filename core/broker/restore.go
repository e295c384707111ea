package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/penstock-io/penstock/archive/mirror"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/embedded"
)

// epochLeap clears the epochs that the lost broker used while the store was down, and keeps it fenced however often it
// is started again.
const epochLeap = 100_000

// Restored describes what Restore found.
type Restored struct {
	ClusterID          string
	Topics, Partitions int
	SavedAt            time.Time
	// Buffered says that the write buffer will supply what the store lacks. Otherwise that is lost.
	Buffered bool
}

// Restore gives an empty data directory the metadata that a single broker saved in the durable store. The next start
// rebuilds each partition that has no log from the store and the write buffer.
func Restore(ctx context.Context, cfg config.Config, logger *slog.Logger) (Restored, error) {
	switch {
	case cfg.Cluster.Enabled():
		return Restored{}, errors.New("a cluster's metadata is in etcd, so its brokers need no restore: start this one with an empty data directory")
	case !durable(&cfg):
		return Restored{}, errors.New("in local mode there is no store to restore from; set storage.mode and storage.durable as the lost broker had them")
	}
	objects, err := openStore(&cfg)
	if err != nil {
		return Restored{}, err
	}
	image, savedAt, err := mirror.Load(ctx, objects)
	if errors.Is(err, objstore.ErrNotFound) {
		return Restored{}, fmt.Errorf("%s has no single broker's metadata", objects.URL(""))
	} else if err != nil {
		return Restored{}, fmt.Errorf("read the metadata in the store: %w", err)
	}
	restored := Restored{ClusterID: image.ClusterID, Topics: len(image.Topics), SavedAt: savedAt, Buffered: cfg.Storage.WriteBuffer.Enabled()}
	for _, topic := range image.Topics {
		for i, lost := range topic.Partitions {
			p := meta.NewPartition(cfg.NodeID)
			// Even one that had not served when the metadata was saved may have since.
			p.Epoch, p.ServedEpoch, p.Vouched = lost.Epoch+epochLeap, max(lost.ServedEpoch, 0), !restored.Buffered
			if lost.Holder != meta.NoNode { // its log may have survived on another drive, with records that nothing else has
				p.Holder = cfg.NodeID
			}
			topic.Partitions[i] = p
			restored.Partitions++
		}
	}
	if err := embedded.Create(metaDir(&cfg), cfg.NodeID, image); err != nil {
		return Restored{}, fmt.Errorf("restore into %s, which must be empty: %w", cfg.DataDir, err)
	}
	logger.Debug("metadata restored", "cluster_id", image.ClusterID, "directory", cfg.DataDir)
	return restored, nil
}
