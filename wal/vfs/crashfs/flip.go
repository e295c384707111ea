package crashfs

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/penstock-io/penstock/wal/vfs"
)

// Flip inverts the bits of mask in one byte of a file, as decay does. It is not a
// write: it needs no sync to last, and no power loss undoes it.
func (f *FS) Flip(path string, position int64, mask byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	node := f.directory(filepath.Dir(path)).current[filepath.Base(path)]
	if node == nil || position >= node.size.current() {
		return &fs.PathError{Op: "flip", Path: path, Err: fs.ErrNotExist}
	}
	if err := node.observeStores(position, position+1, f.tick()); err != nil {
		return err
	}
	node.extendTo(int(position / pageBytes))
	page, within := &node.pages[position/pageBytes], position%pageBytes
	page.history = slices.Clone(page.history)
	for i := range page.history {
		flipped := *page.history[i].value
		flipped[within] ^= mask
		page.history[i].value = &flipped
	}
	backing, err := vfs.OS.Open(path, vfs.Existing)
	if err != nil {
		return err
	}
	_, err = backing.WriteAt(page.current()[within:within+1], position)
	return errors.Join(err, backing.Close())
}
