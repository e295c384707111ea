package broker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/archive/mirror"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/core/cluster/restore"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/embedded"
)

// readEtcdTimeout bounds the wait of a command for all of a cluster's metadata.
const readEtcdTimeout = 15 * time.Second

// Backup returns a broker's metadata, whether or not it runs.
func Backup(ctx context.Context, cfg *config.Config) (mirror.Backup, error) {
	ctx, cancel := context.WithTimeout(ctx, readEtcdTimeout)
	defer cancel()
	savedAt := time.Now()
	image, err := PeekMetadata(ctx, cfg)
	if errors.Is(err, fs.ErrNotExist) && !cfg.Cluster.Enabled() {
		err = fmt.Errorf("%w; give the broker's --config or --data-dir", err)
	}
	return mirror.Backup{Image: image, SavedAt: savedAt, Clustered: cfg.Cluster.Enabled()}, err
}

// Survey says which logs a stopped broker has.
func Survey(cfg *config.Config) (restore.Survey, error) {
	if cfg.Cluster.Enabled() {
		if err := checkNodeStamps(cfg.WALRoots(), cfg.NodeID); err != nil {
			return restore.Survey{}, err
		}
	}
	return restore.TakeSurvey(cfg.NodeID, cfg.WALRoots())
}

// Restoration is a restore that has been worked out, and has changed nothing yet.
type Restoration struct {
	restore.Report
	config *config.Config
	image  meta.Image
}

// PlanRestoration fits a backup to this broker's logs, those in the surveys of the others, and the store.
func PlanRestoration(ctx context.Context, cfg *config.Config, backup mirror.Backup, others []restore.Survey, choices restore.Choices) (*Restoration, error) {
	if err := checkNoMetadata(ctx, cfg); err != nil {
		return nil, err
	}
	own, err := Survey(cfg)
	if err != nil {
		return nil, err
	}
	found := restore.Evidence{Surveys: append([]restore.Survey{own}, others...), Now: time.Now()}
	if err := consultStore(ctx, cfg, &backup, &found); err != nil {
		return nil, err
	}
	r := &Restoration{config: cfg}
	r.image, r.Report, err = restore.Plan(backup, cfg.Cluster.Enabled(), found, choices)
	return r, err
}

func checkNoMetadata(ctx context.Context, cfg *config.Config) error {
	if cfg.Cluster.Enabled() {
		live, err := Backup(ctx, cfg)
		if err == nil {
			return fmt.Errorf("etcd has the metadata of cluster %s, which is never replaced; if you mean to give it up, "+
				"stop every broker and delete the keys below %s//", live.ClusterID, cfg.Storage.MetadataPrefix)
		} else if !errors.Is(err, ErrNoCluster) {
			return err
		}
		return nil
	}
	if exists, err := embedded.Exists(metaDir(cfg)); err != nil {
		return err
	} else if exists {
		return fmt.Errorf("%s has metadata, which is never replaced; if it is damaged or you mean to give it up, "+
			"stop the broker and move that directory aside", metaDir(cfg))
	}
	if info, err := os.Stat(cfg.DataDir); err == nil {
		if owner := info.Sys().(*syscall.Stat_t).Uid; owner != 0 && os.Geteuid() == 0 {
			return fmt.Errorf("%s belongs to user %d, who could not read what root restores; run this as that user", cfg.DataDir, owner)
		}
	}
	return nil
}

// consultStore refuses a store that is another cluster's or knows better, and notes the partitions in it.
func consultStore(ctx context.Context, cfg *config.Config, backup *mirror.Backup, found *restore.Evidence) error {
	objects, err := openStore(cfg)
	if err != nil {
		return err
	}
	if durable(cfg) {
		switch owner, err := archive.StampOf(ctx, objects); {
		case errors.Is(err, objstore.ErrNotFound):
			found.StoreMissing = true
		case err != nil:
			return fmt.Errorf("read the store: %w", err)
		case owner != backup.ClusterID:
			return fmt.Errorf("the backup is of cluster %s, and %s belongs to %s", backup.ClusterID, objects.URL(""), owner)
		}
		switch copied, savedAt, err := mirror.Load(ctx, objects); {
		case errors.Is(err, objstore.ErrNotFound), errors.Is(err, layout.ErrDamaged):
		case err != nil:
			return err
		case backup.Clustered: // the copy is a leftover from before the cluster
		case copied.Version.Sequence > backup.Version.Sequence:
			return fmt.Errorf("the store has a newer copy of the metadata, from %s: run penstock restore to use that, or delete %s to use this backup",
				savedAt.Format(time.RFC3339), objects.URL("metadata"))
		default: // a broker replaces only a copy that it descends from
			backup.Version = copied.Version
		}
	}
	if found.Stored, err = archive.Holdings(ctx, objects); err != nil {
		return fmt.Errorf("read the store: %w", err)
	}
	return nil
}

// Apply stores the metadata whole, unless some has appeared meanwhile.
func (r *Restoration) Apply(ctx context.Context) error {
	if !r.config.Cluster.Enabled() {
		return embedded.Create(metaDir(r.config), r.config.NodeID, r.image)
	}
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	var offered atomic.Bool
	stored, err := visitEtcd(ctx, r.config, func() (meta.Image, error) {
		offered.Store(true)
		return r.image, nil
	})
	if err == nil && (!offered.Load() || stored.ClusterID != r.image.ClusterID) {
		err = fmt.Errorf("cluster %s has appeared in etcd meanwhile, so nothing was restored; stop every broker first", stored.ClusterID)
	}
	return err
}
