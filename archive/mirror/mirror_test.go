package mirror

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/archive/objstore/fs"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/embedded"
	"github.com/penstock-io/penstock/core/meta/metatest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// durable is a directory whose writes are counted, behind a gate that a test can make fail or hang.
type durable struct {
	objstore.Store
	t      *testing.T
	writes atomic.Int32
	gate   atomic.Pointer[func(context.Context) error]
}

func newDurable(t *testing.T) *durable {
	store, err := fs.Open(t.TempDir())
	check(t, err)
	return &durable{Store: store, t: t}
}

func (d *durable) Swap(ctx context.Context, key string, data []byte, old objstore.Version) (objstore.Version, error) {
	d.writes.Add(1)
	return d.Store.Swap(ctx, key, data, old)
}

func (d *durable) mayWrite(ctx context.Context) error {
	if gate := d.gate.Load(); gate != nil {
		return (*gate)(ctx)
	}
	return nil
}

func (d *durable) open(dir string) *Store {
	d.t.Helper()
	inner, err := embedded.Open(dir, metatest.NodeID)
	check(d.t, err)
	s := Wrap(inner, d, d.mayWrite, slog.New(slog.NewTextHandler(d.t.Output(), nil)))
	d.t.Cleanup(func() { check(d.t, s.Close()) })
	return s
}

// expectCopyOf waits until s says that it is not behind, and compares.
func (d *durable) expectCopyOf(s *Store) meta.Image {
	d.t.Helper()
	for began := time.Now(); lagSeconds(d.t, s) > 0; time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			d.t.Fatal("the copy stays behind")
		}
	}
	image, savedAt, err := Load(d.t.Context(), d)
	check(d.t, err)
	if !reflect.DeepEqual(image.Snapshot(), s.Image().Snapshot()) || image.Version != s.Version() || time.Since(savedAt) > time.Hour {
		d.t.Fatalf("the copy is %v of %v, want %v", image.Version, savedAt, s.Version())
	}
	return image
}

func lagSeconds(t *testing.T, s *Store) float64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	check(t, registry.Register(s.Collector()))
	families, err := registry.Gather()
	check(t, err)
	return families[0].GetMetric()[0].GetGauge().GetValue()
}

func create(t *testing.T, s *Store, name string) {
	t.Helper()
	topic := &meta.Topic{ID: meta.NewTopicID(), Name: name, Partitions: make([]meta.Partition, 1)}
	_, err := metatest.Apply(t.Context(), s, meta.Change{Put: []*meta.Topic{topic}})
	check(t, err)
}

func TestContract(t *testing.T) {
	metatest.Run(t, func(t *testing.T) metatest.Opener {
		d, dir := newDurable(t), t.TempDir()
		return func() (meta.Store, error) { return d.open(dir), nil }
	})
}

func TestCopyHasEverything(t *testing.T) {
	d := newDurable(t)
	if _, _, err := Load(t.Context(), d); !errors.Is(err, objstore.ErrNotFound) {
		t.Errorf("before any copy: %v", err)
	}
	s, topics := d.open(t.TempDir()), metatest.Topics(10_000)
	for _, change := range []meta.Change{
		{Put: topics, Defaults: map[meta.Scope]map[string]string{meta.AllBrokers: {"retention.ms": "5"}}},
		{Delete: []meta.TopicID{topics[0].ID}, Entries: map[string]string{"a/b": "\"é\"\n"}},
	} {
		_, err := metatest.Apply(t.Context(), s, change)
		check(t, err)
	}
	_, err := s.ReserveProducerIDs(t.Context(), 1000)
	check(t, err)
	if got := d.expectCopyOf(s).NextProducerID; got != 1000+producerIDMargin {
		t.Errorf("the next producer id is %d", got)
	}
	if data, _, err := d.Get(t.Context(), key); len(data) > 2<<20 || err != nil {
		t.Errorf("the copy has %d bytes, %v", len(data), err)
	}
	check(t, Delete(t.Context(), d))
	if _, _, err := Load(t.Context(), d); !errors.Is(err, objstore.ErrNotFound) {
		t.Errorf("after Delete: %v", err)
	}
}

