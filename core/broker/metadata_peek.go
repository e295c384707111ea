package broker

import (
	"context"
	"errors"
	"log/slog"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/embedded"
	"github.com/penstock-io/penstock/core/meta/etcd"
)

// PeekTopics returns the topics in a broker's metadata, whether or not it runs, and changes nothing.
func PeekTopics(ctx context.Context, cfg *config.Config) ([]*meta.Topic, error) {
	if !cfg.Cluster.Enabled() {
		image, err := embedded.Peek(metaDir(cfg))
		return image.Topics, err
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	found := func() (meta.Image, error) { return meta.Image{}, errors.New("it has no such cluster") }
	store, err := etcd.Open(ctx, cfg.Cluster, cfg.Storage.MetadataPrefix, cfg.NodeID, found, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	return store.Snapshot().Image().Topics, store.Close()
}
