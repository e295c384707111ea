package load

import "fmt"

// Topic is a topic that only this package writes to, in one shape, and what
// it has written there. Each Run carries on where the last one ended.
type Topic struct {
	Name    string
	ID      [16]byte
	Leaders []Leader

	shape      Shape
	identities []identity // one per producer, if they are idempotent
	endOffsets []int64    // by partition
	written    int64      // records; also the next record's id
}

// Leader is a broker and the partitions that it leads.
type Leader struct {
	Addr       string
	Partitions []int32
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
	for i := 0; shape.Idempotent && i < shape.Producers; i++ {
		t.identities = append(t.identities, identity{sequences: make([]int32, shape.Partitions)})
	}
	return t
}

// Written is the number of records sent to the topic.
func (t *Topic) Written() int64 { return t.written }

// WrittenBytes is the size of their keys and values.
func (t *Topic) WrittenBytes() int64 { return t.written * t.shape.payloadBytes() }

// check reports why the shape cannot be sent to these leaders.
func (t *Topic) check() error {
	s := t.shape
	switch {
	case min(s.Producers, s.InFlight, s.BatchesPerRequest, s.RecordsPerBatch) < 1:
		return fmt.Errorf("shape %+v sends nothing", s)
	case s.ValueBytes < stampBytes:
		return fmt.Errorf("a value of %d bytes has no room for its %d-byte stamp", s.ValueBytes, stampBytes)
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
