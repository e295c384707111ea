package broker

import (
	"errors"
	"fmt"
	"sync"

	"github.com/penstock-io/penstock/wal"
)

// openDrives recovers the WAL directories in parallel. A drive that is broken
// costs only its own partitions; one that is someone else's stops the start.
func (p *parts) openDrives() error {
	roots, clusterID := p.config.WALRoots(), p.clusterID()
	opened, failures := make([]*wal.Drive, len(roots)), make([]error, len(roots))
	var opening sync.WaitGroup
	for i, root := range roots {
		opening.Go(func() {
			if opened[i], failures[i] = wal.OpenDrive(p.fs, root, clusterID, p.logger); failures[i] != nil {
				failures[i] = fmt.Errorf("open WAL directory %s: %w", root, failures[i])
			}
		})
	}
	opening.Wait()

	for i, drive := range opened {
		if failures[i] == nil {
			p.drives = append(p.drives, drive)
			p.onClose(drive.Close)
		}
	}
	failure := errors.Join(failures...)
	misplaced := errors.Is(failure, wal.ErrLocked) || errors.Is(failure, wal.ErrWrongCluster) || errors.Is(failure, wal.ErrNewerFormat)
	if misplaced || len(p.drives) == 0 {
		return failure
	}
	if failure != nil {
		p.logger.Error("starting without some WAL directories; their partitions are offline", "cause", failure)
	}
	p.showDrives(roots, opened)
	for _, drive := range p.drives {
		if p.config.Cluster.Enabled() {
			if err := stampNode(drive.Path(), p.config.NodeID); err != nil {
				return err
			}
		}
	}
	return nil
}
