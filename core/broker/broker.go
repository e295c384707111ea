// Package broker wires a broker together, starts it and shuts it down. It is the
// only place that chooses a back end, and it holds no logic of its own.
package broker

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/coordinator"
	"github.com/penstock-io/penstock/core/group"
	"github.com/penstock-io/penstock/core/kafka"
	"github.com/penstock-io/penstock/core/meta/embedded"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/core/txn"
	"github.com/penstock-io/penstock/netpoll"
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

	poolCommand []string
	adminRoutes *http.ServeMux // features join it as they start

	kafkaAddr string
	adminAddr string
	serving   atomic.Bool

	closers   []func() error // in the order that things were started
	closeOnce sync.Once
	closeErr  error
}

// Start recovers the stored data and returns once clients are being served.
func Start(cfg config.Config, opts Options) (*Broker, error) {
	b := &Broker{config: cfg, fs: opts.FS, logger: cmp.Or(opts.Logger, slog.Default()), poolCommand: opts.PoolCommand}
	if b.fs == nil {
		b.fs = vfs.OS
	}
	if err := b.start(); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Broker) start() error {
	began := time.Now()
	store, err := embedded.Open(filepath.Join(b.config.DataDir, "meta"), b.config.NodeID)
	if err != nil {
		return err
	}
	b.onClose(store.Close)

	worker, err := newWorker(&b.config, b.fs, b.logger)
	if err != nil {
		return err
	}
	// Both listen before recovery: a taken port should fail fast, and probes
	// should be able to tell a slow start from a dead process.
	registry, err := b.listenHTTP(worker.Catalogs.Handler(b.config.Storage.Durable))
	if err != nil {
		return err
	}
	listener, err := netpoll.Listen(b.config.Kafka.ListenAddr)
	if err != nil {
		return fmt.Errorf("listen for Kafka clients: %w", err)
	}
	b.kafkaAddr = listener.Addr()
	closeListener := sync.OnceValue(listener.Close)
	b.onClose(closeListener)

	cpus, err := chooseCPUs(b.config.Shards)
	if err != nil {
		return err
	}
	drives, err := b.openDrives(store.Snapshot().ClusterID)
	if err != nil {
		return err
	}
	archiver, err := b.openArchiver(store.Snapshot().ClusterID, worker, cpus, registry)
	if err != nil {
		return err
	}
	pool, err := b.startShards(cpus)
	if err != nil {
		return err
	}
	for _, s := range pool.Shards {
		registry.MustRegister(s.Metrics.Collectors(s.Index())...)
	}
	controller, err := cluster.Open(cluster.Options{
		NodeID: b.config.NodeID, Store: store, Drives: drives, AllDrives: len(drives) == len(b.config.WALRoots()),
		Shards: pool.Shards, Archiver: archiver, TopicDefaults: b.config.TopicDefaults, Catalogs: b.config.CatalogNames(), Logger: b.logger,
	})
	if err != nil {
		archiver.Close()
		return err
	}
	b.onStop(controller.Close)
	b.onStop(archiver.Close) // while the shards still answer it
	admin.ArchiveRoutes(archiver)(b.adminRoutes)
	registry.MustRegister(directoryCollectors(controller)...)

	if err := b.serveKafka(listener, controller, pool.Shards); err != nil {
		return err
	}
	b.onClose(closeListener)
	b.serving.Store(true)
	b.logger.Info("serving", "kafka", b.kafkaAddr, "admin", b.adminAddr, "shards", len(pool.Shards),
		"cluster_id", controller.ClusterID(), "topics", len(controller.Directory().ByName), "took", time.Since(began))
	return nil
}

func (b *Broker) startShards(cpus []int) (*shard.Pool, error) {
	reserveProcs(len(cpus))
	pool, err := shard.Start(shard.Options{
		CPUs:              cpus,
		RetentionInterval: time.Duration(b.config.Kafka.RetentionCheckIntervalMs) * time.Millisecond,
		RotationBytes:     b.config.RotationBytes(),
		Logger:            b.logger,
	})
	if err != nil {
		return nil, err
	}
	b.onClose(pool.Stop)
	return pool, nil
}

func (b *Broker) serveKafka(listener *netpoll.Listener, controller *cluster.Controller, shards []*shard.Shard) error {
	groupConfig := group.DefaultConfig()
	groupConfig.InitialRebalanceDelay = time.Duration(b.config.Kafka.GroupInitialRebalanceDelayMs) * time.Millisecond
	groupConfig.ConsumerHeartbeatInterval = time.Duration(b.config.Kafka.GroupConsumerHeartbeatIntervalMs) * time.Millisecond
	groupConfig.ConsumerSessionTimeout = time.Duration(b.config.Kafka.GroupConsumerSessionTimeoutMs) * time.Millisecond
	groupConfig.OffsetRetention = time.Duration(b.config.Kafka.OffsetsRetentionMinutes) * time.Minute
	groupConfig.OffsetCheckInterval = min(groupConfig.OffsetCheckInterval, groupConfig.OffsetRetention/10)
	groups := coordinator.NewGroups(controller, groupConfig, b.logger)
	b.onStop(groups.Close)
	transactions := coordinator.NewTransactions(controller, groups, txn.DefaultConfig(), b.logger)
	b.onStop(transactions.Close)

	connections, err := connectionBudget()
	if err != nil {
		return err
	}
	server, err := kafka.Serve(listener, kafka.Options{
		Config: b.config.Kafka, Controller: controller, Groups: groups, Transactions: transactions,
		Shards: shards, MaxConnections: connections, Logger: b.logger,
	})
	if err != nil {
		return err
	}
	b.onStop(server.Close)
	return nil
}

func (b *Broker) onClose(closer func() error) { b.closers = append(b.closers, closer) }

func (b *Broker) onStop(stop func()) {
	b.onClose(func() error {
		stop()
		return nil
	})
}

// KafkaAddr is the address that the Kafka listener is bound to.
func (b *Broker) KafkaAddr() string { return b.kafkaAddr }

// AdminAddr is the address that the admin listener is bound to.
func (b *Broker) AdminAddr() string { return b.adminAddr }

// Close answers the requests in flight, makes every record durable, and stops.
func (b *Broker) Close() error {
	b.closeOnce.Do(func() {
		b.serving.Store(false)
		for _, closer := range slices.Backward(b.closers) {
			b.closeErr = errors.Join(b.closeErr, closer())
		}
	})
	return b.closeErr
}
