package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sys/unix"
)

// DiskSpace shows the file system of each of some WAL directories, as long as it answers.
func DiskSpace(drives []string) []prometheus.Collector {
	size := func(blocks func(*unix.Statfs_t) uint64) func() map[string]int64 {
		return func() map[string]int64 {
			byDrive := map[string]int64{}
			for _, path := range drives {
				if space := new(unix.Statfs_t); unix.Statfs(path, space) == nil {
					byDrive[Text(path)] = int64(blocks(space)) * space.Frsize
				}
			}
			return byDrive
		}
	}
	return []prometheus.Collector{
		GaugesBy("drive", "drive_size_bytes", "Size of the drive's file system.", size(func(s *unix.Statfs_t) uint64 { return s.Blocks })),
		GaugesBy("drive", "drive_free_bytes", "Space that the broker may still take there.", size(func(s *unix.Statfs_t) uint64 { return s.Bavail })),
	}
}