func TestOnlyChangesCostAWrite(t *testing.T) {
	d, dir := newDurable(t), t.TempDir()
	s := d.open(dir)
	d.expectCopyOf(s)
	create(t, s, "orders")
	d.expectCopyOf(s)
	check(t, s.Close())

	s = d.open(dir)
	_, err := metatest.Apply(t.Context(), s, meta.Change{})
	check(t, errors.Join(err, s.Announce(t.Context(), meta.Member{})))
	if d.expectCopyOf(s); d.writes.Load() != 2 {
		t.Errorf("%d writes, want one for the new store and one for the topic", d.writes.Load())
	}
}

func TestChangesGoOnThroughAnOutage(t *testing.T) {
	for name, fails := range map[string]bool{"the store fails": true, "the store hangs": false} {
		t.Run(name, func(t *testing.T) {
			d := newDurable(t)
			s := d.open(t.TempDir())
			d.expectCopyOf(s)
			outage, end := context.WithCancel(t.Context())
			d.gate.Store(new(func(context.Context) error {
				if !fails {
					<-outage.Done()
				}
				return errors.New("down")
			}))
			create(t, s, "first")
			const more = 20
			began := time.Now()
			for _, topic := range metatest.Topics(more) {
				create(t, s, topic.Name)
			}
			if took := time.Since(began); took > more*maxWait/2 || lagSeconds(t, s) == 0 {
				t.Errorf("the changes took %v, and the lag is %v", took, lagSeconds(t, s))
			}
			d.gate.Store(nil)
			end()
			if d.expectCopyOf(s); d.writes.Load() != 2 {
				t.Errorf("%d writes, want one before the outage and one after", d.writes.Load())
			}
		})
	}
}

func TestOldDirectoryNeverOverwritesANewerCopy(t *testing.T) {
	d, dir, oldDir := newDurable(t), t.TempDir(), t.TempDir()
	s := d.open(dir)
	create(t, s, "shared")
	check(t, s.Close())
	check(t, os.CopyFS(oldDir, os.DirFS(dir)))
	s = d.open(dir)
	create(t, s, "newer")
	d.expectCopyOf(s)

	for _, other := range []*Store{d.open(oldDir), d.open(t.TempDir())} {
		for _, topic := range metatest.Topics(5) {
			create(t, other, topic.Name)
		}
		check(t, other.Close())
		if d.expectCopyOf(s); lagSeconds(t, other) == 0 {
			t.Error("it does not know that it has no copy")
		}
	}
}

func TestRestoredBrokerTakesTheCopyFromTheOriginal(t *testing.T) {
	d, dir := newDurable(t), t.TempDir()
	original := d.open(t.TempDir())
	create(t, original, "shared")
	check(t, embedded.Create(dir, metatest.NodeID, d.expectCopyOf(original)))
	restored := d.open(dir)
	create(t, restored, "restored")
	d.expectCopyOf(restored)

	for _, topic := range metatest.Topics(5) {
		create(t, original, topic.Name)
	}
	check(t, original.Close())
	d.expectCopyOf(restored)
}

func TestDamagedCopyIsReplacedButANewerFormatIsNot(t *testing.T) {
	const damaged, newer = `{"version":1,"crc32c":1,"body":{}}`, `{"version":2}`
	d, dir := newDurable(t), t.TempDir()
	_, err := d.Swap(t.Context(), key, []byte(damaged), objstore.Absent)
	check(t, err)
	if _, _, err := Load(t.Context(), d); !errors.Is(err, layout.ErrDamaged) {
		t.Errorf("loading a damaged copy: %v", err)
	}
	s := d.open(dir)
	d.expectCopyOf(s)

	check(t, Delete(t.Context(), d))
	_, err = d.Swap(t.Context(), key, []byte(newer), objstore.Absent)
	check(t, err)
	create(t, s, "orders")
	check(t, s.Close())
	if data, _, err := d.Get(t.Context(), key); string(data) != newer || err != nil {
		t.Errorf("the object is %s, %v", data, err)
	}
}
