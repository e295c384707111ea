package broker

import (
	"fmt"
	"log/slog"
	"slices"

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
	switch store := cfg.Storage.Durable; {
	case cfg.Storage.Mode == config.ModeLocal:
		return fs.Open(cfg.ArchiveDir())
	case cfg.Storage.Mode == config.ModeSharedFS:
		return fs.Open(store.Root)
	case store.Backend == config.BackendS3:
		return s3.Open(store)
	case store.Backend == config.BackendGCS:
		return gcs.Open(store)
	default:
		return azure.Open(store)
	}
}

func newWorker(cfg *config.Config, files vfs.FS, logger *slog.Logger) (pool.Worker, error) {
	store, err := openStore(cfg)
	if err != nil {
		return pool.Worker{}, fmt.Errorf("open the store: %w", err)
	}
	return pool.Worker{FS: files, Store: store, Catalogs: iceberg.Open(cfg.Catalogs, store, logger)}, nil
}

func (p *parts) openArchiver() (err error) {
	if p.cpus, err = chooseCPUs(p.config.Shards); err != nil {
		return err
	}
	launch := pool.Launch(p.worker.InProcess)
	if len(p.poolCommand) > 0 {
		allowed, err := allowedCPUs()
		if err != nil {
			return err
		}
		spare := slices.DeleteFunc(allowed, func(cpu int) bool { return slices.Contains(p.cpus, cpu) })
		launch = pool.Child(p.poolCommand, poolSettings{Config: p.config, SpareCPUs: spare}, p.logger)
	}
	workers := pool.New(launch)
	p.onStop(workers.Close)
	reader, err := cold.NewReader(p.worker.Store, p.budget.CacheBytes, p.logger)
	if err != nil {
		return err
	}
	p.onStop(reader.Close)
	archiver, err := archive.Open(archive.Options{
		ClusterID: p.clusterID(), Store: p.worker.Store, Durable: durable(&p.config),
		LocalRetention: p.config.Storage.LocalRetention, FS: p.fs, Pool: workers, Catalogs: p.worker.Catalogs, Reader: reader, Logger: p.logger,
	})
	if err != nil {
		return err
	}
	p.onStop(archiver.Close)
	p.registry.MustRegister(slices.Concat(archiver.Collectors(), reader.Collectors())...)
	p.archiver = archiver
	return nil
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
