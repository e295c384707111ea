// Package local is the bus of this broker: it appends publishes on the shard that owns their partition, and forwards
// those of another broker's partition to that broker.
//
// Each partition has a lane, which is an idempotent producer with one batch in flight. It keeps its identity whichever
// way a batch travels, so a retry after a change of owner is recognised. The package is for ordinary goroutines: no
// shard may call it, and it never makes one wait.
package local

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/singleflight"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/gateway/bus"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/peer"
	"github.com/penstock-io/penstock/core/shard"
)

var (
	errClosed  = errors.New("the broker is shutting down")
	errDeleted = errors.New("the topic was deleted meanwhile")
)

// Admit makes the checks of a Kafka Produce request, and returns the batch as it must be appended.
type Admit func(checker *batch.Checker, topic *cluster.Topic, b batch.Batch, nowMs int64) (batch.Batch, error)

// Bus publishes to the topics of this broker's cluster.
type Bus struct {
	controller *cluster.Controller
	admit      Admit
	logger     *slog.Logger
	owners     *peer.Client[forwarded, forwardOutcome] // nil for a single broker
	creations  singleflight.Group
	convoys    convoys

	ctx  context.Context
	stop context.CancelFunc

	mu    sync.Mutex
	lanes map[laneGroup][]*lane // by partition; a slice that was handed out never changes
}

// laneGroup is what publishes must have in common to share batches.
type laneGroup struct {
	topic meta.TopicID
	tuning
}

// tuning is the part of a route's that applies here.
type tuning struct {
	acks       int16
	linger     time.Duration
	batchBytes int
	codec      batch.Codec
}

// New returns the bus of the broker that controller runs. It must be closed before the controller is. peers is nil for a
// single broker.
func New(controller *cluster.Controller, peers *peer.Server, admit Admit, logger *slog.Logger) *Bus {
	b := &Bus{controller: controller, admit: admit, logger: logger, lanes: map[laneGroup][]*lane{}}
	b.convoys.lasts = map[*shard.Shard]*flight{}
	b.ctx, b.stop = context.WithCancel(context.Background())
	if peers != nil {
		b.joinPeers(peers)
	}
	return b
}

// Publisher refuses a target that clients could never write to. One that is missing is created by its first publish.
func (b *Bus) Publisher(route config.Route) (bus.Publisher, error) {
	if err := cluster.CheckTopicName(route.Target); err != nil {
		return nil, fmt.Errorf("%w: %w", bus.ErrNoTarget, err)
	}
	if cluster.IsInternal(route.Target) {
		return nil, fmt.Errorf("%w: %s is an internal topic", bus.ErrDenied, route.Target)
	}
	t := route.Tuning
	for codec := batch.None; codec <= batch.Zstd; codec++ {
		if codec.String() == t.Extra.Compression {
			return newPublisher(b, route.Target, tuning{acks: t.Acks, linger: t.Linger, batchBytes: t.BatchBytes, codec: codec}, true), nil
		}
	}
	return nil, fmt.Errorf("there is no compression.type %q", t.Extra.Compression)
}

// Close fails the publishes that still wait.
func (b *Bus) Close() error {
	b.stop()
	if b.owners != nil {
		b.owners.Close()
	}
	return nil
}

// topic returns the topic of that name, which it may create if there is none.
func (b *Bus) topic(ctx context.Context, name string, mayCreate bool) (*cluster.Topic, error) {
	if b.ctx.Err() != nil {
		return nil, errClosed
	}
	if topic := b.controller.Directory().ByName[name]; topic != nil {
		return topic, nil
	}
	if !mayCreate {
		return b.existingTopic(name)
	}
	select {
	case created := <-b.creations.DoChan(name, func() (any, error) { return nil, b.create(name) }):
		if created.Err != nil {
			return nil, created.Err
		}
	case <-ctx.Done():
		return nil, fmt.Errorf("create the topic: %w", context.Cause(ctx))
	}
	if topic := b.controller.Directory().ByName[name]; topic != nil {
		return topic, nil
	}
	return nil, errDeleted
}

// existingTopic looks again, for a topic that was created through another broker a moment ago.
func (b *Bus) existingTopic(name string) (*cluster.Topic, error) {
	b.controller.CatchUp()
	if topic := b.controller.Directory().ByName[name]; topic != nil {
		return topic, nil
	}
	return nil, fmt.Errorf("%w: the topic does not exist, and the user lacks CREATE on it and on the cluster", bus.ErrDenied)
}

func (b *Bus) create(name string) error {
	switch err := b.controller.CreateTopics([]cluster.TopicSpec{cluster.DefaultSpec(name)}, false)[0].Err; {
	case err == nil || errors.Is(err, kerr.TopicAlreadyExists):
		return nil
	case errors.Is(err, kerr.InvalidTopicException) || errors.Is(err, kerr.InvalidRequest):
		return fmt.Errorf("%w: %w", bus.ErrNoTarget, err)
	default:
		return fmt.Errorf("create the topic: %w", err)
	}
}

// lanesOf returns a lane for each of the topic's partitions, at least. It also forgets those of deleted topics.
func (b *Bus) lanesOf(topic *cluster.Topic, t tuning) []*lane {
	b.mu.Lock()
	defer b.mu.Unlock()
	group := laneGroup{topic.ID, t}
	lanes := slices.Clip(b.lanes[group])
	if len(lanes) >= len(topic.Partitions) {
		return lanes
	}
	for len(lanes) < len(topic.Partitions) {
		lanes = append(lanes, newLane(b, group, int32(len(lanes))))
	}
	live := b.controller.Directory().ByID
	maps.DeleteFunc(b.lanes, func(g laneGroup, _ []*lane) bool { return live[g.topic] == nil })
	b.lanes[group] = lanes
	return lanes
}
