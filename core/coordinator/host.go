package coordinator

import (
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/shard"
)

// Host is where one partition's machine runs whenever this broker serves that
// partition. It belongs to the partition's shard.
type Host[M Machine] struct {
	service   *Service[M]
	partition *shard.Partition
	tenure    *tenure[M] // nil while the partition is not served
	closed    bool
	told      atomic.Bool // a topicsChanged is on its way, and will see the newest topics
}

// Shard is where the machine runs.
func (h *Host[M]) Shard() *shard.Shard { return h.partition.Owner() }

func (h *Host[M]) began() {
	if !h.closed {
		h.tenure = beginTenure(h.service, h.partition)
	}
}

func (h *Host[M]) ended() {
	if h.tenure != nil {
		h.tenure.end(absence(h.partition))
		h.tenure = nil
	}
}

func (h *Host[M]) close() {
	if h.closed = true; h.tenure != nil {
		h.tenure.resign()
	}
}

func (h *Host[M]) topicsChanged(*shard.Shard) {
	h.told.Store(false)
	// A machine that is still loading will look at the topics when it starts.
	if t := h.tenure; t != nil && t.started {
		t.resume(t.machine.TopicsChanged)
	}
}

// absence is why the coordinator of a partition that is not served cannot be asked.
func absence(p *shard.Partition) error {
	if p.Offline() {
		return kerr.CoordinatorNotAvailable
	}
	return kerr.NotCoordinator
}

// Op is a call into a machine that ends, now or later, in one reply.
type Op[M Machine, Reply any] func(m M, now time.Time, reply func(Reply))

// ask runs op on h's shard, where done then gets the reply, or the reason why the machine cannot serve.
func ask[M Machine, Reply any](h *Host[M], op Op[M, Reply], done func(Reply, error)) {
	var none Reply
	t := h.tenure
	if t == nil {
		done(none, absence(h.partition))
		return
	}
	t.run(func(m M, now time.Time) {
		op(m, now, func(reply Reply) {
			// What a machine says after its tenure may rest on records that were lost.
			if t.refusal != nil {
				done(none, t.refusal)
				return
			}
			done(reply, nil)
		})
	}, func(err error) { done(none, err) })
}

// Ask runs op on h from the shard from, where done then gets the reply, or the
// reason why the machine cannot serve. h may be nil.
func Ask[M Machine, Reply any](from *shard.Shard, h *Host[M], op Op[M, Reply], done func(Reply, error)) {
	finish := func(at *shard.Shard, reply Reply, err error) {
		at.Send(from, shard.Func(func(*shard.Shard) { done(reply, err) }))
	}
	if h == nil {
		var none Reply
		finish(from, none, kerr.NotCoordinator)
		return
	}
	from.Send(h.Shard(), shard.Paced(func(at *shard.Shard) {
		ask(h, op, func(reply Reply, err error) { finish(at, reply, err) })
	}))
}

// Await is Ask for a goroutine that is not a shard.
func Await[M Machine, Reply any](h *Host[M], op Op[M, Reply]) (reply Reply, err error) {
	if h == nil {
		return reply, kerr.NotCoordinator
	}
	h.Shard().Await(func(done func()) {
		ask(h, op, func(got Reply, refusal error) {
			reply, err = got, refusal
			done()
		})
	})
	return reply, err
}
