// Package shard runs one event loop per core. A shard alone touches its
// partitions and its connections, so neither has locks; work for another
// shard's partition crosses as a Task.
//
// Methods of Shard and Partition run on the shard's own thread unless they say
// otherwise. Code on that thread never waits for a disk, a lock or a channel.
package shard

import (
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/penstock-io/penstock/core/metrics"
	"github.com/penstock-io/penstock/core/timers"
	"github.com/penstock-io/penstock/netpoll"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/valkey"
)

// Shard is one thread's loop and everything that it owns.
type Shard struct {
	Metrics *metrics.Shard

	index  int
	logger *slog.Logger
	poller *netpoll.Poller
	_      cpu.CacheLinePad // other shards read what precedes, and every turn writes what follows
	now    time.Time
	nowMs  int64

	runnable   chain
	yielded    chain
	outboxes   []chain // by shard index
	addressees []*Shard
	timers     timers.Queue

	writers       []*wal.Writer
	writerDue     time.Time
	sink          *valkey.Sink // nil without a write buffer
	throttled     []*Append
	partitions    map[wal.ID]*Partition
	rotationBytes int64
	changes       uint64 // to what any partition shows its consumers

	pacer pacer
	shardCompaction
	shardProducers

	stopping   bool
	stopped    chan struct{}
	background sync.WaitGroup

	// Other threads touch only what follows.
	_      cpu.CacheLinePad
	asleep atomic.Bool
	inbox  ring
}

// Index is the shard's place among all shards. Any goroutine may ask.
func (s *Shard) Index() int { return s.index }

// Poller is the shard's network poller.
func (s *Shard) Poller() *netpoll.Poller { return s.poller }

// WakeFD is an eventfd that wakes the shard. Any goroutine may ask.
func (s *Shard) WakeFD() int { return s.poller.WakeFD() }

// Now is when this turn of the loop began.
func (s *Shard) Now() time.Time { return s.now }

// NowMs is Now in Unix milliseconds.
func (s *Shard) NowMs() int64 { return s.nowMs }

func (s *Shard) run() {
	defer close(s.stopped)
	// An unreadable mapped page must fail its partition, not the process.
	debug.SetPanicOnFault(true)
	for !s.stopping {
		s.sleep()
		s.now = time.Now()
		s.nowMs = s.now.UnixMilli()
		s.Metrics.Turns.Add(1)

		s.runnable.join(s.yielded)
		s.yielded = chain{}
		s.inbox.drainInto(&s.runnable)
		s.poller.Dispatch()
		s.fireTimers()
		s.work()
		s.Metrics.Stall.Observe(time.Since(s.now))
	}
}

// work runs tasks and writers until neither has anything for the other: appends
// form a commit group, and a finished group releases answers.
func (s *Shard) work() {
	for {
		for !s.runnable.empty() {
			s.runnable.pop().Run(s)
		}
		s.flushOutboxes()
		if s.sink != nil {
			s.sink.Turn()
		}
		s.writerDue = time.Time{}
		for _, w := range s.writers {
			s.writerDue = timers.Earlier(s.writerDue, w.Turn(s.now))
		}
		s.releaseThrottled()
		if s.runnable.empty() {
			s.flushOutboxes()
			return
		}
	}
}

func (s *Shard) sleep() {
	if !s.yielded.empty() || len(s.addressees) > 0 {
		s.poller.Wait(0)
		return
	}
	due := timers.Earlier(s.writerDue, s.timers.Next())
	timeout := netpoll.Forever
	if !due.IsZero() {
		timeout = max(due.Sub(s.now), 0)
	}
	// Either a sender sees the flag and wakes us, or we see its task.
	s.asleep.Store(true)
	if !s.inbox.empty() {
		timeout = 0
	}
	s.poller.Wait(timeout)
	s.asleep.Store(false)
}
