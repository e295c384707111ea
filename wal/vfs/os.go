package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// OS is the real file system.
var OS FS = osFS{}

type osFS struct{}

func (osFS) Open(path string, mode Mode) (File, error) {
	flags := os.O_RDWR
	if mode&Create != 0 {
		flags |= os.O_CREATE
	}
	if mode&WriteThrough != 0 {
		flags |= unix.O_DSYNC
	}
	// Not os.OpenFile, which spends five more system calls on the runtime's poller.
	fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0o600)
	for errors.Is(err, unix.EINTR) {
		fd, err = unix.Open(path, flags|unix.O_CLOEXEC, 0o600)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	file := &osFile{File: os.NewFile(uintptr(fd), path), fd: fd}
	if mode&WriteThrough != 0 {
		file.bypassCache()
	}
	return file, nil
}

func (o osFS) MkdirAll(path string) error {
	path = filepath.Clean(path)
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil
	}
	parent := filepath.Dir(path)
	if parent != path {
		if err := o.MkdirAll(parent); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return o.SyncDir(parent)
}

func (osFS) List(dir string) ([]string, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	names, err := file.Readdirnames(0)
	return names, errors.Join(err, file.Close())
}

func (osFS) Remove(path string) error { return os.Remove(path) }

func (osFS) Rename(oldPath, newPath string) error { return os.Rename(oldPath, newPath) }

func (osFS) SyncDir(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (osFS) Lock(dir string) (io.Closer, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = ErrLocked
		}
		return nil, errors.Join(&fs.PathError{Op: "lock", Path: dir, Err: err}, file.Close())
	}
	return dirLock{file}, nil
}

type dirLock struct{ dir *os.File }

// Close unlocks first, since a child between fork and exec shares the descriptor.
func (l dirLock) Close() error {
	return errors.Join(unix.Flock(int(l.dir.Fd()), unix.LOCK_UN), l.dir.Close())
}

// AlignedBuffer returns size zero bytes that start on a BlockBytes boundary.
func AlignedBuffer(size int) []byte {
	buffer := make([]byte, size+BlockBytes)
	skip := int(-uintptr(unsafe.Pointer(&buffer[0])) % BlockBytes)
	return buffer[skip : skip+size : skip+size]
}

// MappedFileBudget returns how many files the process can keep open and mapped
// while leaving descriptors for its sockets and mappings for its runtime.
func MappedFileBudget() int {
	descriptors, mappings := uint64(1024), uint64(65530) // Linux's defaults
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil {
		descriptors = limit.Cur
	}
	if text, err := os.ReadFile("/proc/sys/vm/max_map_count"); err == nil {
		if count, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
			mappings = count
		}
	}
	const addressSpaceBudget = 32768 // mappings of 2 GiB in half of a 47-bit address space
	return int(min(descriptors/5*3, mappings/2, addressSpaceBudget))
}
