package fs

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/archive/objstore"
)

const (
	// A temporary file that nobody has written for staleAge has lost its writer. Should one return, its write fails.
	staleAge      = time.Hour
	sweepInterval = 10 * time.Minute
	// maxRaces bounds the repeats of a step that another process can undo.
	maxRaces = 1000
)

// isMissing includes NFS's answer for a file that another machine has removed.
func isMissing(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESTALE)
}

// checkRoot fails if the root has existed and is gone.
func (s *Store) checkRoot() error {
	seen := s.seen.Load()
	_, err := os.Stat(s.marker)
	switch {
	case err == nil:
		s.seen.Store(true)
		return nil
	case !errors.Is(err, unix.ENOENT):
		return err
	case seen:
		return fmt.Errorf("the store at %s has vanished, as when a share is unmounted: %s is missing", s.root, s.marker)
	}
	return nil
}

// prepare readies the root for a write. It creates one that never existed, but not one that has vanished.
func (s *Store) prepare() error {
	if err := s.checkRoot(); err != nil {
		return err
	}
	if !s.seen.Load() {
		if err := s.createRoot(); err != nil {
			return err
		}
	}
	now, last := time.Now(), s.sweptAtUnix.Load()
	if now.Sub(time.Unix(last, 0)) > sweepInterval && s.sweptAtUnix.CompareAndSwap(last, now.Unix()) {
		s.sweep(now)
	}
	return nil
}

func (s *Store) createRoot() error {
	if err := makeSynced(s.root); err != nil {
		return err
	}
	if s.marker != s.root {
		if err := writeSynced(s.marker, nil); err != nil {
			return err
		}
	}
	return s.checkRoot()
}

// sweep removes what dead writers have left. What it fails to remove waits for the next sweep.
func (s *Store) sweep(now time.Time) {
	entries, _ := os.ReadDir(s.root)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), tempPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && now.Sub(info.ModTime()) > staleAge {
			_ = s.discard(s.path(entry.Name()))
		}
	}
}

func (s *Store) tempPath() string { return s.path(tempPrefix + rand.Text()) }

// discard removes a tree in one step, so that nobody sees or publishes a part of it.
func (s *Store) discard(tree string) error {
	doomed := s.tempPath()
	if err := os.Rename(tree, doomed); err != nil {
		return err
	}
	_ = os.RemoveAll(doomed) // NFS keeps a file that is being read; a sweep gets it later
	return nil
}

// publish durably gives temp the name of key. place must fail if that name is taken.
func (s *Store) publish(temp, key string, place func(from, to string) error) error {
	dirs := parentsOf(key)
	err := place(temp, s.path(key))
	// A Delete may remove a new directory before it has anything in it.
	for races := 0; isMissing(err) && races < maxRaces; races++ {
		if _, err := os.Lstat(temp); err != nil {
			return err
		}
		if err = s.makeDirs(dirs[1:]); err == nil {
			err = place(temp, s.path(key))
		}
	}
	taken := errors.Is(err, os.ErrExist) || errors.Is(err, unix.ENOTDIR) && exists(s.path(key))
	if err != nil && !taken {
		return err
	}
	// Whoever made these directories, or the object that the caller will now adopt, may have died before its sync.
	for _, dir := range slices.Backward(dirs) {
		if err := s.syncDir(dir); err != nil {
			return err
		}
	}
	if taken {
		return s.conflict(key)
	}
	return nil
}

func (s *Store) conflict(key string) error {
	return fmt.Errorf("%s: %w", s.path(key), objstore.ErrConflict)
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// parentsOf returns the directories above a key, from the root, which is ".", down.
func parentsOf(key string) []string {
	dirs := []string{"."}
	for i, c := range key {
		if c == '/' {
			dirs = append(dirs, key[:i])
		}
	}
	return dirs
}

func (s *Store) makeDirs(dirs []string) error {
	for _, dir := range dirs {
		if err := makeDir(s.path(dir)); err != nil && !errors.Is(err, os.ErrExist) {
			return err
		}
	}
	return nil
}

// removeEmpty removes dir and those above it while they are empty, and returns the first that stays.
func (s *Store) removeEmpty(dir string) string {
	for ; dir != "."; dir = path.Dir(dir) {
		if err := unix.Rmdir(s.path(dir)); err != nil && !isMissing(err) {
			break
		}
	}
	return dir
}

// refresh makes an NFS client look again for a key. It remembers for up to a minute that a name was missing,
// unless the directory is opened and turns out to have changed.
func (s *Store) refresh(key string) {
	for _, dir := range parentsOf(key) {
		file, err := os.Open(s.path(dir))
		if err != nil || file.Close() != nil {
			return
		}
	}
}

// syncDir syncs a directory of the store. If a Delete has taken it meanwhile, nothing in it matters.
func (s *Store) syncDir(dir string) error {
	if err := syncPath(s.path(dir)); !isMissing(err) {
		return err
	}
	return s.checkRoot()
}

func syncPath(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// makeSynced is a durable os.MkdirAll.
func makeSynced(dir string) error {
	if exists(dir) {
		return nil
	}
	if err := makeSynced(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := makeDir(dir); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return syncPath(filepath.Dir(dir))
}

// writeSynced makes a file and its name durable.
func writeSynced(name string, data []byte) error {
	file, err := createFile(name, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return syncPath(filepath.Dir(name))
}
