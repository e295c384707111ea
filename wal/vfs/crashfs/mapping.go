package crashfs

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/penstock-io/penstock/wal/vfs"
)

type mapping struct {
	vfs.Mapping
	file *file // a descriptor of its own, since a mapping outlives its File
}

func (f *file) Map(length int64) (vfs.Mapping, error) {
	pages, err := f.backing.Map(length)
	if err != nil {
		return nil, err
	}
	backing, err := vfs.OS.Open(fmt.Sprintf("/proc/self/fd/%d", f.FD()), vfs.Existing)
	if err != nil {
		return nil, errors.Join(err, pages.Close())
	}
	m := &mapping{Mapping: pages, file: &file{fs: f.fs, path: f.path, node: f.node, backing: backing}}
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	f.node.mappings = append(f.node.mappings, m)
	return m, nil
}

// Resident ignores the real page cache, so that a test alone decides what is cold.
func (m *mapping) Resident(offset, length int64) bool {
	m.file.fs.mu.Lock()
	defer m.file.fs.mu.Unlock()
	return !slices.ContainsFunc(m.file.node.span(offset, offset+length), func(p page) bool { return p.cold })
}

func (m *mapping) Evict() error {
	m.file.fs.mu.Lock()
	defer m.file.fs.mu.Unlock()
	return m.file.fs.evict(m.file.node)
}

func (m *mapping) Close() error {
	f := m.file
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	err := f.node.observeStores(0, math.MaxInt64, f.fs.tick())
	f.node.mappings = slices.DeleteFunc(f.node.mappings, func(other *mapping) bool { return other == m })
	return errors.Join(err, m.Mapping.Close(), f.Close())
}
