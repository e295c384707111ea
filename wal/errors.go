package wal

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/wal/journal"
	"github.com/penstock-io/penstock/wal/vfs"
)

// storageError is an error whose cause has been dealt with. A client sees it as
// KAFKA_STORAGE_ERROR.
type storageError string

func (e storageError) Error() string { return string(e) }
func (storageError) Unwrap() error   { return kerr.KafkaStorageError }

var (
	// ErrNoSpace means that disk space, descriptors or mappings ran out.
	// Nothing is lost, and the call may be repeated.
	ErrNoSpace error = storageError("out of space")
	// ErrCorrupt means that data which was durable is damaged or missing.
	ErrCorrupt error = storageError("stored data is damaged or missing")
	// ErrWrongCluster means that the directory belongs to another cluster.
	ErrWrongCluster error = storageError("directory belongs to another cluster")
	// ErrNewerFormat means that a later version of the broker wrote a file.
	ErrNewerFormat error = storageError("file has a newer format than this version reads")
	// ErrPruned means that an offset exists, but only in another tier.
	ErrPruned error = storageError("offset is not on the local disk")
	// ErrBusy means that other work is in the way. The call may be repeated.
	ErrBusy error = storageError("log is busy")
	// ErrLocked means that another broker is using the directory.
	ErrLocked = vfs.ErrLocked
	// ErrCold means that a read would wait for the disk. Log.Warm cures it.
	ErrCold = errors.New("range is not in memory")

	errDriveFailed error = storageError("drive failed")
	errFault       error = storageError("fault on a mapped page")
	errClosed      error = storageError("log is closed")
)

// check sorts an error from the file system. A shortage passes, damage concerns
// one log, and anything else is the end of the drive.
func (d *Drive) check(err error) error {
	if err == nil {
		return nil
	}
	if _, sorted := errors.AsType[storageError](err); sorted {
		return err
	}
	switch {
	case outOfDescriptors(err), errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.ENOMEM):
		return fmt.Errorf("%w: %w", ErrNoSpace, err)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, journal.ErrCorrupt):
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	case errors.Is(err, journal.ErrNewerFormat):
		return fmt.Errorf("%w: %w", ErrNewerFormat, err)
	}
	return d.fail(err)
}

// checkSync is check for a sync. The kernel forgets the pages that it could not
// write, so even a sync that failed for lack of space must not be repeated.
func (d *Drive) checkSync(err error) error {
	if err == nil || outOfDescriptors(err) {
		return d.check(err)
	}
	return d.fail(err)
}

func outOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
