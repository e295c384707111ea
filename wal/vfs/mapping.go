package vfs

import (
	"errors"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// unmapStepBytes bounds how long a closing mapping keeps the address space locked.
const unmapStepBytes = 16 << 20

type osMapping struct {
	file  *osFile
	pages []byte
}

func (m *osMapping) Bytes() []byte { return m.pages }

func (m *osMapping) Resident(offset, length int64) bool {
	var present [512]byte
	for start, end := pagesOf(offset, length); start < end; {
		count := min((end-start)/pageBytes, int64(len(present)))
		_, _, errno := unix.RawSyscall(unix.SYS_MINCORE,
			uintptr(unsafe.Pointer(&m.pages[start])), uintptr(count*pageBytes), uintptr(unsafe.Pointer(&present)))
		if errno != 0 {
			return true // where mincore is forbidden, a slow read beats one that never succeeds
		}
		if slices.ContainsFunc(present[:count], func(flags byte) bool { return flags&1 == 0 }) {
			return false
		}
		start += count * pageBytes
	}
	return true
}

func (m *osMapping) Evict() error {
	return errors.Join(m.dropPageTables(), unix.Fadvise(m.file.fd, 0, 0, unix.FADV_DONTNEED))
}

// Close empties the page tables piece by piece first, because munmap would do it
// in one go while every mmap, mincore and madvise in the process waited.
func (m *osMapping) Close() error {
	return errors.Join(m.dropPageTables(), unix.MunmapPtr(unsafe.Pointer(&m.pages[0]), uintptr(len(m.pages))))
}

func (m *osMapping) dropPageTables() error {
	for piece := range slices.Chunk(m.pages, unmapStepBytes) {
		if err := unix.Madvise(piece, unix.MADV_DONTNEED); err != nil {
			return err
		}
	}
	return nil
}
