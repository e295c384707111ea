// Package vfs is the write-ahead log's only door to the file system, so that a
// test can put a file system that loses power behind it.
//
// Only the wal packages do I/O through it. It holds no policy and never makes
// anything durable that its caller did not ask for.
//
// # What survives
//
// Every change is visible at once, through every descriptor and mapping, and
// survives the death of the process. Power loss keeps only what a method below
// calls durable. Of everything else any part may survive, in any order:
//
//   - file bytes sector by sector (512 bytes), written or stored through a
//     mapping alike; a lost sector reads as it did before, or as zeros if new;
//   - a file's size, which may be any that it has had since it was last synced;
//   - each creation, removal and renaming. A renaming is atomic, and says
//     nothing about the file's bytes.
//
// Errors wrap the system's errno, so errors.Is finds fs.ErrNotExist,
// syscall.ENOSPC and syscall.EIO.
package vfs

import (
	"errors"
	"io"
)

// BlockBytes is the alignment of memory, offset and length that a file opened
// with WriteThrough demands.
const BlockBytes = 4096

// ErrLocked means that someone else holds a directory's lock.
var ErrLocked = errors.New("directory is locked by another broker")

// Mode says how to open a file. Its flags combine.
type Mode uint8

const (
	// Existing opens a file that is already there, to read and write.
	Existing Mode = 0
	// Create makes the file if it is missing, and keeps its bytes if it is not.
	Create Mode = 1
	// WriteThrough makes each write, and the size that covers it, durable when
	// it completes. Writes must be aligned to BlockBytes. The file is not read.
	WriteThrough Mode = 2
)

// FS is a file system. It is safe for concurrent use.
type FS interface {
	// Open opens a file. A new file's name is durable only after SyncDir.
	Open(path string, mode Mode) (File, error)
	// MkdirAll makes a directory and its missing parents, durably.
	MkdirAll(path string) error
	// List returns the names in a directory, in any order.
	List(dir string) ([]string, error)
	// Remove unlinks a file. Its open descriptors and mappings keep working.
	Remove(path string) error
	// Rename moves a file within its directory, replacing any file at newPath.
	Rename(oldPath, newPath string) error
	// SyncDir makes durable every creation, removal and renaming in dir that
	// finished before the call. It says nothing about the files' bytes.
	SyncDir(dir string) error
	// Lock takes dir's exclusive lock until Close or the death of the process,
	// or fails with ErrLocked. It writes nothing.
	Lock(dir string) (io.Closer, error)
	// NewQueue returns a Queue that adds to the eventfd wakeFD whenever a write
	// completes. After an error the caller must make do with File.WriteAt.
	NewQueue(wakeFD int) (Queue, error)
}

// File is an open file. It is safe for concurrent use, up to Close.
type File interface {
	io.ReaderAt
	io.WriterAt
	// WriteToCache is WriteAt for a shard, within a range that is allocated. It keeps
	// the thread from Go's scheduler, as a store to a mapping would.
	WriteToCache(data []byte, offset int64) error
	// Close makes nothing durable. The file's mappings outlive it.
	io.Closer
	// Size returns the file's length in bytes.
	Size() (int64, error)
	// Allocate reserves disk blocks for a range, and lengthens the file with
	// zeros to cover it. Writing there will not run out of space. The range
	// must not start beyond the end of the file.
	Allocate(offset, length int64) error
	// Truncate shortens the file.
	Truncate(size int64) error
	// Sync makes durable the file's size and every byte written before the
	// call, through any descriptor or mapping, but not the file's name. After a
	// failure those bytes may be lost even if a later Sync succeeds.
	Sync() error
	// SyncRange is Sync for the file's size and one range of its bytes.
	SyncRange(offset, length int64) error
	// Map maps the first length bytes, shared and writable. length may exceed
	// the file's size, but touching a page beyond the size is a fault.
	Map(length int64) (Mapping, error)
	// FD returns the descriptor, for sendfile.
	FD() int
}

// Mapping is a file's pages in memory. It is safe for concurrent use, up to Close.
type Mapping interface {
	// Bytes returns the whole mapping. A store into it is a write to the file.
	Bytes() []byte
	// Resident reports whether reading a range would not wait for the disk.
	Resident(offset, length int64) bool
	// Evict drops the file's synced pages from memory, to make reads cold.
	// The file must still be open.
	Evict() error
	// Close unmaps. That can take many milliseconds, so no shard calls it.
	Close() error
}

// Queue writes to WriteThrough files without waiting, one write at a time.
// It belongs to one goroutine.
type Queue interface {
	// Submit starts a write. The caller leaves data alone until Poll reports
	// the write done. After an error nothing was started, and the caller must
	// use File.WriteAt instead.
	Submit(file File, data []byte, offset int64) error
	// Poll reports whether the submitted write is done, and if so how it went.
	// One that is done without error is durable.
	Poll() (done bool, err error)
	// Close frees the queue, which must have no write in flight.
	Close() error
}
