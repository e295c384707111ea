package wal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/penstock-io/penstock/wal/journal"
	"github.com/penstock-io/penstock/wal/vfs"
)

// Drive is one WAL directory. Its methods are safe for concurrent use. All but
// Path and Err block, and are never called on a shard.
type Drive struct {
	fs       vfs.FS
	path     string
	logger   *slog.Logger
	lock     io.Closer
	wasClean bool // it is new, or was last closed with everything durable
	manifest manifest
	segments segmentDir
	journals *journal.Pool
	failure  atomic.Pointer[error]
	metrics  driveMetrics

	unmapping sync.Mutex

	mu sync.Mutex
	// unopened has the segments of each log that has not been opened yet.
	unopened map[ID][]segmentKey
	// unrecovered has the logs that an unclean shutdown left and OpenLog has not mended.
	unrecovered map[ID]bool
	// notes has the logs that were set aside, by serial.
	notes map[uint64]asideNote
}

// OpenDrive locks a directory, making it if need be, and stamps or checks its
// cluster id. It then replays and retires every journal.
func OpenDrive(fs vfs.FS, path, clusterID string, logger *slog.Logger) (*Drive, error) {
	d := &Drive{fs: fs, path: path, logger: logger.With("drive", path), unrecovered: map[ID]bool{}}
	d.manifest.drive = d
	d.segments.drive, d.segments.path = d, filepath.Join(path, segmentDirName)
	err := fs.MkdirAll(path)
	if err == nil {
		d.lock, err = fs.Lock(path)
	}
	if err == nil {
		if err = d.start(clusterID); err == nil {
			return d, nil
		}
		err = errors.Join(d.check(err), d.release())
	}
	return nil, fmt.Errorf("opening WAL directory %s: %w", path, err)
}

func (d *Drive) start(clusterID string) error {
	if err := d.identify(clusterID); err != nil {
		return err
	}
	c := &d.manifest.catalog
	d.wasClean = c.clean
	if err := d.fs.MkdirAll(d.segments.path); err != nil {
		return err
	}
	if err := d.replay(c); errors.Is(err, journal.ErrCorrupt) {
		return fmt.Errorf("%w; stop the broker, and see penstock wal salvage --help", err)
	} else if err != nil {
		return err
	}
	if !d.wasClean {
		for id := range c.logs {
			d.unrecovered[id] = true
		}
		// The last process may have died with names that it had not synced.
		d.segments.changed()
		if err := d.segments.sync(); err != nil {
			return err
		}
	}
	err := d.readNotes()
	if err != nil {
		return err
	}
	if d.unopened, err = d.segments.sweep(c); err != nil {
		return err
	}
	d.journals = journal.NewPool(d.fs, d.path, c.journalFiles, func(files int) error {
		return d.manifest.update(func(c *catalog) { c.journalFiles = files })
	})
	return d.manifest.update(func(c *catalog) { c.clean, c.streams = false, nil })
}

// identify loads the manifest, or makes one if the directory is new. The segment
// directory is made after it, so one without a manifest is not new.
func (d *Drive) identify(clusterID string) error {
	found, err := d.manifest.open()
	if err != nil {
		return err
	}
	if stamped := d.manifest.catalog.clusterID; found && stamped != clusterID {
		return fmt.Errorf("%w: it is stamped %q, and this cluster is %q", ErrWrongCluster, stamped, clusterID)
	}
	names, err := d.fs.List(d.path)
	if err != nil {
		return err
	}
	switch used := slices.Contains(names, segmentDirName); {
	case used && !found:
		return fmt.Errorf("%w: neither copy of the manifest is intact", ErrCorrupt)
	case !found:
		if err := d.manifest.update(func(c *catalog) { c.clusterID, c.clean = clusterID, true }); err != nil {
			return err
		}
	}
	return d.checkSync(d.fs.SyncDir(d.path))
}

// Path returns the directory.
func (d *Drive) Path() string { return d.path }

// Err returns nil until the drive has failed, and the reason ever after.
func (d *Drive) Err() error {
	if failure := d.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// fail takes the drive offline. Each writer notices at its next turn.
func (d *Drive) fail(cause error) error {
	err := fmt.Errorf("%w: %w", errDriveFailed, cause)
	if d.failure.CompareAndSwap(nil, &err) {
		d.logger.Error("drive failed; its partitions are offline", "error", cause)
	}
	return d.Err()
}

// Logs returns the ids of the drive's logs, in order.
func (d *Drive) Logs() (ids []ID) {
	d.manifest.with(func(c *catalog) { ids = slices.Collect(maps.Keys(c.logs)) })
	slices.SortFunc(ids, ID.compare)
	return ids
}

// CreateLogs durably adds empty logs, all or none, and leaves alone those that
// exist. A log has no file until its first append.
func (d *Drive) CreateLogs(ids []ID) error {
	added, err := d.manifest.addLogs(ids)
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, id := range added {
		d.unopened[id] = nil
	}
	return err
}

// RemoveLogs deletes logs that were never opened or have been detached. Ids that
// the drive does not have are ignored.
func (d *Drive) RemoveLogs(ids []ID) error {
	// Listing comes first, to spare the files of a log that then takes over an id.
	names, err := d.segments.list()
	if err != nil {
		return err
	}
	err = d.manifest.update(func(c *catalog) {
		for _, id := range ids {
			delete(c.logs, id)
		}
	})
	if err != nil {
		return err
	}
	return d.forget(ids, names)
}

// forget removes what is left of logs that the manifest has durably lost. names is a
// listing from before that.
func (d *Drive) forget(ids []ID, names []segmentName) (err error) {
	doomed := make(map[ID]bool, len(ids))
	d.mu.Lock()
	for _, id := range ids {
		doomed[id] = true
		delete(d.unopened, id)
		delete(d.unrecovered, id)
	}
	d.mu.Unlock()
	for _, name := range names {
		if doomed[name.id] {
			err = cmp.Or(err, d.segments.dispose(name))
		}
	}
	return err
}

// Close releases the directory. Its writers must have been closed. The shutdown
// counts as clean if they all left everything durable.
func (d *Drive) Close() error {
	d.mu.Lock()
	recovered := len(d.unrecovered) == 0
	d.mu.Unlock()
	err := d.manifest.update(func(c *catalog) { c.clean = recovered && len(c.streams) == 0 })
	return errors.Join(err, d.release())
}

func (d *Drive) release() error { return errors.Join(d.manifest.close(), d.lock.Close()) }
