package broker

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/archive/mirror"
	"github.com/penstock-io/penstock/archive/pool"
	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/coordinator"
	"github.com/penstock-io/penstock/core/gateway/bus/pubsub"
	"github.com/penstock-io/penstock/core/group"
	"github.com/penstock-io/penstock/core/kafka"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/embedded"
	"github.com/penstock-io/penstock/core/peer"
	"github.com/penstock-io/penstock/core/schema/source"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/core/txn"
	"github.com/penstock-io/penstock/netpoll"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/valkey"
)

// parts are what the steps of a start hand to later ones.
type parts struct {
	*Broker
	worker        pool.Worker
	store         meta.Store
	listener      *netpoll.Listener
	closeListener func() error
	peers         *peer.Server // nil for a single broker
	self          meta.Member
	cpus          []int
	archiver      *archive.Archiver
	buffer        *valkey.Buffer // or nil
	drives        []*wal.Drive
	shards        []*shard.Shard
	controller    *cluster.Controller

	pubsub         *pubsub.Bus // if that is the bus
	schemas        *source.Sources
	schemaRegistry http.Handler // nil without the built-in one
}

// start listens before recovery, so that a taken port fails fast and probes can tell a slow start from a dead process.
// Everything that can show that the broker is in the wrong place comes before the WAL is touched.
func (b *Broker) start() error {
	began, p := time.Now(), &parts{Broker: b}
	steps := []func() error{
		p.openMetadata, p.listen, p.openArchiver, p.openBuffer, p.join, p.openSchemas, p.openDrives, p.startShards, p.openController,
		p.serveKafka, p.openLocalBus, p.serveHTTP,
	}
	if b.config.Bus.Type != config.BusLocal {
		steps = []func() error{p.listenAdmin, p.openOutsideBus, p.openSchemas, p.serveHTTP}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	b.serving.Store(true)
	logger := b.logger.With("bus", b.config.Bus.Type)
	if p.controller != nil {
		logger = b.logger.With("kafka", b.kafkaAddr, "shards", len(p.shards), "cluster_id", p.clusterID(), "topics", len(p.controller.Directory().ByName))
	}
	logger.Info("serving", "http", b.httpAddr, "admin", b.adminAddr, "took", time.Since(began))
	return nil
}

func (p *parts) clusterID() string { return p.store.Snapshot().ClusterID }

func (p *parts) openMetadata() (err error) {
	if p.worker, err = newWorker(&p.config, p.fs, p.logger); err != nil {
		return err
	}
	var store meta.Store
	if p.config.Cluster.Enabled() {
		store, err = p.openEtcd(p.worker.Store)
	} else {
		store, err = p.openEmbedded(p.worker.Store)
	}
	if err == nil {
		p.store = store
		p.onClose(func() error { return p.store.Close() })
	}
	return err
}

func (p *parts) listen() (err error) {
	if err := p.listenAdmin(); err != nil {
		return err
	}
	if p.listener, err = netpoll.Listen(p.config.Kafka.ListenAddr); err != nil {
		return fmt.Errorf("listen for Kafka clients: %w", err)
	}
	p.kafkaAddr, p.closeListener = p.listener.Addr(), sync.OnceValue(p.listener.Close)
	p.onClose(p.closeListener)
	p.self = meta.Member{KafkaAddr: cmp.Or(p.config.Kafka.AdvertisedAddr, p.kafkaAddr), AdminAddr: p.config.Reachable(p.adminAddr)}
	if !p.config.Cluster.Enabled() {
		return nil
	}
	if p.peers, err = peer.Listen(p.config.PeerListenAddr(), p.logger); err != nil {
		return fmt.Errorf("listen for other brokers: %w", err)
	}
	p.onClose(p.peers.Close)
	p.self.PeerAddr = p.config.PeerAddr(p.peers.Addr())
	return nil
}

func (p *parts) openBuffer() (err error) {
	storage := &p.config.Storage
	if !storage.WriteBuffer.Enabled() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	p.buffer, err = valkey.Open(ctx, valkey.Options{
		Config: storage.WriteBuffer, Prefix: storage.MetadataPrefix, ClusterID: p.clusterID(), RotationBytes: p.config.RotationBytes(), Logger: p.logger,
	})
	if err != nil {
		return fmt.Errorf("open the write buffer: %w", err)
	}
	p.onStop(p.buffer.Close)
	p.registry.MustRegister(p.buffer.Collectors()...)
	return nil
}

// join makes the broker a member. A single one's metadata is mirrored in the durable store from here on.
func (p *parts) join() error {
	if own, single := p.store.(*embedded.Store); single && durable(&p.config) {
		mirrored := mirror.Wrap(own, p.worker.Store, p.archiver.CheckStamp, p.logger)
		p.store = mirrored
		p.registry.MustRegister(mirrored.Collector())
	}
	if p.config.Cluster.Enabled() {
		if err := checkNodeStamps(p.config.WALRoots(), p.config.NodeID); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), joinTimeout)
	defer cancel()
	recovering := p.self
	recovering.Draining = true // until the controller says otherwise
	return p.store.Announce(ctx, recovering)
}

