package load

import (
	"crypto/tls"
	"fmt"
	"slices"

	"github.com/penstock-io/penstock/bench/events"
	"github.com/penstock-io/penstock/core/batch"
)

// Topic is a topic that only this package writes to, in one shape, and what
// it has written there. Each Run carries on where the last one ended.
type Topic struct {
	Name     string
	ID       [16]byte
	Leaders  []Leader
	Replicas int    // of each partition
	Gateway  string // the HTTP listener's address, under Publish

	shape        Shape
	names        []string // as brokers know it: one, or with Shape.SeparateTopics one for each partition
	dialer       dialer
	identities   []identity // one per producer, if they are idempotent or transactional
	endOffsets   []int64    // by partition
	written      int64      // records; also the next record's id
	writtenBytes int64
	forgotten    int64   // the first records, which Verify leaves out
	startOffsets []int64 // by partition: where they end
	pool         pool    // nil unless batches are compressed
	commits      []int64 // by group, under Commit
	group        group   // under Rebalance
	bodies       bodies  // under Publish
}

// Leader is a broker and the partitions that it leads.
type Leader struct {
	Addr       string
	Partitions []int32 // in order
}

// identity is an idempotent producer's state.
type identity struct {
	id        int64
	epoch     int16
	sequences []int32 // the next one, by partition
}

// NewTopic describes an empty topic without asking a broker, for a server that
// answers only Produce and Fetch. For a real broker use Cluster.CreateTopic.
func NewTopic(name string, shape Shape, leaders ...Leader) *Topic {
	t := &Topic{Name: name, Leaders: leaders, shape: shape, endOffsets: make([]int64, shape.Partitions)}
	t.names = []string{name}
	if shape.SeparateTopics {
		t.names = make([]string, shape.Partitions)
		for i := range t.names {
			t.names[i] = fmt.Sprintf("%s.%06d", name, i)
		}
	}
	for i := 0; (shape.Idempotent || shape.Activity == Transact) && i < shape.Producers; i++ {
		t.identities = append(t.identities, identity{sequences: make([]int32, shape.Partitions)})
	}
	if shape.Activity == Commit {
		t.commits = make([]int64, shape.Producers)
	}
	if shape.Activity == Publish {
		t.bodies = newBodies(shape.ValueBytes)
	}
	if shape.Codec != batch.None && shape.RecordsPerBatch > 0 {
		t.pool = newPool(name, shape)
	}
	return t
}

// locate gives the topic and the index by which brokers know a partition.
func (t *Topic) locate(partition int32) (name string, index int32) {
	if t.shape.SeparateTopics {
		return t.names[partition], 0
	}
	return t.Name, partition
}

// UseTLS sends all further traffic to a listener with TLS, which the topic's only leader has at addr.
func (t *Topic) UseTLS(addr string, config *tls.Config) {
	t.Leaders[0].Addr, t.dialer.tls = addr, config
}

// Written is the number of records sent to the topic.
func (t *Topic) Written() int64 { return t.written }

// WrittenBytes is the size of their keys and values.
func (t *Topic) WrittenBytes() int64 { return t.writtenBytes }

// AddWritten counts records that have been sent to the topic. Run does so itself.
func (t *Topic) AddWritten(records, payloadBytes int64) {
	t.written += records
	t.writtenBytes += payloadBytes
}

// Forget leaves what Run has produced so far out of later calls of Verify, so that retention may delete it.
func (t *Topic) Forget() { t.forgotten, t.startOffsets = t.written, slices.Clone(t.endOffsets) }

// clientName is the group or the transactional id of a connection.
func (t *Topic) clientName(index int) string { return fmt.Sprintf("%s-%d", t.Name, index) }

// check reports why the shape cannot be sent to these leaders.
func (t *Topic) check() error {
	s := t.shape
	switch {
	case s.Activity == External || min(s.Partitions, s.Producers) < 1:
		return fmt.Errorf("shape %+v sends nothing", s)
	case s.Activity != Produce && len(t.Leaders) > 1:
		return fmt.Errorf("this load needs a cluster of one broker, not %d", len(t.Leaders))
	case s.Activity == Publish && (t.Gateway == "" || len(t.bodies) == 0 || s.KeyBytes != 0 && s.KeyBytes != PublishKeyBytes):
		return fmt.Errorf("shape %+v cannot be published to %q", s, t.Gateway)
	case s.Activity == Commit || s.Activity == Rebalance || s.Activity == Publish:
		return nil
	case min(s.InFlight, s.BatchesPerRequest, s.RecordsPerBatch) < 1:
		return fmt.Errorf("shape %+v sends no records", s)
	case s.Codec != batch.None && (s.Activity != Produce || s.Idempotent || s.Consumers > 0 || s.BatchesPerRequest > 1 || s.RecordsPerBatch > events.Count):
		return fmt.Errorf("shape %+v cannot be compressed", s)
	case s.Codec == batch.None && s.ValueBytes < s.stampBytes():
		return fmt.Errorf("a value of %d bytes has no room for its %d-byte stamp", s.ValueBytes, s.stampBytes())
	case s.SeparateTopics && (s.Codec != batch.None || s.BatchesPerRequest > 1 || s.Consumers+s.SlowConsumers > 0):
		return fmt.Errorf("shape %+v cannot have separate topics", s)
	case s.Sessions && s.OldestVersions:
		return fmt.Errorf("shape %+v asks for sessions, which the oldest Fetch does not have", s)
	case s.EndToEnd && s.Consumers == 0:
		return fmt.Errorf("shape %+v is timed end to end but has no consumer", s)
	}
	for _, leader := range t.Leaders {
		if len(leader.Partitions) < s.BatchesPerRequest {
			return fmt.Errorf("a request needs %d partitions, but %s leads only %d",
				s.BatchesPerRequest, leader.Addr, len(leader.Partitions))
		}
	}
	return nil
}
