package broker

import (
	"context"
	"fmt"
	"time"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/archive/mirror"
	"github.com/penstock-io/penstock/archive/pool"
	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/gateway/bus/pubsub"
	"github.com/penstock-io/penstock/core/kafka"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/embedded"
	"github.com/penstock-io/penstock/core/peer"
	"github.com/penstock-io/penstock/core/schema/source"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/valkey"
)

// parts are what the steps of a start hand to later ones.
type parts struct {
	*Broker
	worker         pool.Worker
	store          meta.Store
	budget         budget
	authority      *auth.Authority
	listeners      []kafka.Listener
	closeListeners []func() error
	peers          *peer.Server // nil for a single broker
	self           meta.Member
	cpus           []int
	archiver       *archive.Archiver
	buffer         *valkey.Buffer // or nil
	drives         []*wal.Drive
	shards         []*shard.Shard
	controller     *cluster.Controller

	pubsub  *pubsub.Bus // if that is the bus
	schemas *source.Sources
}

// start listens before recovery, so that a taken port fails fast and probes can tell a slow start from a dead process.
// Everything that can show that the broker is in the wrong place comes before the WAL is touched.
func (b *Broker) start() error {
	began, p := time.Now(), &parts{Broker: b}
	steps := []func() error{
		p.planBudget, p.openMetadata, p.openArchiver, p.mirrorMetadata, p.openAuthority, p.listen, p.openBuffer, p.join,
		p.openSchemas, p.openDrives, p.startShards, p.openController, p.openLocalBus, p.serveKafka, p.serveHTTP,
	}
	if b.config.Bus.Type != config.BusLocal {
		steps = []func() error{p.planBudget, p.openAuthority, p.listenAdmin, p.openOutsideBus, p.openSchemas, p.serveHTTP}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	b.serving.Store(true)
	logger := b.logger.With("bus", b.config.Bus.Type)
	if p.controller != nil {
		logger = b.logger.With("kafka", b.KafkaAddr(), "shards", len(p.shards), "cluster_id", p.clusterID(), "topics", len(p.controller.Directory().ByName))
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

func (p *parts) openAuthority() (err error) {
	if p.authority, err = auth.New(p.config.Auth, p.store, p.logger); err == nil {
		p.onStop(p.authority.Close)
	}
	return err
}

func (p *parts) listen() (err error) {
	if err := p.listenAdmin(); err != nil {
		return err
	}
	if err := p.listenKafka(); err != nil {
		return err
	}
	p.self.AdminAddr = p.config.Reachable(p.adminAddr)
	if !p.config.Cluster.Enabled() {
		return nil
	}
	if p.peers, err = peer.Listen(p.config.PeerListenAddr(), p.config.Cluster.PeerTLS, p.logger); err != nil {
		return fmt.Errorf("listen for other brokers: %w", err)
	}
	p.onClose(p.peers.Close)
	p.registry.MustRegister(p.peers.Collectors()...)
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

// mirrorMetadata has a single broker's metadata copied to the durable store from here on.
func (p *parts) mirrorMetadata() error {
	if own, single := p.store.(*embedded.Store); single && durable(&p.config) {
		mirrored := mirror.Wrap(own, p.worker.Store, p.archiver.CheckStamp, p.logger)
		p.store = mirrored
		p.registry.MustRegister(mirrored.Collector())
	}
	return nil
}

// join makes the broker a member.
func (p *parts) join() error {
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
		Producers:         p.budget.Producers,
		Buffer:            p.buffer,
		Logger:            p.logger,
	})
	if err != nil {
		return err
	}
	p.shards = pool.Shards
	p.onClose(pool.Stop)
	p.onStop(p.archiver.Close) // while the shards still answer it
	p.registry.MustRegister(pool.Collectors()...)
	return nil
}

func (p *parts) openController() (err error) {
	opts := cluster.Options{
		NodeID: p.config.NodeID, Store: p.store, Self: p.self, Drives: p.drives, AllDrives: len(p.drives) == len(p.config.WALRoots()),
		Shards: p.shards, Archiver: p.archiver, Buffer: p.buffer, WatchValues: p.watchValues,
		TopicDefaults: p.config.TopicDefaults, Catalogs: p.config.CatalogNames(), Limits: p.budget.Limits, Logger: p.logger,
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
	p.addAdminRoutes(archives)
	p.registry.MustRegister(p.controller.Collectors()...)
	return nil
}
