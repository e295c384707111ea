package shard

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

func pin(core int) error {
	if core == Unpinned {
		return nil
	}
	var set unix.CPUSet
	set.Set(core)
	if err := unix.SchedSetaffinity(0, &set); err != nil {
		return fmt.Errorf("pin to CPU %d: %w", core, err)
	}
	return nil
}

// shortenSlice has the kernel run this thread soon after it wakes, ahead of others on its core, with no
// greater share of the core. It is a hint, which Linux ignores before 6.12.
func shortenSlice() {
	const slice = 100 * time.Microsecond
	if attr, err := unix.SchedGetAttr(0, 0); err == nil {
		attr.Runtime = uint64(slice)
		_ = unix.SchedSetAttr(0, attr, 0)
	}
}

// growDescriptorTable does once, with any open descriptor, what would otherwise hold a shard for about 10 ms each
// time that the kernel doubles the table. It is a hint.
func growDescriptorTable(openFD int) {
	const descriptors = 1 << 16
	var allowed unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &allowed) != nil {
		return
	}
	if highest, err := unix.FcntlInt(uintptr(openFD), unix.F_DUPFD_CLOEXEC, int(min(allowed.Cur, descriptors))-1); err == nil {
		_ = unix.Close(highest)
	}
}
