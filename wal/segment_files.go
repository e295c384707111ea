package wal

import (
	"cmp"
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/penstock-io/penstock/wal/vfs"
)

// segmentFiles is a segment on the disk. Its methods block, are safe for
// concurrent use, and return errors that have been through Drive.check.
type segmentFiles struct {
	drive *Drive
	key   segmentKey
	stem  string
	// users counts the log, until the segment leaves it, and every view, shelf and
	// warm-up. The last to leave unlinks the files.
	users     atomic.Int32
	lingering *atomic.Int32 // the log's count; nil until the segment has left it

	// syncing is held during a sync. The kernel reports a failed write-back only
	// once, so a sync that overlapped a failing one could seem to have worked.
	syncing     sync.Mutex
	syncedBytes int64 // the data below is durable
}

func (f *segmentFiles) use(suffix string, mode vfs.Mode, do func(vfs.File) error) error {
	return f.drive.segments.use(f.stem+suffix, mode, do)
}

// useIfPresent is use, except that a missing file is no error.
func (f *segmentFiles) useIfPresent(suffix string, do func(vfs.File) error) error {
	if err := f.use(suffix, vfs.Existing, do); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// read returns what a file has between two positions: nothing, if it is missing.
func (f *segmentFiles) read(suffix string, from, to int64) (data []byte, err error) {
	err = f.useIfPresent(suffix, func(file vfs.File) error {
		data, err = readRange(file, from, to)
		return f.drive.check(err)
	})
	return data, err
}

// write writes to a file, making it if need be, and syncs it if asked to.
func (f *segmentFiles) write(suffix string, position int64, data []byte, durable bool) error {
	return f.use(suffix, vfs.Create, func(file vfs.File) error {
		if _, err := file.WriteAt(data, position); err != nil || !durable {
			return f.drive.check(err)
		}
		return f.drive.checkSync(file.Sync())
	})
}

// cut durably drops whatever a file has beyond size, and syncs the rest.
func (f *segmentFiles) cut(file vfs.File, size int64) error {
	if err := file.Truncate(size); err != nil {
		return f.drive.check(err)
	}
	return f.drive.checkSync(file.Sync())
}

// syncData makes a range of the data durable, though not the file's name. file
// is the open data file, or nil. Going no further than asked leaves the page that
// the shard is filling by then writable.
func (f *segmentFiles) syncData(file vfs.File, from, to int64) (err error) {
	for from < to && err == nil {
		from, err = f.syncPiece(file, from, to)
	}
	return err
}

func (f *segmentFiles) syncPiece(file vfs.File, from, to int64) (reached int64, err error) {
	f.syncing.Lock()
	defer f.syncing.Unlock()
	from = max(from, f.syncedBytes)
	if err := f.drive.Err(); err != nil || from >= to {
		return to, err
	}
	to = min(to, from+syncPieceBytes)
	syncRange := func(file vfs.File) error { return f.drive.checkSync(file.SyncRange(from, to-from)) }
	if file != nil {
		err = syncRange(file)
	} else {
		err = f.use(dataSuffix, vfs.Existing, syncRange)
	}
	if err == nil && from == f.syncedBytes {
		f.syncedBytes = to
	}
	return to, err
}

func (f *segmentFiles) acquire() { f.users.Add(1) }

// release reports whether the caller was the last user, and so must unlink.
func (f *segmentFiles) release() bool { return f.users.Add(-1) == 0 }

// letGo is release for a caller that must not block.
func (f *segmentFiles) letGo() {
	if f.release() {
		go f.discard()
	}
}

// unlink removes the files. What it leaves goes at the next start.
func (f *segmentFiles) unlink() (err error) {
	for _, suffix := range segmentSuffixes {
		err = cmp.Or(err, f.drive.segments.remove(f.stem+suffix))
	}
	return err
}

// discard is unlink for a caller that can do nothing about an error.
func (f *segmentFiles) discard() {
	if err := f.unlink(); err != nil {
		f.drive.logger.Warn("cannot delete an old segment", "error", err)
	} else if f.lingering != nil {
		f.lingering.Add(-1)
	}
}