func (p *parts) startShards() error {
	reserveProcs(len(p.cpus))
	pool, err := shard.Start(shard.Options{
		CPUs:              p.cpus,
		RetentionInterval: time.Duration(p.config.Kafka.RetentionCheckIntervalMs) * time.Millisecond,
		RotationBytes:     p.config.RotationBytes(),
		Buffer:            p.buffer,
		Logger:            p.logger,
	})
	if err != nil {
		return err
	}
	p.shards = pool.Shards
	p.onClose(pool.Stop)
	p.onStop(p.archiver.Close) // while the shards still answer it
	for _, s := range p.shards {
		p.registry.MustRegister(s.Metrics.Collectors(s.Index())...)
	}
	return nil
}

func (p *parts) openController() (err error) {
	opts := cluster.Options{
		NodeID: p.config.NodeID, Store: p.store, Self: p.self, Drives: p.drives, AllDrives: len(p.drives) == len(p.config.WALRoots()),
		Shards: p.shards, Archiver: p.archiver, Buffer: p.buffer, WatchValues: p.watchValues,
		TopicDefaults: p.config.TopicDefaults, Catalogs: p.config.CatalogNames(), Logger: p.logger,
	}
	if p.config.Cluster.Enabled() {
		opts.SessionTimeout = p.config.Cluster.SessionTimeout
	}
	if p.controller, err = cluster.Open(opts); err != nil {
		return err
	}
	p.onStop(p.controller.Close)
	p.evicted = p.controller.Evicted()
	archives := cluster.NewArchives(p.controller, p.peers)
	p.onStop(archives.Close)
	admin.ArchiveRoutes(archives)(p.adminRoutes)
	admin.ClusterRoutes(p.controller)(p.adminRoutes)
	p.registry.MustRegister(p.controller.Collectors()...)
	return nil
}

func (p *parts) serveKafka() error {
	settings, groupConfig := &p.config.Kafka, group.DefaultConfig()
	groupConfig.InitialRebalanceDelay = time.Duration(settings.GroupInitialRebalanceDelayMs) * time.Millisecond
	groupConfig.ConsumerHeartbeatInterval = time.Duration(settings.GroupConsumerHeartbeatIntervalMs) * time.Millisecond
	groupConfig.ConsumerSessionTimeout = time.Duration(settings.GroupConsumerSessionTimeoutMs) * time.Millisecond
	groupConfig.OffsetRetention = time.Duration(settings.OffsetsRetentionMinutes) * time.Minute
	groupConfig.OffsetCheckInterval = min(groupConfig.OffsetCheckInterval, groupConfig.OffsetRetention/10)
	groups := coordinator.NewGroups(p.controller, groupConfig, p.logger)
	p.onStop(groups.Close)
	transactions := coordinator.NewTransactions(p.controller, groups, txn.DefaultConfig(), p.peers, p.logger)
	p.onStop(transactions.Close)

	connections, err := connectionBudget()
	if err != nil {
		return err
	}
	server, err := kafka.Serve(p.listener, kafka.Options{
		Config: *settings, Controller: p.controller, Groups: groups, Transactions: transactions,
		Shards: p.shards, MaxConnections: connections, Logger: p.logger,
	})
	if err != nil {
		return err
	}
	p.onStop(server.Close)
	p.onClose(p.closeListener)
	p.onStop(p.controller.Drain)
	return nil
}
