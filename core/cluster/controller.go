// Package cluster keeps a broker in step with the metadata: it changes topics, opens the partitions that it is given,
// and hands over or gives up those that it loses. A single broker is a cluster of one.
//
// Shards may call Controller.Directory and the plain getters. Every other method waits for disks, shards or the network,
// so it is for other goroutines.
package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/limit"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/schema/source"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/valkey"
)

const (
	// changeTimeout is how long a change waits for the metadata store.
	changeTimeout = 10 * time.Second
	// recoveriesAtOnce keeps a drive's queue busy while logs are recovered, and bounds the pages read from the buffer.
	recoveriesAtOnce = 16
)

// Options is what a Controller works with. It closes none of them.
type Options struct {
	NodeID int32
	Store  meta.Store
	// Self has this broker's addresses. It has been announced, and may have said that it wants no partitions yet.
	Self meta.Member
	// SessionTimeout is how long a silent broker stays a member. It is zero for a single broker.
	SessionTimeout time.Duration
	// Drives are the WAL directories that could be opened; AllDrives says that
	// none is missing from them.
	Drives        []*wal.Drive
	AllDrives     bool
	Shards        []*shard.Shard
	Archiver      *archive.Archiver
	Buffer        *valkey.Buffer // or nil
	WatchValues   func(topic string) *source.Watch
	TopicDefaults map[string]string
	Catalogs      []string // the names of the outside Iceberg catalogs
	// Limits has a value for Partitions and ProducersPerPartition.
	Limits config.Limits
	Logger *slog.Logger
}

// Controller is a broker's side of the cluster.
type Controller struct {
	opts       Options
	ctx        context.Context
	stop       context.CancelFunc
	background sync.WaitGroup

	directory   atomic.Pointer[Directory]
	placement   *placement
	producerIDs producerIDs
	recoveries  *semaphore.Weighted
	edits       batcher[*edit]
	pacer       pacer
	catchUps    batcher[struct{}]
	forgettings batcher[meta.TopicID]

	partitionsAlarm, decompressionAlarm *limit.Alarm

	evicted  chan error
	draining atomic.Bool
	fenced   atomic.Bool // a stream was lost to a later owner since the metadata last answered
	// storeDownUntil, in Unix milliseconds, spares partitions that can do without the store from waiting for it.
	storeDownUntil atomic.Int64
	takeovers      atomic.Uint64

	mu        sync.Mutex     // held while the directory catches up with the metadata
	applied   *meta.Snapshot // what it shows
	removals  map[meta.TopicID]*removal
	listeners []func()
}

// Open starts to open the partitions that this broker owns. A single broker waits for that. A partition whose log is
// missing or damaged, and cannot be rebuilt, stays offline; the others serve.
func Open(opts Options) (*Controller, error) {
	c := &Controller{
		opts: opts, recoveries: semaphore.NewWeighted(recoveriesAtOnce),
		applied: new(meta.Snapshot), removals: map[meta.TopicID]*removal{}, evicted: make(chan error, 1),
		partitionsAlarm: limit.NewAlarm("limits.partitions", opts.Logger), decompressionAlarm: limit.NewAlarm("limits.decompressed_bytes", opts.Logger),
	}
	var err error
	if c.placement, err = newPlacement(opts.Drives, opts.Shards); err != nil {
		return nil, err
	}
	c.edits.write, c.forgettings.write = c.storeEdits, c.forget
	c.catchUps.write = func([]struct{}) error { return c.change(noChange) }
	c.directory.Store(&Directory{ByName: map[string]*Topic{}, ByID: map[meta.TopicID]*Topic{}})
	for name, topic := range opts.Store.Snapshot().Topics {
		if _, err := c.TopicDefaults().Resolve(topic.Settings); err != nil {
			return nil, fmt.Errorf("topic %s: %w", name, err)
		}
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	if err := c.change(c.raiseEpochs); err != nil {
		c.Close()
		return nil, fmt.Errorf("raise leader epochs: %w", err)
	}
	if err := c.announce(); err != nil {
		c.Close()
		return nil, fmt.Errorf("join the cluster: %w", err)
	}
	c.apply()
	c.reportStrayLogs()
	c.startProducerIDs()
	if c.Clustered() {
		c.background.Go(c.follow)
		c.background.Go(c.govern)
	} else {
		c.settle(c.Directory().Names()...)
	}
	return c, nil
}

// raiseEpochs lets clients and the buffer tell this run from the last, which may have lost the tail of a log. Doing so
// at every start spares having to know whether it did.
func (c *Controller) raiseEpochs(s *meta.Snapshot) (change meta.Change, err error) {
	for _, topic := range s.Topics {
		raised := withPartitions(topic, func(_ int32, p *meta.Partition) {
			if p.Owner != c.opts.NodeID {
				return
			}
			p.Epoch, p.Stranded = p.Epoch+1, false
			if c.alone() && p.Holder == p.Owner {
				p.ServedEpoch = p.Epoch
			}
		})
		if raised != topic {
			change.Put = append(change.Put, raised)
		}
	}
	return change, nil
}

// Directory returns the topics as they are now.
func (c *Controller) Directory() *Directory { return c.directory.Load() }

// NodeID is this broker's id.
func (c *Controller) NodeID() int32 { return c.opts.NodeID }

// ClusterID is the id that is stamped on all of the cluster's data.
func (c *Controller) ClusterID() string { return c.opts.Store.Snapshot().ClusterID }

// Clustered reports whether there may be other brokers.
func (c *Controller) Clustered() bool { return c.opts.SessionTimeout > 0 }

// Replicated reports whether acknowledged records outlive this broker, and another then serves them.
func (c *Controller) Replicated() bool { return c.Clustered() && c.opts.Buffer != nil }

// alone reports whether nothing but this broker's own logs says what its partitions hold.
func (c *Controller) alone() bool { return !c.Clustered() && c.opts.Buffer == nil }

// Outdated reports whether the broker knows that its directory is wrong, and cannot get a better one.
func (c *Controller) Outdated() bool { return c.fenced.Load() && !c.opts.Store.Connected() }

// TopicDefaults are the settings that topics inherit.
func (c *Controller) TopicDefaults() config.Defaults { return c.defaultsIn(c.opts.Store.Snapshot()) }

func (c *Controller) defaultsIn(s *meta.Snapshot) config.Defaults {
	return config.Defaults{
		File: c.opts.TopicDefaults, Cluster: s.Defaults[meta.AllBrokers], Broker: s.Defaults[meta.Scope(c.opts.NodeID)], Catalogs: c.opts.Catalogs,
	}
}

// OnChange has listener called after each change of the directory. It must not
// call the Controller, except for Directory.
func (c *Controller) OnChange(listener func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners = append(c.listeners, listener)
}

// Close stops opening and moving partitions, and waits until the local files of deleted topics are gone. The shards
// must still run.
func (c *Controller) Close() {
	c.stop()
	for r := range c.Directory().replicas() {
		r.steward.Wait()
	}
	c.mu.Lock() // nothing starts under it from now on
	c.listeners = nil
	c.mu.Unlock()
	c.background.Wait()
}
