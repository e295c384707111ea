package embedded

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"

	"github.com/penstock-io/penstock/core/meta"
)

// FileName is the store's file within its directory.
const FileName = "metadata.db"

// retiredName is what Retire calls the file.
const retiredName = FileName + ".retired"

// lockWait covers a predecessor that has been killed but that the kernel has not finished with.
const lockWait = 500 * time.Millisecond

// Reasons for which Open refuses a file.
var (
	ErrLocked      = errors.New("another process is using it")
	ErrNewerFormat = errors.New("it was written by a newer Penstock")
	ErrWrongNode   = errors.New("it belongs to another node")
	ErrCorrupt     = errors.New("it is damaged")
	ErrRetired     = errors.New("this data directory has joined a cluster")
)

// Open locks and loads the store in dir. The first time, it creates dir, the file and the cluster id.
func Open(dir string, nodeID int32) (*Store, error) {
	path := filepath.Join(dir, FileName)
	store, err := open(path, nodeID)
	if err != nil {
		return nil, fmt.Errorf("open metadata %s: %w", path, err)
	}
	return store, nil
}

// Exists reports whether dir holds a store. A retired one does not count.
func Exists(dir string) (bool, error) {
	return exists(filepath.Join(dir, FileName))
}

// Create makes a store in dir that holds image: all of it, or after a crash nothing. If dir has a store the error
// wraps fs.ErrExist.
func Create(dir string, nodeID int32, image meta.Image) error {
	path := filepath.Join(dir, FileName)
	if err := create(path, nodeID, image); err != nil {
		return fmt.Errorf("create metadata %s: %w", path, err)
	}
	return nil
}

// Retire sets aside the store in dir, if there is one, because etcd has taken over its content. From then on Open and
// Create refuse dir.
func Retire(dir string) error {
	err := os.Rename(filepath.Join(dir, FileName), filepath.Join(dir, retiredName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(err, syncDir(dir))
}

func exists(path string) (bool, error) {
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func open(path string, nodeID int32) (*Store, error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		if err := create(path, nodeID, meta.Image{ClusterID: meta.NewClusterID()}); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	case err != nil:
		return nil, err
	case info.Size() == 0: // bbolt would quietly start afresh
		return nil, fmt.Errorf("%w: the file is empty", ErrCorrupt)
	}
	store := &Store{nodeID: nodeID, run: rand.Text(), changed: make(chan struct{}, 1)}
	if err := store.load(path); err != nil {
		if store.db != nil {
			err = errors.Join(err, store.db.Close())
		}
		return nil, err
	}
	return store, nil
}

func (s *Store) load(path string) (err error) {
	// bbolt reads through a mapping. It panics on a damaged page, and faults on one that a short file lacks.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", ErrCorrupt, cause)
		}
	}()

	s.db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait})
	switch {
	case errors.Is(err, bbolterrors.ErrTimeout):
		return fmt.Errorf("%w; stop that broker, or give this one its own data_dir", ErrLocked)
	case errors.Is(err, bbolterrors.ErrInvalid), errors.Is(err, bbolterrors.ErrChecksum):
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	case err != nil:
		return err
	}
	var format int64
	err = s.db.View(func(tx *bbolt.Tx) (err error) {
		format, err = checkStamp(tx, s.nodeID)
		return err
	})
	if err == nil && format < formatVersion {
		err = s.db.Update(func(tx *bbolt.Tx) error { return upgrade(tx, format, s.nodeID) })
	}
	if err != nil {
		return err
	}
	return s.db.View(func(tx *bbolt.Tx) error {
		image, err := readImage(tx)
		if err == nil {
			s.snapshot.Store(image.Snapshot())
			s.nextProducerID, s.version = image.NextProducerID, image.Version
		}
		return err
	})
}

// create builds a stamped file under another name and links it into place. A file at path is therefore always
// complete, whenever the power fails, and of two brokers that start at once only one chooses the cluster id.
func create(path string, nodeID int32, image meta.Image) error {
	dir := filepath.Dir(path)
	switch retired, err := exists(filepath.Join(dir, retiredName)); {
	case err != nil:
		return err
	case retired:
		return fmt.Errorf("%w, whose metadata is in etcd; configure that cluster, or use an empty data_dir", ErrRetired)
	}
	if err := makeDurableDir(dir); err != nil {
		return err
	}
	draft := path + "." + rand.Text() + ".new"
	db, err := bbolt.Open(draft, 0o600, nil)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error { return layOut(tx, nodeID, image) })
	if err = errors.Join(err, db.Close()); err == nil {
		err = os.Link(draft, path)
	}
	return errors.Join(err, os.Remove(draft), syncDir(dir))
}

// makeDurableDir creates dir and its missing parents, and syncs the entry of each.
func makeDurableDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if err := makeDurableDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

func syncDir(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
