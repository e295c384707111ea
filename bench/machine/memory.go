package machine

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// AnonymousBytes is a process's resident memory that no file backs.
func AnonymousBytes(pid int) (int64, error) {
	return readKiB(fmt.Sprintf("/proc/%d/status", pid), "RssAnon")
}

// WarmMemory touches that much memory, or half of what is free if that is
// less, and releases it for the page cache to take next. A virtual machine
// hands idle pages back to its host, and their first use then costs several
// times more, which would be charged to whichever broker ran first.
func WarmMemory(bytes int64) error {
	free, err := readKiB("/proc/meminfo", "MemFree")
	if err != nil {
		return err
	}
	memory, err := unix.Mmap(-1, 0, int(min(bytes, free/2)), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return fmt.Errorf("warm memory: %w", err)
	}
	// Huge pages only make this quicker, so a kernel without them is no failure.
	if err = unix.Madvise(memory, unix.MADV_HUGEPAGE); errors.Is(err, unix.EINVAL) {
		err = nil
	}
	for at := 0; at < len(memory); at += os.Getpagesize() {
		memory[at] = 1
	}
	return errors.Join(err, unix.Munmap(memory))
}
