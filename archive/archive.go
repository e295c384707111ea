// Package archive moves each partition's history to the store, as segments, Parquet files or Iceberg tables, and
// decides what may leave the local disk.
//
// One conditional update of a partition's manifest makes objects live, and nothing leaves a tier before the next has it,
// except by the topic's own retention. The heavy work is the pool's. Shards use Partition, History and Window, which
// never block; everything else waits for the store and the shards, and is for other goroutines.
package archive

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/penstock-io/penstock/archive/cold"
	"github.com/penstock-io/penstock/archive/iceberg"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/archive/pool"
	"github.com/penstock-io/penstock/core/chore"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/schema/source"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/vfs"
)

const (
	maxExports          = 4
	maxManifestRequests = 16
	// questionTimeout bounds the wait for an answer that the broker can do without.
	questionTimeout = 5 * time.Second
	warningInterval = 10 * time.Second
)

// Options is what an Archiver works with. It closes none of them.
type Options struct {
	ClusterID string
	Store     objstore.Store
	// Durable says that Store is not on this machine's disk, so every sealed segment goes there.
	Durable        bool
	LocalRetention config.LocalRetention
	FS             vfs.FS
	Pool           *pool.Pool
	Catalogs       *iceberg.Catalogs
	Reader         *cold.Reader
	Schemas        *source.Sources // of the typed columns; nil for none
	Logger         *slog.Logger
}

// Archiver keeps the history of a broker's partitions.
type Archiver struct {
	Options
	ctx     context.Context
	stop    context.CancelFunc
	pruning sync.WaitGroup

	exports, requests *semaphore.Weighted
	stamped           atomic.Bool
	stamping          singleflight.Group

	warnings                              rate.Sometimes
	failures, exportedBytes, archivedRows atomic.Uint64

	mu     sync.Mutex
	topics map[meta.TopicID]*topic
}

// Open refuses a store that is another cluster's. One that cannot be reached is asked again before it is used.
func Open(opts Options) (*Archiver, error) {
	a := &Archiver{
		Options: opts, topics: map[meta.TopicID]*topic{}, warnings: rate.Sometimes{Interval: warningInterval},
		exports: semaphore.NewWeighted(maxExports), requests: semaphore.NewWeighted(maxManifestRequests),
	}
	if a.Durable {
		a.Pool.Landmark = stampKey
	}
	ctx, cancel := context.WithTimeout(context.Background(), questionTimeout)
	defer cancel()
	if err := a.CheckStamp(ctx); errors.Is(err, wal.ErrWrongCluster) || errors.Is(err, wal.ErrNewerFormat) {
		return nil, err
	} else if err != nil {
		opts.Logger.Warn("starting without the store; history stays local until it answers", "cause", err)
	}
	a.ctx, a.stop = context.WithCancel(context.Background())
	a.pruning.Go(a.pruneRegularly)
	return a, nil
}

// Configure adds a topic, or gives it new settings.
func (a *Archiver) Configure(id meta.TopicID, name string, settings *config.Topic) {
	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.topics[id]
	if t == nil {
		t = &topic{Archiver: a, id: id, name: name, members: map[*Partition]struct{}{}}
		t.ctx, t.stop = context.WithCancel(a.ctx)
		t.archiver = chore.New(t.ctx, t.round, t.failed)
		a.topics[id] = t
	}
	t.settings.Store(settings)
}

// Attach adds a partition that this broker owns in epoch. Nothing happens until its first Wake.
func (a *Archiver) Attach(id wal.ID, epoch int32, log Log) (*Partition, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.topics[id.Topic]
	if t == nil {
		return nil, ErrUnknownTopic
	}
	p := &Partition{id: id, epoch: epoch, log: log, topic: t}
	p.ctx, p.stop = context.WithCancel(t.ctx)
	p.backlog.Store(new(Backlog))
	p.exporter = chore.New(p.ctx, func(ctx context.Context) error { return p.named(p.export(ctx)) }, t.failed)
	t.members[p] = struct{}{}
	return p, nil
}

// CheckTable refuses settings that name another topic's table. If the catalog does not answer, the first commit decides.
func (a *Archiver) CheckTable(id meta.TopicID, settings *config.Topic) error {
	table := (&topic{id: id}).table(tableOf(settings))
	if table == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(a.ctx, questionTimeout)
	defer cancel()
	if err := a.Catalogs.Check(ctx, *table); errors.Is(err, iceberg.ErrTaken) {
		return err
	}
	return nil
}

func (a *Archiver) allTopics() []*topic {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Values(a.topics))
}

// failed logs only now and then, since an outage fails every partition.
func (t *topic) failed(err error) {
	t.failures.Add(1)
	t.warnings.Do(func() { t.Logger.Warn("archiving failed, and will be tried again", "topic", t.name, "cause", err) })
}

// Close abandons the work in progress, which the next start takes up. The shards must still run.
func (a *Archiver) Close() {
	a.stop()
	a.pruning.Wait()
	for _, t := range a.allTopics() {
		a.Forget(t.id)()
	}
}
