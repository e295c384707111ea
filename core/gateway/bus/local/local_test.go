package local_test

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/gateway/bus"
	"github.com/penstock-io/penstock/core/gateway/bus/bustest"
)

func start(t *testing.T) (*broker.Broker, bustest.Harness) {
	t.Helper()
	cfg := config.Default()
	cfg.DataDir, cfg.Shards.Count = t.TempDir(), 2
	cfg.Kafka.ListenAddr, cfg.Admin.ListenAddr, cfg.HTTPAddr = "127.0.0.1:0", "127.0.0.1:0", "127.0.0.1:0"
	b, err := broker.Start(cfg, broker.Options{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	h := bustest.OnKafka(t, b.Bus(), b.KafkaAddr())
	h.CreatesTargets = true
	return b, h
}

func TestContract(t *testing.T) {
	_, h := start(t)
	bustest.Run(t, h)
}

func TestARefusedRecordStopsOnlyItsKey(t *testing.T) {
	b, h := start(t)
	route := bustest.Route(bustest.NewTopic(t, b.KafkaAddr(), map[string]*string{"penstock.validate.mode": new("reject")}))
	route.Tuning.Linger = 50 * time.Millisecond
	m := bustest.Message
	_, errs := bustest.Publish(t.Context(), bustest.Publisher(t, h.Bus, route),
		m("a", "1"), m("a", "not JSON"), m("b", "1"), m("a", "2"), m("c", "1"), m("d", "1"), m("", "not JSON"), m("", "1"))
	bustest.ExpectErrors(t, errs, nil, bus.ErrRefused, nil, bus.ErrSkipped, nil, nil, bus.ErrRefused, nil)
	bustest.ExpectValues(t, h.Read(t, route.Target, 5), map[string][]string{"a": {"1"}, "b": {"1"}, "c": {"1"}, "d": {"1"}, "": {"1"}})
}

func TestALingerEndsWithItsContext(t *testing.T) {
	_, h := start(t)
	route := bustest.Route(h.NewTarget(t))
	route.Tuning.Linger = time.Hour
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, errs := bustest.Publish(ctx, bustest.Publisher(t, h.Bus, route), bustest.Message("k", "v")); !errors.Is(errs[0], context.DeadlineExceeded) {
		t.Errorf("got %v", errs[0])
	}
}

func TestPublishAllocatesNothing(t *testing.T) {
	_, h := start(t)
	route := bustest.Route(h.NewTarget(t))
	route.Tuning.Acks = 1
	p, ctx := bustest.Publisher(t, h.Bus, route), t.Context()
	messages, receipts, errs := []bus.Message{bustest.Message("k", "v"), bustest.Message("", "v")}, make([]bus.Receipt, 2), make([]error, 2)
	// testing.AllocsPerRun would leave one processor, which a waiting shard holds for milliseconds.
	const runs = 1000
	var before, after runtime.MemStats
	p.Publish(ctx, messages, receipts, errs)
	runtime.ReadMemStats(&before)
	for range runs {
		p.Publish(ctx, messages, receipts, errs)
	}
	runtime.ReadMemStats(&after)
	if err, allocations := errors.Join(errs...), after.Mallocs-before.Mallocs; err != nil || allocations >= runs {
		t.Errorf("%d allocations in %d publishes, and the error %v", allocations, runs, err)
	}
}
