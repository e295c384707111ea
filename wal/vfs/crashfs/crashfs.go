// Package crashfs is the test double of package vfs: a file system that can
// lose power, fill up, fail and stall.
//
// Its files are real, so descriptors and mappings work as they do in production.
// Beside them it records what is durable, by the rules of package vfs and no
// kinder ones. A Snapshot of that record, taken at any moment, can be turned into
// any number of disks as they might be found after a crash, while the run goes on.
//
// Only tests may use it. It never syncs the real disk.
package crashfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync"

	"github.com/penstock-io/penstock/wal/vfs"
)

// FS is a vfs.FS for the tree below one directory. It is safe for concurrent use.
type FS struct {
	root string

	syncing sync.Mutex // held through each sync point; taken before mu
	onSync  func(SyncPoint)

	mu            sync.Mutex
	now           tick
	dirs          map[string]*directory // by path relative to root
	syncPoints    int
	ignoreSyncs   bool
	capacityBytes int64
	failures      []*rule
	glitches      []*Glitch
	stalls        []*Stall
}

var _ vfs.FS = (*FS)(nil)

// New returns a file system for the tree at root. The files that are there count
// as durable. Files made later by other means are left out of snapshots.
func New(root string) (*FS, error) {
	f := newFS(root)
	if err := filepath.WalkDir(f.root, f.adopt); err != nil {
		return nil, err
	}
	return f, nil
}

func newFS(root string) *FS {
	return &FS{root: filepath.Clean(root), dirs: map[string]*directory{}, capacityBytes: Unlimited}
}

func (f *FS) adopt(path string, entry fs.DirEntry, err error) error {
	if err != nil {
		return err
	}
	if entry.IsDir() {
		f.directory(path)
		return nil
	}
	file, err := vfs.OS.Open(path, vfs.Existing)
	if err != nil {
		return err
	}
	node := newInode()
	if err := errors.Join(node.observe(file, 0, math.MaxInt64, f.tick()), file.Close()); err != nil {
		return err
	}
	node.settle(0, math.MaxInt64, f.now)
	dir := f.directory(filepath.Dir(path))
	dir.record(change{at: f.now, node: node, to: entry.Name()})
	dir.settle(f.now)
	return nil
}

// Root returns the directory that the file system covers.
func (f *FS) Root() string { return f.root }

func (f *FS) tick() tick {
	f.now++
	return f.now
}

// directory returns the record of a directory that exists, starting one if need be.
func (f *FS) directory(path string) *directory {
	relative, err := filepath.Rel(f.root, path)
	if err != nil || !filepath.IsLocal(relative) {
		panic(fmt.Sprintf("crashfs: %s is outside %s", path, f.root))
	}
	if f.dirs[relative] == nil {
		f.dirs[relative] = &directory{durable: entries{}, current: entries{}}
	}
	return f.dirs[relative]
}

// Open implements vfs.FS.
func (f *FS) Open(path string, mode vfs.Mode) (vfs.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return nil, err
	}
	dir, name := f.directory(filepath.Dir(path)), filepath.Base(path)
	node := dir.current[name]
	if node == nil {
		if err := f.checkCreate(path, mode); err != nil {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
	backing, err := vfs.OS.Open(path, mode&vfs.Create)
	if err != nil {
		return nil, err
	}
	if node == nil {
		node = newInode()
		dir.record(change{at: f.tick(), node: node, to: name})
	}
	return &file{fs: f, path: path, node: node, backing: backing, writeThrough: mode&vfs.WriteThrough != 0}, nil
}

var errForeign = errors.New("the file was not made through this crashfs")

func (f *FS) checkCreate(path string, mode vfs.Mode) error {
	if _, err := os.Lstat(path); err == nil {
		return errForeign
	}
	if mode&vfs.Create == 0 {
		return nil // the real open reports what is missing
	}
	return errors.Join(f.failure(Writes, path), f.checkRoom(vfs.BlockBytes))
}

// MkdirAll implements vfs.FS. Making a directory is a sync point.
func (f *FS) MkdirAll(path string) error {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		if err := f.syncPoint(DirectorySync, filepath.Dir(path), func() {}); err != nil {
			return err
		}
	}
	return f.change("mkdir", path, func() error {
		if err := os.MkdirAll(path, 0o750); err != nil {
			return err
		}
		f.directory(path)
		return nil
	})
}

// List implements vfs.FS.
func (f *FS) List(dir string) ([]string, error) {
	if err := f.admit(Reads, "list", dir); err != nil {
		return nil, err
	}
	return vfs.OS.List(dir)
}

// Remove implements vfs.FS.
func (f *FS) Remove(path string) error {
	return f.change("remove", path, func() error {
		if err := vfs.OS.Remove(path); err != nil {
			return err
		}
		return f.move(path, "")
	})
}

// Rename implements vfs.FS.
func (f *FS) Rename(oldPath, newPath string) error {
	return f.change("rename", oldPath, func() error {
		if filepath.Dir(oldPath) != filepath.Dir(newPath) {
			return fmt.Errorf("rename %s to %s: not within one directory", oldPath, newPath)
		}
		if err := vfs.OS.Rename(oldPath, newPath); err != nil {
			return err
		}
		return f.move(oldPath, filepath.Base(newPath))
	})
}

func (f *FS) move(path, newName string) error {
	dir, name := f.directory(filepath.Dir(path)), filepath.Base(path)
	if dir.current[name] == nil {
		return &fs.PathError{Op: "unlink", Path: path, Err: errForeign}
	}
	dir.record(change{at: f.tick(), node: dir.current[name], from: name, to: newName})
	return nil
}

// change runs an operation that writes under path, with mu held.
func (f *FS) change(op, path string, apply func() error) error {
	if err := f.admit(Writes, op, path); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return apply()
}

// SyncDir implements vfs.FS.
func (f *FS) SyncDir(path string) error {
	if _, err := os.Stat(path); err != nil {
		return err
	}
	f.mu.Lock()
	dir, began := f.directory(path), f.now
	f.mu.Unlock()
	return f.syncPoint(DirectorySync, path, func() { dir.settle(began) })
}

// Lock implements vfs.FS with the real lock.
func (f *FS) Lock(dir string) (io.Closer, error) { return vfs.OS.Lock(dir) }
