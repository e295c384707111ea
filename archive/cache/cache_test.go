package cache

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const (
	valueBytes = 1 << 20
	loadTime   = 30 * time.Millisecond
	// The window holds six values, and ristretto one, since it counts its own overhead.
	capacityBytes = 8 * valueBytes
	windowValues  = 6
)

// fixture is a cache of each number's double, in a bubble whose clock only moves while everything waits.
type fixture struct {
	*Cache[int, int]
	t     *testing.T
	loads atomic.Int64
	drops atomic.Int64
}

func withCache(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t}
		c, err := New[int](capacityBytes, func(int) { f.drops.Add(1) })
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		f.Cache = c
		test(f)
	})
}

func (f *fixture) load(key int, bytes int64) Load[int] {
	return Load[int]{Bytes: bytes, Run: func(context.Context) (int, int64, error) {
		f.loads.Add(1)
		if used := f.Bytes(); used > max(capacityBytes, bytes+capacityBytes/popularShare) {
			f.t.Errorf("the cache holds %d bytes", used)
		}
		time.Sleep(loadTime)
		return 2 * key, bytes, nil
	}}
}

func (f *fixture) get(key int) {
	value, ok := f.Lookup(key)
	if !ok {
		value, _ = f.Request(key, f.load(key, valueBytes)).Wait(f.t.Context())
	}
	if value != 2*key {
		f.t.Errorf("the value of %d is %d", key, value)
	}
}

// fill leases the whole window, under the keys from 100 on.
func (f *fixture) fill() {
	for i := range windowValues {
		f.get(100 + i)
	}
}

func (f *fixture) expectLoads(want int64) {
	f.t.Helper()
	if got := f.loads.Load(); got != want {
		f.t.Errorf("there were %d loads, want %d", got, want)
	}
}

func TestConcurrentReadersShareALoad(t *testing.T) {
	withCache(t, func(f *fixture) {
		var readers sync.WaitGroup
		for range 20 {
			readers.Go(func() { f.get(7) })
		}
		readers.Wait()
		f.expectLoads(1)
	})
}

func TestALoadOutlivesItsReader(t *testing.T) {
	withCache(t, func(f *fixture) {
		ctx, cancel := context.WithTimeout(f.t.Context(), loadTime/2)
		defer cancel()
		if _, err := f.Request(7, f.load(7, valueBytes)).Wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
			f.t.Errorf("got %v", err)
		}
		time.Sleep(loadTime)
		f.get(7)
		f.expectLoads(1)
	})
}

func TestAFailedLoadLeavesNothing(t *testing.T) {
	withCache(t, func(f *fixture) {
		failing := Load[int]{Bytes: valueBytes, Run: func(context.Context) (int, int64, error) { return 0, 0, errors.ErrUnsupported }}
		if _, err := f.Request(7, failing).Wait(f.t.Context()); !errors.Is(err, errors.ErrUnsupported) || f.Bytes() != 0 {
			f.t.Errorf("got %v, and %d bytes stay", err, f.Bytes())
		}
		f.get(7)
	})
}

func TestAValueLargerThanTheCacheReachesItsReader(t *testing.T) {
	withCache(t, func(f *fixture) {
		f.fill()
		if value, err := f.Request(7, f.load(7, 3*capacityBytes)).Wait(f.t.Context()); value != 14 || err != nil {
			f.t.Errorf("got %d, %v", value, err)
		}
		f.Release(7)
		if f.get(8); f.Bytes() > capacityBytes {
			f.t.Errorf("%d bytes stay", f.Bytes())
		}
	})
}

func TestManyReadersTakeTurnsWithoutLoadingTwice(t *testing.T) {
	withCache(t, func(f *fixture) {
		const readers, valuesEach, readsOfEach = 200, 3, 4
		var running sync.WaitGroup
		for reader := range readers {
			running.Go(func() {
				random := rand.New(rand.NewPCG(1, uint64(reader)))
				for i := range valuesEach {
					key := reader*valuesEach + i
					for range readsOfEach {
						time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
						f.get(key)
					}
					f.Release(key)
				}
			})
		}
		running.Wait()
		f.expectLoads(readers * valuesEach)
	})
}

func TestAPrefetchedValueStaysUntilItIsRead(t *testing.T) {
	withCache(t, func(f *fixture) {
		if bytes, ok := f.Prefetch(7, f.load(7, valueBytes)); !ok || bytes != valueBytes {
			f.t.Fatalf("got %d, %t", bytes, ok)
		}
		const others = 30
		for key := 100; key < 100+others; key++ {
			for range 200 {
				f.get(key)
			}
			f.Release(key)
		}
		f.get(7)
		f.expectLoads(1 + others)
	})
}

