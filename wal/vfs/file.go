package vfs

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

var pageBytes = int64(os.Getpagesize())

type osFile struct {
	*os.File
	fd      int
	direct  bool       // O_DIRECT is on
	filling sync.Mutex // held while zeros stand in for fallocate
}

// bypassCache turns O_DIRECT on where the file system has it.
func (f *osFile) bypassCache() {
	_, err := unix.FcntlInt(uintptr(f.fd), unix.F_SETFL, unix.O_DIRECT)
	f.direct = err == nil
	// A direct write must first drop any cached page under it. Spare it that.
	_ = unix.Fadvise(f.fd, 0, 0, unix.FADV_DONTNEED)
}

func (f *osFile) FD() int { return f.fd }

func (f *osFile) Size() (int64, error) {
	var stat unix.Stat_t
	err := f.call("stat", func() error { return unix.Fstat(f.fd, &stat) })
	return stat.Size, err
}

// WriteToCache makes raw calls. Whenever the runtime's monitor finds a shard inside
// an ordinary one it starts polling every 20 µs, which costs more than the writes.
func (f *osFile) WriteToCache(data []byte, offset int64) error {
	return f.call("write", func() error {
		for len(data) > 0 {
			n, _, errno := unix.RawSyscall6(unix.SYS_PWRITE64, uintptr(f.fd),
				uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), uintptr(offset), 0, 0)
			if errno != 0 {
				return errno
			}
			data, offset = data[n:], offset+int64(n)
		}
		return nil
	})
}

func (f *osFile) Allocate(offset, length int64) error {
	err := f.call("fallocate", func() error { return unix.Fallocate(f.fd, 0, offset, length) })
	if errors.Is(err, errors.ErrUnsupported) {
		return f.fillTo(offset + length)
	}
	return err
}

func (f *osFile) fillTo(end int64) error {
	f.filling.Lock()
	defer f.filling.Unlock()
	size, err := f.Size()
	zeros := make([]byte, 64<<10)
	for ; err == nil && size < end; size += int64(len(zeros)) {
		_, err = f.WriteAt(zeros[:min(int64(len(zeros)), end-size)], size)
	}
	return err
}

func (f *osFile) Sync() error {
	return f.call("fdatasync", func() error { return unix.Fdatasync(f.fd) })
}

// SyncRange uses msync on a mapping that is never touched: that is Linux's only
// ranged fdatasync. sync_file_range flushes neither metadata nor the disk's cache.
func (f *osFile) SyncRange(offset, length int64) error {
	start, end := pagesOf(offset, length)
	address, err := unix.MmapPtr(f.fd, start, nil, uintptr(end-start), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return f.Sync()
	}
	pages := unsafe.Slice((*byte)(address), end-start)
	err = f.call("msync", func() error { return unix.Msync(pages, unix.MS_SYNC) })
	return errors.Join(err, unix.MunmapPtr(address, uintptr(end-start)))
}

func (f *osFile) Map(length int64) (Mapping, error) {
	_, length = pagesOf(0, length)
	address, err := unix.MmapPtr(f.fd, 0, nil, uintptr(length), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, &fs.PathError{Op: "mmap", Path: f.Name(), Err: err}
	}
	return &osMapping{file: f, pages: unsafe.Slice((*byte)(address), length)}, nil
}

// call runs a system call until no signal interrupts it, and names its error.
func (f *osFile) call(op string, syscall func() error) error {
	for {
		switch err := syscall(); {
		case err == nil:
			return nil
		case !errors.Is(err, unix.EINTR):
			return &fs.PathError{Op: op, Path: f.Name(), Err: err}
		}
	}
}

// pagesOf widens a range to whole pages.
func pagesOf(offset, length int64) (start, end int64) {
	return offset &^ (pageBytes - 1), (offset + length + pageBytes - 1) &^ (pageBytes - 1)
}
