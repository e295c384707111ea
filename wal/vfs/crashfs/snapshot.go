package crashfs

import (
	"bufio"
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
)

// A Snapshot is a file system's record at one moment: what was durable, and what
// else had been written. It is immutable, and shares page contents with its
// source, so it is cheap enough to take at every sync point.
type Snapshot struct {
	now  tick
	dirs map[string]*directory
	err  error // from reading the real files
}

// Snapshot records this moment. It may be called from anywhere, OnSync included.
func (f *FS) Snapshot() *Snapshot {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := &Snapshot{now: f.tick()}
	s.dirs = cloneTree(f.dirs, func(node *inode) {
		s.err = errors.Join(s.err, node.observeStores(0, math.MaxInt64, s.now))
	})
	return s
}

// cloneTree copies the record, calling prepare on each inode before it is copied.
func cloneTree(dirs map[string]*directory, prepare func(*inode)) map[string]*directory {
	nodes := map[*inode]*inode{}
	cloneNode := func(node *inode) *inode {
		if nodes[node] == nil {
			prepare(node)
			nodes[node] = &inode{size: node.size, pages: slices.Clone(node.pages)}
		}
		return nodes[node]
	}
	clones := make(map[string]*directory, len(dirs))
	for path, dir := range dirs {
		clone := &directory{durable: entries{}}
		for name, node := range dir.durable {
			clone.durable[name] = cloneNode(node)
		}
		clone.current = maps.Clone(clone.durable)
		for _, c := range dir.unsynced {
			c.node = cloneNode(c.node)
			clone.record(c)
		}
		clones[path] = clone
	}
	return clones
}

// AfterKill fills the empty directory root with the disk that the death of the
// process leaves: everything is there, and what was unsynced is unsynced still.
func (s *Snapshot) AfterKill(root string) (*FS, error) {
	return s.restore(root, cloneTree(s.dirs, func(*inode) {}))
}

// AfterPowerLoss fills the empty directory root with one of the disks that power
// loss may leave. The seed picks which; LoseAll is the emptiest.
func (s *Snapshot) AfterPowerLoss(root string, seed uint64) (*FS, error) {
	return s.restore(root, newOutage(seed).tree(s.dirs))
}

func (s *Snapshot) restore(root string, dirs map[string]*directory) (*FS, error) {
	if s.err != nil {
		return nil, s.err
	}
	f := newFS(root)
	f.now, f.dirs = s.now, dirs
	for path := range dirs {
		if err := os.MkdirAll(filepath.Join(root, path), 0o750); err != nil {
			return nil, err
		}
	}
	for path, node := range f.files() {
		if err := node.writeTo(path); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// writeTo makes a file of the current bytes. Its untouched end is a hole.
func (n *inode) writeTo(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
	if err != nil {
		return err
	}
	writer := bufio.NewWriterSize(file, min(len(n.pages), 32)*pageBytes)
	for _, page := range n.pages {
		_, _ = writer.Write(page.current()[:]) // Flush reports the error
	}
	return errors.Join(writer.Flush(), file.Truncate(n.size.current()), file.Close())
}
