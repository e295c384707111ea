package coordinator

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/group"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/core/txn"
)

// WriteMarker ends a transaction in one partition. done runs on the shard from,
// once the marker is durable or has failed.
func (t *Transactions) WriteMarker(from *shard.Shard, to txn.Partition, m batch.Marker, v2 bool, done func(error)) {
	p := t.controller.Directory().ByName[to.Topic].Partition(to.Index)
	hosts := t.groups.Hosts()
	switch {
	case p == nil:
		from.Defer(shard.Func(func(*shard.Shard) { done(kerr.UnknownTopicOrPartition) }))
	case to.Topic == cluster.OffsetsTopic:
		// The group coordinator must see the marker, in its place in the log.
		var host *Host[*group.Coordinator]
		if hosts != nil {
			host = hosts[to.Index]
		}
		Ask(from, host, func(groups *group.Coordinator, _ time.Time, reply func(error)) {
			writeMarker(p, m, v2, groups.Replay, reply)
		}, flatten(done))
	default:
		from.Send(p.Owner(), shard.Func(func(at *shard.Shard) {
			writeMarker(p, m, v2, nil, func(err error) {
				at.Send(from, shard.Func(func(*shard.Shard) { done(err) }))
			})
		}))
	}
}

func writeMarker(p *shard.Partition, m batch.Marker, v2 bool, replay func(batch.Batch) error, done func(error)) {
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

// flatten adapts done to an Op whose reply is itself an error.
func flatten(done func(error)) func(reply, refusal error) {
	return func(reply, refusal error) { done(cmp.Or(refusal, reply)) }
}
