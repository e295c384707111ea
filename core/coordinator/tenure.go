package coordinator

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/core/timers"
)

const (
	// loadPatience is how long into a load requests wait for it, which spares their clients a retry.
	loadPatience = 2 * time.Second

	firstLoadPause   = 100 * time.Millisecond
	longestLoadPause = 2 * time.Second
)

// tenure is the life of one machine: a partition's time on this broker under one
// epoch. All that a machine starts comes back through its tenure, so nothing of
// it can reach a later machine, or write under a later epoch.
type tenure[M Machine] struct {
	log     Log
	machine M // once started
	started bool
	refusal error // why it is over, or nil

	// Until it starts, the timer is for the patience of the backlog. Then it is the machine's.
	timer       timers.Timer
	ticking     bool     // the timer has fired, and the tick waits for its turn
	backlog     []func() // connections bound it
	impatient   bool
	stopLoading context.CancelFunc
}

func beginTenure[M Machine](s *Service[M], p *shard.Partition) *tenure[M] {
	t := new(tenure[M])
	t.log = Log{partition: p, epoch: p.Epoch(), tenure: t}
	// A shard has dozens of machines, whose periodic work falls due together.
	tick := shard.Paced(func(*shard.Shard) {
		if t.ticking = false; t.started {
			t.resume(t.machine.Tick)
		}
	})
	t.timer.Fire = func(time.Time) {
		switch {
		case !t.started:
			t.releaseBacklog()
		case !t.ticking:
			t.ticking = true
			t.shard().Defer(tick)
		}
	}
	t.shard().Arm(&t.timer, t.shard().Now().Add(loadPatience))

	ctx, cancel := context.WithCancel(context.Background())
	t.stopLoading = cancel
	s.loading.Go(func() {
		shard.DropLabel()
		t.load(ctx, s)
	})
	return t
}

func (t *tenure[M]) shard() *shard.Shard { return t.log.partition.Owner() }

// load runs off the shard. It tries until it has read the whole log, since the store may be down.
func (t *tenure[M]) load(ctx context.Context, s *Service[M]) {
	p := t.log.partition
	for pause := firstLoadPause; ; pause = min(2*pause, longestLoadPause) {
		var unreadable error
		machine := s.build(&t.log)
		err := p.Scan(ctx, t.log.epoch, func(b batch.Batch) error {
			unreadable = machine.Replay(b)
			return unreadable
		})
		switch {
		case ctx.Err() != nil:
			return
		case unreadable != nil:
			s.logger.Error("coordinator is offline", "partition", p.Name(), "cause", unreadable)
			t.shard().Post(func() { t.end(kerr.CoordinatorNotAvailable) })
			return
		case err == nil:
			// A machine takes a topic that its log names, and the directory does not, for deleted.
			s.controller.CatchUp()
			t.shard().PostTask(shard.Paced(func(*shard.Shard) { t.start(machine) }))
			return
		case pause == firstLoadPause:
			s.logger.Warn("cannot load a coordinator yet", "partition", p.Name(), "cause", err)
			t.shard().Post(t.releaseBacklog)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// start waits until all that was replayed is safe, as a machine takes it to be.
func (t *tenure[M]) start(machine M) {
	t.log.AfterSafe(func(lost error) {
		if lost == nil && t.refusal == nil {
			t.machine, t.started = machine, true
			t.resume(machine.Start)
			t.releaseBacklog()
		}
	})
}

// releaseBacklog serves or refuses the requests that wait, and lets no more do so.
func (t *tenure[M]) releaseBacklog() {
	backlog := t.backlog
	t.backlog, t.impatient = nil, true
	for _, request := range backlog {
		request()
	}
}

// run calls either op or refuse.
func (t *tenure[M]) run(op func(M, time.Time), refuse func(error)) {
	switch {
	case t.refusal != nil:
		refuse(t.refusal)
	case t.started:
		op(t.machine, t.shard().Now())
		t.settle()
	case t.impatient:
		refuse(kerr.CoordinatorLoadInProgress)
	default:
		t.backlog = append(t.backlog, func() { t.run(op, refuse) })
	}
}

func (t *tenure[M]) resume(step func(now time.Time)) {
	t.run(func(_ M, now time.Time) { step(now) }, func(error) {})
}

func (t *tenure[M]) settle() {
	if t.started {
		t.shard().Arm(&t.timer, t.machine.Deadline())
	}
}

func (t *tenure[M]) over() error { return t.refusal }

// end may run in the middle of a call into the machine, whose append has failed. So the machine hears of it later.
func (t *tenure[M]) end(refusal error) {
	if t.refusal != nil {
		return
	}
	if t.started {
		t.shard().Defer(shard.Func(func(*shard.Shard) { t.machine.Abandon(refusal) }))
	}
	t.refusal, t.started = refusal, false
	t.stopLoading()
	t.shard().Disarm(&t.timer)
	t.releaseBacklog()
}

// resign is end while the partition still serves, so the machine may write its last records.
func (t *tenure[M]) resign() {
	if t.started {
		t.started = false
		t.machine.Abandon(kerr.NotCoordinator)
	}
	t.end(kerr.NotCoordinator)
}
