package fs

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	bufferBytes = 256 << 10
	// A file has at most two windows of dirty pages. Gigabytes of them, flushed at once by the last sync,
	// would hold up the log's own syncs on the same disk.
	windowBytes = 8 << 20
)

// Create implements objstore.Store.
func (s *Store) Create(ctx context.Context, key string, write func(io.Writer) error) error {
	if err := admit(ctx, key); err != nil {
		return err
	}
	if err := s.prepare(); err != nil {
		return err
	}
	temp := s.tempPath()
	file, err := createFile(temp, os.O_EXCL)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temp) }() // a sweep gets what stays
	if err := errors.Join(fill(ctx, file, write), file.Close(), ctx.Err()); err != nil {
		return err
	}
	// A link never replaces a file. NFS has no rename that does not.
	return s.publish(temp, key, os.Link)
}

func fill(ctx context.Context, file *os.File, write func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(&pacedFile{ctx: ctx, file: file}, bufferBytes)
	if err := write(buffered); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	return file.Sync()
}

// pacedFile sends a file to its disk while it is being written.
type pacedFile struct {
	ctx          context.Context
	file         *os.File
	writtenBytes int64
	startedBytes int64 // of those, the ones whose write-out has begun
}

func (f *pacedFile) Write(p []byte) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := f.file.Write(p)
	f.writtenBytes += int64(n)
	if err != nil || f.writtenBytes-f.startedBytes < windowBytes {
		return n, err
	}
	f.startedBytes = f.writtenBytes
	// This waits for the previous window and starts the new one. An I/O error that it reports, Sync would not report again.
	err = unix.SyncFileRange(int(f.file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WAIT_BEFORE|unix.SYNC_FILE_RANGE_WRITE)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return n, &os.PathError{Op: "sync", Path: f.file.Name(), Err: err}
	}
	return n, nil
}
