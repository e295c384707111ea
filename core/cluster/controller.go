// Package cluster decides where partitions live, and keeps the metadata store,
// the drives and the shards in step as topics come and go.
//
// Shards may call Controller.Directory and the plain getters. Every other method
// waits for disks and shards, so it is for other goroutines.
package cluster

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/wal"
)

// Options is what a Controller works with. It closes none of them.
type Options struct {
	NodeID int32
	Store  meta.Store
	// Drives are the WAL directories that could be opened; AllDrives says that
	// none is missing from them.
	Drives        []*wal.Drive
	AllDrives     bool
	Shards        []*shard.Shard
	Archiver      *archive.Archiver
	TopicDefaults map[string]string
	Catalogs      []string // the names of the outside Iceberg catalogs
	Logger        *slog.Logger
}

// Controller is the one writer of a broker's topics.
type Controller struct {
	opts      Options
	directory atomic.Pointer[Directory]
	listeners []func()
	removals  sync.WaitGroup

	producerIDs producerIDs

	mu        sync.Mutex // held for the whole of a change
	placement *placement
}

// Open recovers every partition and hands it to a shard. A partition whose log
// is missing or damaged stays offline; the others serve.
func Open(opts Options) (*Controller, error) {
	placement, err := newPlacement(opts.Drives, opts.Shards)
	if err != nil {
		return nil, err
	}
	c := &Controller{opts: opts, placement: placement, producerIDs: producerIDs{store: opts.Store}}
	c.directory.Store(&Directory{ByName: map[string]*Topic{}, ByID: map[meta.TopicID]*Topic{}})

	stored, err := raiseEpochs(opts.Store)
	if err != nil {
		return nil, err
	}
	topics, err := c.openTopics(stored)
	if err != nil {
		return nil, err
	}
	c.publish(topics, nil)
	c.sweep()
	return c, nil
}

// raiseEpochs lets clients notice if the last run lost the tail of a log. Doing
// so at every start spares having to know whether it did.
func raiseEpochs(store meta.Store) ([]*meta.Topic, error) {
	topics := slices.SortedFunc(maps.Values(store.Snapshot().Topics), func(a, b *meta.Topic) int {
		return strings.Compare(a.Name, b.Name)
	})
	for i, old := range topics {
		raised := *old
		raised.Partitions = slices.Clone(old.Partitions)
		for p := range raised.Partitions {
			raised.Partitions[p].Epoch++
		}
		topics[i] = &raised
	}
	if _, err := store.Apply(meta.Change{Put: topics}); err != nil {
		return nil, fmt.Errorf("raise leader epochs: %w", err)
	}
	return topics, nil
}

// Directory returns the topics as they are now.
func (c *Controller) Directory() *Directory { return c.directory.Load() }

// NodeID is this broker's id.
func (c *Controller) NodeID() int32 { return c.opts.NodeID }

// ClusterID is the id that is stamped on all of the cluster's data.
func (c *Controller) ClusterID() string { return c.opts.Store.Snapshot().ClusterID }

// TopicDefaults are the settings that topics inherit.
func (c *Controller) TopicDefaults() config.Defaults {
	return c.defaultsIn(c.opts.Store.Snapshot().Defaults)
}

func (c *Controller) defaultsIn(stored map[meta.Scope]map[string]string) config.Defaults {
	return config.Defaults{
		File: c.opts.TopicDefaults, Cluster: stored[meta.AllBrokers], Broker: stored[meta.Scope(c.opts.NodeID)], Catalogs: c.opts.Catalogs,
	}
}

// OnChange has listener called after each change of the directory. It must not
// call the Controller, except for Directory.
func (c *Controller) OnChange(listener func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners = append(c.listeners, listener)
}

func (c *Controller) publish(put, drop []*Topic) {
	c.directory.Store(c.Directory().with(put, drop))
	for _, listener := range c.listeners {
		listener()
	}
}

// Close waits until the local files of deleted topics are gone. The shards must still run, and the archiver must not.
func (c *Controller) Close() { c.removals.Wait() }
