package coordinator

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/group"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/core/txn"
)

// marking is one attempt at a transaction's markers. It belongs to the coordinator's shard.
type marking struct {
	pending int
	failed  []txn.Partition
	done    func()
}

func (a *marking) record(p txn.Partition, err error) {
	// A higher epoch of the producer's means that a later marker has ended the transaction.
	if err != nil && !errors.Is(err, kerr.InvalidProducerEpoch) {
		a.failed = append(a.failed, p)
	}
	a.finishOne()
}

func (a *marking) finishOne() {
	if a.pending--; a.pending == 0 {
		a.done()
	}
}

// WriteMarkers lets only this broker's directory say that a partition is gone.
// That knows all partitions that were enrolled; another broker's may lag.
func (e txnEnv) WriteMarkers(m batch.Marker, v2 bool, to []txn.Partition, done func(now time.Time, failed []txn.Partition)) {
	home, topics := e.log.partition.Owner(), e.controller.Directory()
	attempt := &marking{pending: len(to) + 1}
	attempt.done = func() { e.log.tenure.resume(func(now time.Time) { done(now, attempt.failed) }) }

	elsewhere := make(map[int32][]markerTarget)
	for _, named := range to {
		topic := topics.ByName[named.Topic]
		p := topic.Partition(named.Index)
		if p == nil {
			attempt.record(named, nil)
			continue
		}
		switch node, epoch := topics.Leader(topic, named.Index); node {
		case meta.NoNode:
			attempt.record(named, kerr.LeaderNotAvailable)
		case e.controller.NodeID():
			home.Send(p.Owner(), shard.Func(func(at *shard.Shard) {
				e.mark(p, shard.NoEpoch, m, v2, func(err error) {
					at.Send(home, shard.Func(func(*shard.Shard) { attempt.record(named, err) }))
				})
			}))
		default:
			elsewhere[node] = append(elsewhere[node], markerTarget{Partition: named, TopicID: topic.ID, LeaderEpoch: epoch})
		}
	}
	for node, targets := range elsewhere {
		e.call(home, topics.Members[node], peerRequest{Markers: &remoteMarkers{Marker: m, V2: v2, To: targets}}, len(targets), func(outcomes []error) {
			for i, err := range outcomes {
				attempt.record(targets[i].Partition, err)
			}
		})
	}
	home.Defer(shard.Func(func(*shard.Shard) { attempt.finishOne() }))
}

// mark ends a transaction in p, if that is served under leaderEpoch. It runs on
// p's shard, as does done once the marker is safe or has failed.
func (t *Transactions) mark(p *shard.Partition, leaderEpoch int32, m batch.Marker, v2 bool, done func(error)) {
	write := func(replay func(batch.Batch) error, done func(error)) {
		if leaderEpoch != shard.NoEpoch && leaderEpoch != p.Epoch() {
			done(kerr.NotLeaderForPartition)
			return
		}
		control, err := p.AppendMarker(m, v2)
		if err == nil && replay != nil {
			err = replay(control)
		}
		if err != nil {
			done(err)
			return
		}
		p.AfterSafe(done)
	}
	switch hosts := t.groups.Hosts(); {
	case p.Topic() != cluster.OffsetsTopic:
		write(nil, done)
	case hosts == nil:
		done(kerr.NotCoordinator)
	default:
		// The group coordinator must see the marker, in its place in the log.
		ask(hosts[p.Index()], func(groups *group.Coordinator, _ time.Time, reply func(error)) { write(groups.Replay, reply) }, flatten(done))
	}
}

// ForceMarker writes an operator's marker. It blocks.
func (t *Transactions) ForceMarker(p *shard.Partition, m batch.Marker, v2 bool) error {
	if m.ProducerID < 0 || m.ProducerEpoch < 0 {
		return kerr.InvalidRequest
	}
	producers, err := p.Producers()
	if err != nil {
		return err
	}
	reached := t.lowestEpoch()
	for _, producer := range producers {
		if producer.ID == m.ProducerID {
			reached = max(reached, producer.CoordinatorEpoch)
		}
	}
	// A coordinator epoch yet to come would shut the real coordinator out of the partition.
	if m.CoordinatorEpoch > reached {
		return kerr.InvalidRequest
	}
	p.Owner().Await(func(done func()) {
		t.mark(p, shard.NoEpoch, m, v2, func(failure error) {
			err = failure
			done()
		})
	})
	return err
}

// lowestEpoch is one that every transaction coordinator has reached.
func (t *Transactions) lowestEpoch() int32 {
	topic := t.controller.Directory().ByName[t.topic]
	if topic == nil {
		return 0
	}
	return slices.MinFunc(topic.Assignments, func(a, b meta.Partition) int { return cmp.Compare(a.Epoch, b.Epoch) }).Epoch
}

// flatten adapts done to an Op whose reply is itself an error.
func flatten(done func(error)) func(reply, refusal error) {
	return func(reply, refusal error) { done(cmp.Or(refusal, reply)) }
}
