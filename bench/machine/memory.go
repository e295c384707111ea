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

const (
	hugePageBytes = 2 << 20
	// A Reserve stays ahead of the bytes written by a lead that grows with them, so
	// that a slow run does not leave freed memory lying long enough to go cold.
	minReserveLead = 32 << 20
	reserveLead    = 256 << 20
)

// Reserve keeps warm memory for the page cache.
//
// A virtual machine may hand free pages back to its host within a second, and
// their next use then costs ten times more, which hides the difference between
// two brokers. Touching memory before a run is therefore not enough. A Reserve
// holds on to it, and frees it just ahead of the writes that need it.
type Reserve struct {
	memory []byte
	freed  int // a prefix of memory
}

// NewReserve maps enough for runs that write this much, or half of the free
// memory if that is less. It is empty until Fill.
func NewReserve(bytes int64) (*Reserve, error) {
	free, err := readKiB("/proc/meminfo", "MemAvailable")
	if err != nil {
		return nil, err
	}
	size := int(min(bytes+reserveLead, free/2))
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, fmt.Errorf("reserve memory: %w", err)
	}
	r := &Reserve{memory: memory, freed: size}
	// Huge pages only make it quicker, so a kernel without them is no failure.
	if err := unix.Madvise(memory, unix.MADV_HUGEPAGE); err != nil && !errors.Is(err, unix.EINVAL) {
		return nil, errors.Join(fmt.Errorf("reserve memory: %w", err), r.Close())
	}
	return r, nil
}

// Fill takes back what has been freed, ready for a run.
func (r *Reserve) Fill() error {
	for at := 0; at < r.freed; at += os.Getpagesize() {
		r.memory[at] = 1
	}
	r.freed = 0
	return r.Supply(0)
}

// Supply frees memory for a run that has written this much since Fill. It makes
// a system call only once per huge page.
func (r *Reserve) Supply(writtenBytes int64) error {
	lead := min(minReserveLead+writtenBytes/2, reserveLead)
	end := min(int(writtenBytes+lead)/hugePageBytes*hugePageBytes, len(r.memory))
	if end <= r.freed {
		return nil
	}
	start := r.freed
	r.freed = end
	return os.NewSyscallError("madvise", unix.Madvise(r.memory[start:end], unix.MADV_DONTNEED))
}

// Close frees all of it.
func (r *Reserve) Close() error { return unix.Munmap(r.memory) }
