package cold

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/archive/cache"
	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/core/batch"
)

const pollInterval = 100 * time.Millisecond

var errDown = errors.New("connection refused")

func (f *fixture) putFiles(count int) (files []layout.File) {
	for range count {
		files = append(files, f.putEven(layout.Flat, 0, 10, 100))
	}
	return files
}

// expect fetches the start of a file.
func (f *fixture) expect(file layout.File, want error, maxWait time.Duration) {
	f.t.Helper()
	run, waited, err := f.fetch(0, 1, file)
	if !errors.Is(err, want) || waited > maxWait || (err == nil) != (run.NextOffset == 1) {
		f.t.Fatalf("%s gives offsets up to %d and %v after %v; want %v within %v", file.Key, run.NextOffset, err, waited, want, maxWait)
	}
}

// poll fetches the files again and again, each of which must fail at once, and returns how often the store was read.
func (f *fixture) poll(span time.Duration, want error, files ...layout.File) int64 {
	f.t.Helper()
	before := f.store.reads.Load()
	for range span / pollInterval {
		for _, file := range files {
			f.expect(file, want, 0)
		}
		time.Sleep(pollInterval)
	}
	return f.store.reads.Load() - before
}

// expectRecovery fetches all files again and again, until those from the first good one on are served.
func (f *fixture) expectRecovery(limit time.Duration, files []layout.File, firstGood int) {
	f.t.Helper()
	for start, failing := time.Now(), true; failing; time.Sleep(pollInterval) {
		failing = false
		for i, file := range files {
			if _, _, err := f.fetch(0, 1, file); err != nil && i >= firstGood {
				if failing = true; time.Since(start) > limit {
					f.t.Fatalf("%s still fails: %v", file.Key, err)
				}
			}
		}
	}
}

func (f *fixture) metric(name string) float64 {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(f.Collectors()...)
	families, err := registry.Gather()
	must(f.t, err)
	for _, family := range families {
		if m := family.GetMetric()[0]; family.GetName() == "penstock_cold_"+name {
			return m.GetCounter().GetValue() + m.GetGauge().GetValue()
		}
	}
	f.t.Fatalf("there is no metric %s", name)
	return 0
}

func TestDamageIsReportedOnceAndNeverServed(t *testing.T) {
	damages := map[string]func(object []byte) []byte{
		"in a block":    func(object []byte) []byte { object[5] ^= 1; return object },
		"in the footer": func(object []byte) []byte { object[len(object)-30] ^= 1; return object },
		"cut short":     func(object []byte) []byte { return object[:len(object)-1] },
	}
	for _, format := range formats {
		for name, damage := range damages {
			t.Run(string(format)+" "+name, func(t *testing.T) {
				withSlowStore(t, 16<<20, func(_ *testing.T, f *fixture) { testDamage(f, format, damage) })
			})
		}
	}
}

func testDamage(f *fixture, format layout.Format, damage func([]byte) []byte) {
	bad, good := f.putEven(format, 0, 10, 100), f.putEven(format, 0, 10, 100)
	intact, err := os.ReadFile(f.path(bad))
	must(f.t, err)
	must(f.t, os.WriteFile(f.path(bad), damage(append([]byte(nil), intact...)), 0o600))

	o, err := Open(f.t.Context(), f.store, bad)
	if err == nil {
		err = o.Scan(f.t.Context(), 0, 10, func(batch.Batch, int64) error { return errors.New("a batch was visited") })
	}
	if !errors.Is(err, layout.ErrDamaged) || !strings.Contains(err.Error(), bad.Key) {
		f.t.Errorf("a scan gives %v", err)
	}
	f.expect(bad, layout.ErrDamaged, 2*latency)
	f.expect(good, nil, 2*latency)
	if reads := f.poll(5*damageInterval/2, layout.ErrDamaged, bad); reads != 2 {
		f.t.Errorf("the damaged part was read %d more times", reads)
	}
	if logged, counted := f.log.count("key="+bad.Key), f.metric("damaged_total"); logged != 1 || counted != 1 {
		f.t.Errorf("the damage was logged %d times and counted %v times", logged, counted)
	}
	must(f.t, os.WriteFile(f.path(bad), intact, 0o600))
	f.expectRecovery(damageInterval, []layout.File{bad}, 0)
}

