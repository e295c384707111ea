package broker

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/archive/cold"
	"github.com/penstock-io/penstock/archive/iceberg"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/archive/objstore/azure"
	"github.com/penstock-io/penstock/archive/objstore/fs"
	"github.com/penstock-io/penstock/archive/objstore/gcs"
	"github.com/penstock-io/penstock/archive/objstore/s3"
	"github.com/penstock-io/penstock/archive/pool"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/wal/vfs"
)

// poolSettings is what the archive pool's process is told.
type poolSettings struct {
	Config    config.Config
	SpareCPUs []int
}

func openStore(cfg *config.Config) (objstore.Store, error) {
	switch durable := cfg.Storage.Durable; {
	case cfg.Storage.Mode == config.ModeLocal:
		return fs.Open(cfg.ArchiveDir())
	case cfg.Storage.Mode == config.ModeSharedFS:
		return fs.Open(durable.Root)
	case durable.Backend == config.BackendS3:
		return s3.Open(durable)
	case durable.Backend == config.BackendGCS:
		return gcs.Open(durable)
	default:
		return azure.Open(durable)
	}
}

func newWorker(cfg *config.Config, files vfs.FS, logger *slog.Logger) (pool.Worker, error) {
	store, err := openStore(cfg)
	if err != nil {
		return pool.Worker{}, fmt.Errorf("open the store: %w", err)
	}
	return pool.Worker{FS: files, Store: store, Catalogs: iceberg.Open(cfg.Catalogs, store, logger)}, nil
}

func (b *Broker) openArchiver(clusterID string, worker pool.Worker, shardCPUs []int, registry *prometheus.Registry) (*archive.Archiver, error) {
	launch := pool.Launch(worker.InProcess)
	if len(b.poolCommand) > 0 {
		allowed, err := allowedCPUs()
		if err != nil {
			return nil, err
		}
		spare := slices.DeleteFunc(allowed, func(cpu int) bool { return slices.Contains(shardCPUs, cpu) })
		launch = pool.Child(b.poolCommand, poolSettings{Config: b.config, SpareCPUs: spare}, b.logger)
	}
	workers := pool.New(launch)
	b.onStop(workers.Close)
	reader, err := cold.NewReader(worker.Store, b.config.Storage.CacheBytes, b.logger)
	if err != nil {
		return nil, err
	}
	b.onStop(reader.Close)
	archiver, err := archive.Open(archive.Options{
		ClusterID: clusterID, Store: worker.Store, Durable: b.config.Storage.Mode != config.ModeLocal,
		LocalRetention: b.config.Storage.LocalRetention, FS: b.fs, Pool: workers, Catalogs: worker.Catalogs, Reader: reader, Logger: b.logger,
	})
	if err != nil {
		return nil, err
	}
	b.onStop(archiver.Close)
	registry.MustRegister(slices.Concat(archiver.Collectors(), reader.Collectors())...)
	return archiver, nil
}

// RunArchivePool is the whole life of the process that Options.PoolCommand starts.
func RunArchivePool(newLogger func(config.Log) *slog.Logger) error {
	settings, jobs, err := pool.Inherited[poolSettings]()
	if err != nil {
		return err
	}
	logger := newLogger(settings.Config.Log).With("process", "archive pool")
	if err := pool.StandBack(settings.SpareCPUs); err != nil {
		logger.Warn("archiving competes with the shards for CPU time", "cause", err)
	}
	worker, err := newWorker(&settings.Config, vfs.OS, logger)
	if err != nil {
		return err
	}
	return worker.Serve(jobs)
}
