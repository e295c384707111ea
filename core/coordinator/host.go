package coordinator

import (
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/core/timers"
)

// Host holds one machine on its partition's shard.
type Host[M Machine] struct {
	log     Log
	machine M
	timer   timers.Timer

	loaded  bool
	backlog []func() // requests that came while it loaded; connections bound them
	refusal error
}

func newHost[M Machine](p *shard.Partition, build func(*Log) M) *Host[M] {
	h := &Host[M]{log: Log{partition: p}}
	h.machine = build(&h.log)
	h.log.settled = h.settle
	h.log.resume = h.resume
	h.timer.Fire = func(time.Time) { h.resume(h.machine.Tick) }
	return h
}

// Shard is where the machine runs.
func (h *Host[M]) Shard() *shard.Shard { return h.log.partition.Owner() }

// Available reports whether the machine's partition is online.
func (h *Host[M]) Available() bool { return !h.log.partition.Offline() }

// load has the machine to itself until it posts the result.
func (h *Host[M]) load(logger *slog.Logger) {
	err := h.log.partition.Scan(h.machine.Replay)
	if err != nil {
		logger.Error("coordinator is offline", "partition", h.log.partition.Name(), "cause", err)
	}
	h.Shard().Post(func() {
		h.loaded = true
		// A machine that never started is not abandoned either, since that may write.
		if err != nil || !h.Available() {
			h.refusal = kerr.CoordinatorNotAvailable
		}
		h.resume(h.machine.Start)
		for _, request := range h.backlog {
			request()
		}
		h.backlog = nil
	})
}

// topicsChanged has nothing to do while loading, since Start looks at the topics.
func (h *Host[M]) topicsChanged() {
	if h.loaded {
		h.resume(h.machine.TopicsChanged)
	}
}

// resume runs a step of the machine's that no request waits for.
func (h *Host[M]) resume(step func(now time.Time)) bool {
	h.run(func(_ M, now time.Time) { step(now) }, func(error) {})
	return h.refusal == nil
}

// run calls either op or refuse.
func (h *Host[M]) run(op func(M, time.Time), refuse func(error)) {
	if !h.loaded {
		h.backlog = append(h.backlog, func() { h.run(op, refuse) })
		return
	}
	// A machine whose log has failed may hold state that never became durable.
	if !h.Available() {
		h.abandon(kerr.CoordinatorNotAvailable)
	}
	if h.refusal != nil {
		refuse(h.refusal)
		return
	}
	op(h.machine, h.Shard().Now())
	h.settle()
}

// settle follows anything that may have moved the machine's deadline.
func (h *Host[M]) settle() {
	if h.refusal == nil {
		h.Shard().Arm(&h.timer, h.machine.Deadline())
	}
}

func (h *Host[M]) abandon(refusal error) {
	if h.refusal == nil {
		h.refusal = refusal
		h.Shard().Disarm(&h.timer)
		h.machine.Abandon(refusal)
	}
}

// Op is a call into a machine that ends, now or later, in one reply.
type Op[M Machine, Reply any] func(m M, now time.Time, reply func(Reply))

// Ask runs op on h from the shard from, where done then gets the reply, or the
// reason why the machine cannot serve. h may be nil.
func Ask[M Machine, Reply any](from *shard.Shard, h *Host[M], op Op[M, Reply], done func(Reply, error)) {
	finish := func(at *shard.Shard, reply Reply, err error) {
		at.Send(from, shard.Func(func(*shard.Shard) { done(reply, err) }))
	}
	var none Reply
	if h == nil {
		finish(from, none, kerr.NotCoordinator)
		return
	}
	from.Send(h.Shard(), shard.Func(func(at *shard.Shard) {
		h.run(
			func(m M, now time.Time) { op(m, now, func(reply Reply) { finish(at, reply, nil) }) },
			func(err error) { finish(at, none, err) })
	}))
}

// Await is Ask for a goroutine that is not a shard.
func Await[M Machine, Reply any](h *Host[M], op Op[M, Reply]) (reply Reply, err error) {
	if h == nil {
		return reply, kerr.NotCoordinator
	}
	h.Shard().Await(func(done func()) {
		Ask(h.Shard(), h, op, func(got Reply, refusal error) {
			reply, err = got, refusal
			done()
		})
	})
	return reply, err
}