func TestAMissingObjectFailsOnlyItsOwnReads(t *testing.T) {
	withSlowStore(t, 16<<20, func(t *testing.T, f *fixture) {
		files := f.putFiles(2)
		must(t, f.store.Delete(t.Context(), files[0].Key))
		f.expect(files[0], objstore.ErrNotFound, latency)
		if reads := f.poll(20*probeInterval, objstore.ErrNotFound, files[0]); reads < 10 || reads > 20 {
			t.Errorf("the store was asked %d times", reads)
		}
		f.expect(files[1], nil, 2*latency)
		if f.log.count("\n") != 1 || f.metric("damaged_total") != 0 {
			t.Error("it was not reported once, or was taken for damage")
		}
	})
}

func TestWhileTheStoreFailsUncachedReadsFailAtOnce(t *testing.T) {
	withSlowStore(t, 16<<20, func(t *testing.T, f *fixture) {
		files := f.putFiles(30)
		f.expect(files[0], nil, 2*latency)
		f.store.setGate(func(context.Context, string) error {
			time.Sleep(2 * fetchWait)
			return errDown
		})
		f.expect(files[1], ErrLoading, fetchWait)
		time.Sleep(2 * fetchWait)
		if reads := f.poll(60*probeInterval, errDown, files[1:]...); reads > 2*60 {
			t.Errorf("the store was probed %d times", reads)
		}
		f.expect(files[0], nil, 0)
		if f.metric("store_failing") != 1 || f.log.count("\n") != 1 {
			t.Error("the outage was not reported once")
		}
		f.store.setGate(slow)
		f.expectRecovery(4*time.Second, files, 0)
		if f.metric("store_failing") != 0 {
			t.Error("the outage is still reported")
		}
	})
}

// hang is a gate that holds the reads of the keys that match until the store is closed or release is.
func hang(release <-chan struct{}, matches func(key string) bool) gate {
	return func(ctx context.Context, key string) error {
		if !matches(key) {
			return slow(ctx, key)
		}
		select {
		case <-release:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func TestWhileTheStoreHangsUncachedReadsFailAtOnce(t *testing.T) {
	withSlowStore(t, 16<<20, func(t *testing.T, f *fixture) {
		files, release := f.putFiles(30), make(chan struct{})
		f.expect(files[0], nil, 2*latency)
		time.Sleep(time.Millisecond)
		f.store.setGate(hang(release, func(string) bool { return true }))
		f.expect(files[1], ErrLoading, fetchWait)
		time.Sleep(stallAfter - fetchWait)
		if reads := f.poll(10*probeInterval, errStalled, files[1:]...); reads != 10 {
			t.Errorf("the store was probed %d times", reads)
		}
		f.expect(files[0], nil, 0)
		close(release)
		f.expectRecovery(2*pollInterval, files, 0)
	})
}

func TestObjectsThatFailOrHangDoNotKeepTheOthersOut(t *testing.T) {
	withSlowStore(t, 16<<20, func(_ *testing.T, f *fixture) {
		files := f.putFiles(8)
		hangs := hang(nil, func(key string) bool { return key == files[0].Key })
		f.store.setGate(func(ctx context.Context, key string) error {
			if err := hangs(ctx, key); err != nil || key != files[1].Key && key != files[2].Key {
				return err
			}
			return errDown
		})
		f.expectRecovery(2*time.Second, files[:4], 3)
		for _, good := range files[4:] {
			time.Sleep(stallAfter)
			f.expect(files[0], errStalled, 0)
			f.poll(time.Second, errDown, files[1:3]...)
			f.expect(good, nil, 2*latency)
		}
	})
}

func TestAReadAfterCloseFails(t *testing.T) {
	for _, used := range []bool{false, true} {
		f := newFixture(t, 1<<20)
		files := f.putFiles(1)
		if used {
			_, err := f.Read(t.Context(), files, 0, 10, 1)
			must(t, err)
		}
		f.Close()
		if _, err := f.Read(t.Context(), files, 0, 10, 1); !errors.Is(err, cache.ErrClosed) {
			t.Errorf("got %v", err)
		}
	}
}
