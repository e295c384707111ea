package local

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/penstock-io/penstock/core/batch"
)

// lane queues the messages for one partition. While it has any, one goroutine writes them, a batch at a time, so those
// that arrive during a write share the next.
type lane struct {
	bus *Bus
	laneGroup
	partition int32
	start     func()        // l.run, bound once
	full      chan struct{} // ends a linger

	mu          sync.Mutex
	queue       []entry
	queuedBytes int
	lingerUntil time.Time
	running     bool

	// Only the running goroutine touches what follows.
	producer batch.Producer // for the next batch
	taken    []entry
	timer    *time.Timer
}

func newLane(b *Bus, group laneGroup, partition int32) *lane {
	l := &lane{bus: b, laneGroup: group, partition: partition, full: make(chan struct{}, 1), producer: batch.NoProducer}
	l.start = l.run
	return l
}

func (l *lane) push(e entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.linger > 0 && len(l.queue) == 0 {
		l.lingerUntil = time.Now().Add(l.linger)
	}
	l.queue = append(l.queue, e)
	if l.queuedBytes += e.bytes; l.linger > 0 && l.queuedBytes >= l.batchBytes {
		select {
		case l.full <- struct{}{}:
		default:
		}
	}
	if !l.running {
		l.running = true
		go l.start()
	}
}

func (l *lane) run() {
	for {
		// Handlers that are ready to run join this batch, rather than wake the shard again.
		runtime.Gosched()
		switch oldest, wait := l.next(); {
		case oldest == nil:
			return
		case wait > 0:
			l.awaitFull(oldest.ctx, wait)
		default:
			l.take()
			l.write(l.taken)
			clear(l.taken)
		}
	}
}

// next returns the oldest call that waits, and how long its batch may still linger. If there is none, the caller must end.
func (l *lane) next() (oldest *call, linger time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running = len(l.queue) > 0; !l.running {
		return nil, 0
	}
	oldest = l.queue[0].call
	if l.linger == 0 || l.queuedBytes >= l.batchBytes || oldest.ctx.Err() != nil || l.bus.ctx.Err() != nil {
		return oldest, 0
	}
	return oldest, time.Until(l.lingerUntil)
}

func (l *lane) awaitFull(ctx context.Context, wait time.Duration) {
	select {
	case <-ctx.Done():
	case <-l.after(wait):
	case <-l.full:
	case <-l.bus.ctx.Done():
	}
}

func (l *lane) after(wait time.Duration) <-chan time.Time {
	if l.timer == nil {
		l.timer = time.NewTimer(wait)
	} else {
		l.timer.Reset(wait)
	}
	return l.timer.C
}

// take moves a batch's worth from the queue to l.taken. A message that is above the limit goes alone.
func (l *lane) take() {
	limit := l.batchBytes
	if topic := l.bus.controller.Directory().ByID[l.topic]; topic != nil {
		limit = min(limit, topic.Settings.MaxMessageBytes)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	count, bytes := 1, l.queue[0].bytes
	for ; count < len(l.queue) && batch.HeaderSize+bytes+l.queue[count].bytes <= limit; count++ {
		bytes += l.queue[count].bytes
	}
	l.taken = append(l.taken[:0], l.queue[:count]...)
	l.queue, l.queuedBytes = slices.Delete(l.queue, 0, count), l.queuedBytes-bytes
}