func TestAPrefetchTakesNoRoomFromALease(t *testing.T) {
	withCache(t, func(f *fixture) {
		f.fill()
		time.Sleep(2 * lease)
		if _, ok := f.Prefetch(7, f.load(7, valueBytes)); ok {
			f.t.Error("it took a lease's room")
		}
		f.Release(103)
		if _, ok := f.Prefetch(7, f.load(7, valueBytes)); !ok {
			f.t.Error("it did not take the room of a released value")
		}
	})
}

func TestAnAbandonedLeaseExpires(t *testing.T) {
	withCache(t, func(f *fixture) {
		f.get(100)
		loaded := time.Now()
		f.fill()
		if f.get(7); time.Since(loaded) != lease+loadTime {
			f.t.Errorf("the value came after %v", time.Since(loaded))
		}
	})
}

func TestASlowReadersMissesDoNotEvictItsHits(t *testing.T) {
	withCache(t, func(f *fixture) {
		f.fill()
		time.Sleep(2 * lease)
		for key := range windowValues {
			f.Request(key, f.load(key, valueBytes))
		}
		f.fill()
		f.expectLoads(windowValues)
	})
}

func TestLeasesCannotBeRenewedForEver(t *testing.T) {
	withCache(t, func(f *fixture) {
		f.fill()
		var served atomic.Bool
		go func() {
			f.get(7)
			served.Store(true)
		}()
		for start := time.Now(); !served.Load(); time.Sleep(lease / 2) {
			if time.Since(start) > maxTurn+lease {
				f.t.Fatal("the queued load has starved")
			}
			for i := range windowValues {
				f.Lookup(100 + i)
			}
		}
	})
}

func TestAQueuedLoadThatNobodyAsksForIsDropped(t *testing.T) {
	withCache(t, func(f *fixture) {
		f.fill()
		f.Request(7, f.load(7, valueBytes))
		for range 3 {
			time.Sleep(lease / 2)
			f.fill()
		}
		time.Sleep(2 * lease)
		f.expectLoads(windowValues)
	})
}

func TestAValueThatLeavesTheWindowIsOfferedToRistretto(t *testing.T) {
	withCache(t, func(f *fixture) {
		f.get(7)
		f.Release(7)
		f.fill()
		f.get(7)
		f.expectLoads(1 + windowValues)
	})
}

func TestCloseEndsRunningAndQueuedLoads(t *testing.T) {
	withCache(t, func(f *fixture) {
		endless := Load[int]{Bytes: capacityBytes, Run: func(ctx context.Context) (int, int64, error) {
			<-ctx.Done()
			return 0, 0, ErrClosed
		}}
		pending := []Pending[int, int]{f.Request(1, endless), f.Request(2, endless)}
		f.Close()
		for _, p := range append(pending, f.Request(3, endless)) {
			if _, err := p.Wait(f.t.Context()); !errors.Is(err, ErrClosed) {
				f.t.Errorf("got %v", err)
			}
		}
	})
}

func TestEveryValueThatLeavesIsDroppedOnce(t *testing.T) {
	withCache(t, func(f *fixture) {
		const keys = 40
		for key := range keys {
			f.get(key)
			f.Release(key)
		}
		synctest.Wait()
		if kept := f.Bytes() / valueBytes; kept < windowValues || f.drops.Load() != keys-kept {
			t.Errorf("of %d values %d are kept and %d were dropped", keys, kept, f.drops.Load())
		}
	})
}

func TestAWindowKeepsOnlyTheLastReleasedValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t}
		f.Cache = NewWindow[int](capacityBytes, 2, func(int) { f.drops.Add(1) })
		defer f.Close()
		f.get(100)
		for key := range 5 {
			f.get(key)
			f.Release(key)
		}
		for key, want := range map[int]bool{100: true, 2: false, 3: true, 4: true} {
			if _, ok := f.Lookup(key); ok != want {
				t.Errorf("the value of %d is kept: %t", key, ok)
			}
		}
		if f.Bytes() != 3*valueBytes || f.drops.Load() != 3 {
			t.Errorf("%d bytes are kept, and %d values were dropped", f.Bytes(), f.drops.Load())
		}
	})
}
