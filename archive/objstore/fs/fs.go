// Package fs keeps objects in a directory, which may be on NFS and shared by several machines.
//
// A large object is a plain file at its key. A small one is a directory, described in swap.go. Both are built under a
// temporary name in the root and then put in place by one link or rename, so nothing takes a lock and a writer that is
// killed or stopped holds up nobody. A system call cannot be cancelled: a share that hangs blocks its callers.
package fs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/archive/objstore"
)

// Names that begin with ownPrefix are this package's: no key has such an element, and List shows none.
// The dot hides them from query engines too.
const (
	ownPrefix     = ".penstock-"
	markerName    = ownPrefix + "root"
	tempPrefix    = ownPrefix + "tmp-"
	versionPrefix = ownPrefix + "v"
)

// Store is an objstore.Store in a directory.
type Store struct {
	root string
	// marker is a file that the first write leaves in the root. Its loss tells an unmounted share, whose mount point
	// remains, from an empty store. A directory that Resolve found is not ours to mark, and is its own marker.
	marker      string
	seen        atomic.Bool  // the marker has existed
	sweptAtUnix atomic.Int64 // when stale temporary files were last removed
}

// Open returns the store in root, which its first write creates.
func Open(root string) (*Store, error) {
	if root == "" {
		return nil, errors.New("a store in a directory needs a root")
	}
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	s := &Store{root: root, marker: filepath.Join(root, markerName)}
	_, err = os.Stat(s.marker)
	s.seen.Store(err == nil)
	return s, nil
}

// ReadAt implements objstore.Store.
func (s *Store) ReadAt(ctx context.Context, key string, p []byte, position int64) error {
	file, err := s.open(ctx, key)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.ReadAt(p, position)
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("reading %d bytes at %d of %s: %w", len(p), position, file.Name(), io.ErrUnexpectedEOF)
	}
	return err
}

// Size implements objstore.Store.
func (s *Store) Size(ctx context.Context, key string) (int64, error) {
	file, err := s.open(ctx, key)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	if info.IsDir() {
		return 0, fmt.Errorf("%s is a directory, not a large object", file.Name())
	}
	return info.Size(), nil
}

// List implements objstore.Store.
func (s *Store) List(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		if err := objstore.CheckPrefix(prefix); err != nil {
			yield("", err)
			return
		}
		top := path.Clean(prefix)
		s.refresh(top)
		for pending := []string{top}; len(pending) > 0; {
			dir := pending[len(pending)-1]
			keys, dirs, err := s.listDir(ctx, dir)
			if err != nil {
				yield("", err)
				return
			}
			pending = append(pending[:len(pending)-1], dirs...)
			for _, key := range keys {
				if key != top && !yield(key, nil) {
					return
				}
			}
		}
	}
}

// listDir returns the objects and the directories in dir. If dir is itself a small object, it returns that.
func (s *Store) listDir(ctx context.Context, dir string) (keys, dirs []string, err error) {
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	entries, err := os.ReadDir(s.path(dir))
	if err != nil && !isMissing(err) && !errors.Is(err, unix.ENOTDIR) {
		return nil, nil, err
	}
	if len(entries) == 0 {
		return nil, nil, s.checkRoot()
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case strings.HasPrefix(name, versionPrefix):
			return []string{dir}, nil, nil
		case strings.HasPrefix(name, ownPrefix):
		case entry.IsDir():
			dirs = append(dirs, path.Join(dir, name))
		default:
			keys = append(keys, path.Join(dir, name))
		}
	}
	return keys, dirs, nil
}

// Delete implements objstore.Store. It also removes the directories that it leaves empty.
func (s *Store) Delete(ctx context.Context, keys ...string) error {
	parents := map[string]bool{}
	for _, key := range keys {
		if err := admit(ctx, key); err != nil {
			return err
		}
		s.refresh(key)
		if err := s.remove(key); err != nil && !isMissing(err) {
			return err
		}
		parents[path.Dir(key)] = true
	}
	for dir := range parents {
		if err := s.syncDir(s.removeEmpty(dir)); err != nil {
			return err
		}
	}
	return s.checkRoot()
}

func (s *Store) remove(key string) error {
	info, err := os.Lstat(s.path(key))
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return os.Remove(s.path(key))
	}
	entries, err := os.ReadDir(s.path(key))
	if err != nil || !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), versionPrefix) }) {
		return err // a directory of other objects is not an object
	}
	return s.discard(s.path(key))
}

// URL implements objstore.Store. Nothing in it is escaped, as is the custom of Iceberg's readers.
func (s *Store) URL(key string) string {
	return "file://" + strings.TrimSuffix(s.root, "/") + "/" + key
}

// Resolve implements objstore.Store. It also takes file:/path, as Hadoop writes it, and a bare absolute path.
func (s *Store) Resolve(url string) (objstore.Store, string, error) {
	name := strings.TrimPrefix(strings.TrimPrefix(url, "file://"), "file:")
	if !filepath.IsAbs(name) {
		return nil, "", fmt.Errorf("%s is not in a file system, as the store at %s is", url, s.root)
	}
	if err := objstore.CheckKey(name[1:]); err != nil {
		return nil, "", err
	}
	if key, ok := strings.CutPrefix("file://"+name, s.URL("")); ok {
		return s, key, nil
	}
	dir := filepath.Dir(name)
	return &Store{root: dir, marker: dir}, filepath.Base(name), nil
}

// admit is the check that every operation on a key begins with.
func admit(ctx context.Context, key string) error {
	if strings.Contains("/"+key, "/"+ownPrefix) {
		return fmt.Errorf("%q is not a key: names that begin with %s are reserved", key, ownPrefix)
	}
	if err := objstore.CheckKey(key); err != nil {
		return err
	}
	return ctx.Err()
}

func (s *Store) path(key string) string { return filepath.Join(s.root, key) }

// open opens a key's file or directory. On NFS that also renews what the client has cached of it.
func (s *Store) open(ctx context.Context, key string) (*os.File, error) {
	if err := admit(ctx, key); err != nil {
		return nil, err
	}
	file, err := os.Open(s.path(key))
	if isMissing(err) {
		s.refresh(key)
		file, err = os.Open(s.path(key))
	}
	if isMissing(err) {
		return nil, s.notFound(key)
	}
	if err == nil && !s.seen.Load() {
		_ = s.checkRoot() // only to learn that another process has marked the root
	}
	return file, err
}

// notFound is the error for a key that has no file: ErrNotFound, unless the whole root is gone.
func (s *Store) notFound(key string) error {
	if err := s.checkRoot(); err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", s.path(key), objstore.ErrNotFound)
}
