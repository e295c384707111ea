package crashfs

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/wal/vfs"
)

type file struct {
	fs           *FS
	path         string
	node         *inode
	backing      vfs.File
	writeThrough bool
}

func (f *file) FD() int              { return f.backing.FD() }
func (f *file) Size() (int64, error) { return f.backing.Size() }
func (f *file) Close() error         { return f.backing.Close() }

func (f *file) pathError(op string, err error) error {
	return &fs.PathError{Op: op, Path: f.path, Err: err}
}

func (f *file) ReadAt(data []byte, offset int64) (int, error) {
	if f.writeThrough {
		return 0, f.pathError("read", unix.EINVAL)
	}
	if err := f.fs.admit(Reads, "read", f.path); err != nil {
		return 0, err
	}
	f.fs.mu.Lock()
	f.node.setCold(offset, offset+int64(len(data)), false)
	f.fs.mu.Unlock()
	return f.backing.ReadAt(data, offset)
}

func (f *file) WriteAt(data []byte, offset int64) (int, error) {
	if err := f.fs.admit(Writes, "write", f.path); err != nil {
		return f.writePart(data, offset, err)
	}
	written, at, err := f.write(data, offset)
	if err == nil && f.writeThrough {
		err = f.finishSync(DurableWrite, offset, offset+int64(written), at)
	}
	return written, err
}

func (f *file) WriteToCache(data []byte, offset int64) error {
	_, err := f.WriteAt(data, offset)
	return err
}

// write writes as much as there is room for, and makes nothing durable.
func (f *file) write(data []byte, offset int64) (written int, at tick, err error) {
	address := int64(uintptr(unsafe.Pointer(unsafe.SliceData(data))))
	if f.writeThrough && (address|offset|int64(len(data)))%vfs.BlockBytes != 0 {
		return 0, 0, f.pathError("write", unix.EINVAL)
	}
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	var full error
	if size, end := f.node.size.current(), offset+int64(len(data)); f.fs.checkRoom(end-size) != nil {
		limit := max(size, (size+f.fs.freeBytes())&^(pageBytes-1))
		data, full = data[:max(0, limit-offset)], f.pathError("write", unix.ENOSPC)
	}
	end := offset + int64(len(data))
	if !isZero(data) || f.punch(offset, end) != nil {
		if _, err := f.backing.WriteAt(data, offset); err != nil {
			return 0, 0, err
		}
	}
	at = f.fs.tick()
	f.node.setDropped(offset, end, false) // even the same bytes dirty a page again
	return len(data), at, errors.Join(full, f.node.observe(f.backing, offset, end, at))
}

func isZero(data []byte) bool {
	for piece := range slices.Chunk(data, pageBytes) {
		if !bytes.Equal(piece, zeros[:len(piece)]) {
			return false
		}
	}
	return true
}

// punch zeroes a range by making it a hole, which nothing has to read or copy.
func (f *file) punch(start, end int64) error {
	if err := unix.Fallocate(f.FD(), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, start, end-start); err != nil {
		return err
	}
	return f.backing.Truncate(max(end, f.node.size.current()))
}

func (f *file) Allocate(offset, length int64) error {
	return f.fs.change("fallocate", f.path, func() error {
		size := f.node.size.current()
		if offset > size || length <= 0 {
			return f.pathError("fallocate", unix.EINVAL)
		}
		if err := f.fs.checkRoom(offset + length - size); err != nil {
			return f.pathError("fallocate", err)
		}
		return f.resize(max(size, offset+length))
	})
}

func (f *file) Truncate(size int64) error {
	return f.fs.change("truncate", f.path, func() error {
		if size > f.node.size.current() {
			return f.pathError("truncate", unix.EINVAL)
		}
		if err := f.node.observeStores(size, math.MaxInt64, f.fs.tick()); err != nil {
			return err
		}
		return f.resize(size)
	})
}

func (f *file) resize(size int64) error {
	if err := f.backing.Truncate(size); err != nil {
		return err
	}
	return f.node.observe(f.backing, size, math.MaxInt64, f.fs.tick())
}

func (f *file) Sync() error { return f.SyncRange(0, math.MaxInt64) }

func (f *file) SyncRange(offset, length int64) error {
	if _, err := f.backing.Size(); err != nil {
		return err // closed
	}
	f.fs.mu.Lock()
	began := f.fs.tick()
	err := f.node.observeStores(offset, offset+length, began)
	f.fs.mu.Unlock()
	if err != nil {
		return err
	}
	return f.finishSync(FileSync, offset, offset+length, began)
}

// finishSync makes a range durable as it was when the sync began, and no later.
func (f *file) finishSync(kind SyncKind, start, end int64, began tick) error {
	err := f.fs.syncPoint(kind, f.path, func() { f.node.settle(start, end, began) })
	if err != nil {
		f.fs.mu.Lock()
		defer f.fs.mu.Unlock()
		f.node.setDropped(start, end, true)
	}
	return err
}
