// Package broker wires a broker together, starts it and shuts it down. It is the
// only place that chooses a back end, and it holds no logic of its own.
package broker

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/gateway/bus"
	"github.com/penstock-io/penstock/core/metrics"
	"github.com/penstock-io/penstock/wal/vfs"
)

// Options holds what depends on the program that the broker is part of. The zero value works.
type Options struct {
	FS     vfs.FS
	Logger *slog.Logger
	// PoolCommand starts a process that calls RunArchivePool. Without one the pool's work is done in this process.
	PoolCommand []string
}

// Broker is a running broker.
type Broker struct {
	config config.Config
	fs     vfs.FS
	logger *slog.Logger

	bus         bus.Bus
	poolCommand []string
	adminRoutes *routeTable // features join it as they start

	// Only the admin listener shows adminRegistry, whose labels are users' names for things: the HTTP listener may be open to anyone.
	registry, adminRegistry *prometheus.Registry

	kafkaAddrs map[string]string // by listener
	httpAddr   string
	adminAddr  string
	serving    atomic.Bool
	evicted    <-chan error

	closers   []func() error // in the order that things were started
	closeOnce sync.Once
	closeErr  error
}

// Start recovers the stored data and returns once clients are being served.
func Start(cfg config.Config, opts Options) (*Broker, error) {
	b := &Broker{config: cfg, fs: opts.FS, logger: cmp.Or(opts.Logger, slog.Default()), poolCommand: opts.PoolCommand}
	b.registry, b.adminRegistry = prometheus.NewRegistry(), prometheus.NewRegistry()
	b.registry.MustRegister(metrics.Process()...)
	b.showCertificates()
	if b.fs == nil {
		b.fs = vfs.OS
	}
	if err := b.start(); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Broker) onClose(closer func() error) { b.closers = append(b.closers, closer) }

func (b *Broker) onStop(stop func()) {
	b.onClose(func() error {
		stop()
		return nil
	})
}

// KafkaAddr is the address that the default Kafka listener is bound to.
func (b *Broker) KafkaAddr() string { return b.ListenerAddr(config.DefaultListener) }

// ListenerAddr is the address that the Kafka listener of that name is bound to.
func (b *Broker) ListenerAddr(name string) string { return b.kafkaAddrs[name] }

// Bus is where HTTP publishes go, for a program that embeds the broker and has its own way in.
func (b *Broker) Bus() bus.Bus { return b.bus }

// HTTPAddr is the address that the HTTP listener is bound to, if there is one.
func (b *Broker) HTTPAddr() string { return b.httpAddr }

// AdminAddr is the address that the admin listener is bound to.
func (b *Broker) AdminAddr() string { return b.adminAddr }

// Evicted gets an error if the broker has lost its place in the cluster for good, and should be closed.
func (b *Broker) Evicted() <-chan error { return b.evicted }

// Close hands the partitions to other brokers if there are any, answers the requests in flight,
// makes every record durable, and stops.
func (b *Broker) Close() error {
	b.closeOnce.Do(func() {
		b.serving.Store(false)
		for _, closer := range slices.Backward(b.closers) {
			b.closeErr = errors.Join(b.closeErr, closer())
		}
	})
	return b.closeErr
}
