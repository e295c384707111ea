package load

import (
	"context"
	"math/rand/v2"

	"github.com/penstock-io/penstock/core/batch"
)

// straggler is the consumer of Plan.Backlog. It runs in the producers' loop, because a thread of its own would take turns
// with them on one core, and they would time that. It stands before the run's Watcher, to learn when the window opens.
type straggler struct {
	*consumer // whose run only holds the backlog and counts
	Watcher
	producing *run
}

func (r *run) connectStraggler(ctx context.Context) error {
	if r.Backlog == nil {
		return nil
	}
	leader := r.Backlog.Leaders[0]
	layout := newTemplate(r.Backlog.Name, r.Backlog.shape, batch.NoProducer, rand.New(rand.NewPCG(0, 0)))
	s := &straggler{consumer: newConsumer(newRun(r.Backlog, Plan{}), leader.Partitions, layout), Watcher: r.Watcher, producing: r}
	clear(s.offsets)
	r.Watcher = s
	return r.connect(ctx, s, &s.link, leader.Addr)
}

func (s *straggler) WindowOpened() error {
	if err := s.Watcher.WindowOpened(); err != nil {
		return err
	}
	return s.send()
}

// Sent counts what was read too, since that fills the page cache as a write does.
func (s *straggler) Sent(bytes int64) error {
	return s.Watcher.Sent(bytes + s.run.delivered*s.run.shape.payloadBytes())
}

func (s *straggler) send() error {
	switch {
	case !s.producing.inWindow():
		return nil
	case s.run.delivered == s.run.topic.written && !s.waiting:
		s.producing.Window = 0
		return nil
	default:
		return s.consumer.send()
	}
}
