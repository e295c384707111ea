package journal

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/penstock-io/penstock/wal/vfs"
)

// file is a journal file whose every block has been written before, so that
// writing it again changes no metadata.
type file struct {
	vfs.File
	size int64
}

// Pool hands a drive's journal files to its journals: first those that earlier
// runs left, then new ones. It is safe for concurrent use.
type Pool struct {
	fs     vfs.FS
	dir    string
	record func(files int) error

	mu    sync.Mutex
	files int // files 0 to files-1 exist
	taken int
}

// NewPool returns the pool of a directory that has the given number of files,
// all retired. record must durably note a new count, for Replay.
func NewPool(fs vfs.FS, dir string, files int, record func(files int) error) *Pool {
	return &Pool{fs: fs, dir: dir, files: files, record: record}
}

// FileName returns the name of a directory's journal file.
func FileName(number int) string { return fmt.Sprintf("journal-%06d", number) }

func filePath(dir string, number int) string { return filepath.Join(dir, FileName(number)) }

// take blocks. size applies only if the file has to be made.
func (p *Pool) take(size int64) (*file, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	opened, err := p.fs.Open(filePath(p.dir, p.taken), vfs.Create|vfs.WriteThrough)
	if err != nil {
		return nil, err
	}
	f := &file{File: opened}
	f.size, err = f.Size()
	if err == nil && (p.taken == p.files || f.size < minFileBytes) {
		err = p.prepare(f, size)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	f.size -= f.size % vfs.BlockBytes
	p.taken++
	return f, nil
}

func (p *Pool) prepare(f *file, size int64) error {
	if err := f.Truncate(0); err != nil {
		return err
	}
	zeros := vfs.AlignedBuffer(minFileBytes)
	for f.size = 0; f.size < size; f.size += minFileBytes {
		if _, err := f.WriteAt(zeros, f.size); err != nil {
			return errors.Join(err, f.Truncate(0)) // a full disk needs the space back
		}
	}
	if err := p.fs.SyncDir(p.dir); err != nil {
		return err
	}
	files := max(p.files, p.taken+1)
	if err := p.record(files); err != nil {
		return err
	}
	p.files = files
	return nil
}
