package broker

import (
	"fmt"
	"math"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/wal/vfs"
)

// connectionBudget is most of the descriptors that open segments leave. The rest
// are for journals, syncs and the admin listener.
func connectionBudget() (int, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 0, fmt.Errorf("read the open-file limit: %w", err)
	}
	return (int(min(limit.Cur, math.MaxInt32)) - vfs.MappedFileBudget()) * 4 / 5, nil
}
