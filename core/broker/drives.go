package broker

import (
	"errors"
	"fmt"
	"sync"

	"github.com/penstock-io/penstock/wal"
)

// openDrives recovers the WAL directories in parallel. A drive that is broken
// costs only its own partitions; one that is someone else's stops the start.
func (b *Broker) openDrives(clusterID string) ([]*wal.Drive, error) {
	roots := b.config.WALRoots()
	opened, failures := make([]*wal.Drive, len(roots)), make([]error, len(roots))
	var opening sync.WaitGroup
	for i, root := range roots {
		opening.Go(func() {
			if opened[i], failures[i] = wal.OpenDrive(b.fs, root, clusterID, b.logger); failures[i] != nil {
				failures[i] = fmt.Errorf("open WAL directory %s: %w", root, failures[i])
			}
		})
	}
	opening.Wait()

	var drives []*wal.Drive
	for i, drive := range opened {
		if failures[i] == nil {
			drives = append(drives, drive)
			b.onClose(drive.Close)
		}
	}
	failure := errors.Join(failures...)
	misplaced := errors.Is(failure, wal.ErrLocked) || errors.Is(failure, wal.ErrWrongCluster) || errors.Is(failure, wal.ErrNewerFormat)
	if misplaced || len(drives) == 0 {
		return nil, failure
	}
	if failure != nil {
		b.logger.Error("starting without some WAL directories; their partitions are offline", "cause", failure)
	}
	return drives, nil
}
