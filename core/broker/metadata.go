package broker

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/archive/mirror"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/embedded"
	"github.com/penstock-io/penstock/core/meta/etcd"
)

const (
	// joinTimeout bounds the wait for etcd at a start.
	joinTimeout = time.Minute
	// storeTimeout bounds a question to the store that a start can do without.
	storeTimeout = 5 * time.Second
)

var errStoreInUse = errors.New("a new cluster needs a store of its own")

func metaDir(cfg *config.Config) string { return filepath.Join(cfg.DataDir, "meta") }

func durable(cfg *config.Config) bool { return cfg.Storage.Mode != config.ModeLocal }

// openEmbedded leaves no trace if the store is another cluster's, so that a restore finds the directory empty.
func (b *Broker) openEmbedded(objects objstore.Store) (*embedded.Store, error) {
	exists, err := embedded.Exists(metaDir(&b.config))
	if err == nil && !exists {
		err = b.checkUnused(objects, "to bring that broker back, run penstock restore")
	}
	if err != nil {
		return nil, err
	}
	return embedded.Open(metaDir(&b.config), b.config.NodeID)
}

// checkUnused passes a store that does not answer, since the archiver asks again before it uses it.
func (b *Broker) checkUnused(objects objstore.Store, advice string) error {
	if !durable(&b.config) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	if owner, err := archive.StampOf(ctx, objects); err == nil {
		return fmt.Errorf("%w, and %s belongs to cluster %s; %s", errStoreInUse, objects.URL(""), owner, advice)
	}
	return nil
}

// openEtcd founds the cluster if there is none, with the topics of a single broker's data directory if this is one.
func (b *Broker) openEtcd(objects objstore.Store) (*etcd.Store, error) {
	single, err := b.singleBrokersImage()
	if err != nil {
		return nil, err
	}
	found := func() (meta.Image, error) {
		if single != nil {
			return *single, nil
		}
		advice := "start the broker that has its data directory first, or correct storage.metadata_prefix"
		return meta.Image{ClusterID: meta.NewClusterID()}, b.checkUnused(objects, advice)
	}
	ctx, cancel := context.WithTimeout(context.Background(), joinTimeout)
	defer cancel()
	open := func() (*etcd.Store, error) {
		return etcd.Open(ctx, b.config.Cluster, b.config.Storage.MetadataPrefix, b.config.NodeID, found, b.logger)
	}
	store, err := open()
	if errors.Is(err, errStoreInUse) { // perhaps by a broker that founded this cluster a moment ago
		store, err = open()
	}
	if err != nil || single == nil {
		return store, err
	}
	if id := store.Snapshot().ClusterID; id != single.ClusterID {
		err = fmt.Errorf("%s belongs to cluster %s, but etcd has cluster %s; only a cluster's first member may bring its own topics",
			b.config.DataDir, single.ClusterID, id)
	} else {
		err = embedded.Retire(metaDir(&b.config))
	}
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	b.logger.Info("the data directory's metadata has moved to etcd", "topics", len(single.Topics))
	b.dropMirror(objects, single.ClusterID)
	return store, nil
}

// singleBrokersImage returns nil if the data directory has no metadata of its own.
func (b *Broker) singleBrokersImage() (*meta.Image, error) {
	if exists, err := embedded.Exists(metaDir(&b.config)); err != nil || !exists {
		return nil, err
	}
	store, err := embedded.Open(metaDir(&b.config), b.config.NodeID)
	if err != nil {
		return nil, err
	}
	image := store.Image()
	return &image, store.Close()
}

// dropMirror keeps a restore from bringing the single broker back beside the cluster.
func (b *Broker) dropMirror(objects objstore.Store, clusterID string) {
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	image, _, err := mirror.Load(ctx, objects)
	if err == nil && image.ClusterID == clusterID {
		err = mirror.Delete(ctx, objects)
	}
	if err != nil && !errors.Is(err, objstore.ErrNotFound) {
		b.logger.Warn("the single broker's metadata stays in the store; do not restore from it", "cause", err)
	}
}
