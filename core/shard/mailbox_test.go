package shard

import (
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/timers"
)

func startPool(t *testing.T, shards int) *Pool {
	t.Helper()
	pool, err := Start(Options{
		CPUs: slices.Repeat([]int{Unpinned}, shards), RetentionInterval: time.Hour, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := pool.Stop(); err != nil {
			t.Error(err)
		}
	})
	return pool
}

func TestTasksKeepTheirOrderThroughAFullRing(t *testing.T) {
	const senders, tasksEach = 3, 4 * ringSlots
	pool := startPool(t, senders+1)
	receiver := pool.Shards[senders]

	// The receiver stands still until every sender has sent everything.
	var sent, received sync.WaitGroup
	sent.Add(senders)
	received.Add(senders * tasksEach)
	receiver.Await(func(standing func()) {
		standing()
		sent.Wait()
	})

	var got [senders][]int
	for _, s := range pool.Shards[:senders] {
		next := 0
		var send Task
		send = Func(func(*Shard) {
			n := next
			s.Send(receiver, Func(func(*Shard) {
				got[s.index] = append(got[s.index], n)
				received.Done()
			}))
			if next++; next < tasksEach {
				s.Yield(send) // one slot of the ring each
			} else {
				sent.Done()
			}
		})
		s.Post(func() { s.Defer(send) })
	}
	received.Wait()
	for sender, order := range got {
		if len(order) != tasksEach || !slices.IsSorted(order) {
			t.Errorf("sender %d: %d tasks, sorted %t", sender, len(order), slices.IsSorted(order))
		}
	}
}

func TestTimersFireInOrderUnlessDisarmed(t *testing.T) {
	s := startPool(t, 1).Shards[0]
	var fired []string
	s.Await(func(done func()) {
		arm := func(name string, after time.Duration) *timers.Timer {
			timer := &timers.Timer{Fire: func(time.Time) { fired = append(fired, name) }}
			s.Arm(timer, s.Now().Add(after))
			return timer
		}
		arm("second", 2*time.Millisecond)
		s.Disarm(arm("disarmed", time.Millisecond))
		s.Arm(arm("moved", time.Hour), s.Now().Add(3*time.Millisecond))
		arm("first", time.Millisecond)
		s.Arm(&timers.Timer{Fire: func(time.Time) { done() }}, s.Now().Add(4*time.Millisecond))
	})
	if want := []string{"first", "second", "moved"}; !slices.Equal(fired, want) {
		t.Errorf("fired %v, want %v", fired, want)
	}
}
