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

// ErrNoCluster means that etcd answers, and has nothing under the prefix.
var ErrNoCluster = errors.New("it has no such cluster")

// PeekMetadata returns a broker's metadata at one moment, whether or not it runs, and changes nothing.
func PeekMetadata(ctx context.Context, cfg *config.Config) (meta.Image, error) {
	if !cfg.Cluster.Enabled() {
		return embedded.Peek(metaDir(cfg))
	}
	return visitEtcd(ctx, cfg, func() (meta.Image, error) { return meta.Image{}, ErrNoCluster })
}

// PeekTopics is PeekMetadata for a caller that can do without the answer.
func PeekTopics(ctx context.Context, cfg *config.Config) ([]*meta.Topic, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	image, err := PeekMetadata(ctx, cfg)
	return image.Topics, err
}

// visitEtcd reads the cluster without joining it. found is as for etcd.Open.
func visitEtcd(ctx context.Context, cfg *config.Config, found func() (meta.Image, error)) (meta.Image, error) {
	store, err := etcd.Open(ctx, cfg.Cluster, cfg.Storage.MetadataPrefix, cfg.NodeID, found, slog.New(slog.DiscardHandler))
	if err != nil {
		return meta.Image{}, err
	}
	return store.Image(), store.Close()
}
