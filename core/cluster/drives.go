package cluster

import (
	"cmp"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/wal"
)

// DriveReport describes one WAL directory.
type DriveReport struct {
	Path                    string
	Err                     error // if it has failed
	TotalBytes, UsableBytes int64
	Logs                    map[wal.ID]bool
}

// Drives describes the WAL directories that were opened.
func (c *Controller) Drives() []DriveReport {
	logs := c.placement.logs()
	reports := make([]DriveReport, len(c.placement.drives))
	for i, d := range c.placement.drives {
		r := DriveReport{Logs: map[wal.ID]bool{}}
		var space unix.Statfs_t
		if r.Path, r.Err = filepath.Abs(d.Path()); r.Err == nil {
			r.Err = cmp.Or(d.Err(), unix.Statfs(r.Path, &space))
		}
		r.TotalBytes, r.UsableBytes = int64(space.Blocks)*space.Frsize, int64(space.Bavail)*space.Frsize
		for id, path := range logs {
			if path == d.Path() {
				r.Logs[id] = true
			}
		}
		reports[i] = r
	}
	return reports
}
