package machine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// Sync writes out every dirty page of the file system that holds dir.
func Sync(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(os.NewSyscallError("syncfs", unix.Syncfs(int(file.Fd()))), file.Close())
}

// DiskBytesWritten counts the bytes that anyone has written to the device that
// holds dir. It stays zero where no single block device does.
func DiskBytesWritten(dir string) (int64, error) {
	const sectorsWrittenColumn, sectorBytes = 6, 512
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil {
		return 0, fmt.Errorf("stat %s: %w", dir, err)
	}
	path := fmt.Sprintf("/sys/dev/block/%d:%d/stat", unix.Major(stat.Dev), unix.Minor(stat.Dev))
	sectors, err := readColumn(path, sectorsWrittenColumn)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	return sectors * sectorBytes, err
}

// DiskBytesRead counts the bytes that a process has had read from a device, ahead of need or not.
func DiskBytesRead(pid int) (int64, error) {
	value, err := readField(fmt.Sprintf("/proc/%d/io", pid), "read_bytes")
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(value, 10, 64)
}

// Evict drops the files below dir from the page cache, and no others. Pages that a process has mapped stay.
func Evict(dir string) error {
	if err := Sync(dir); err != nil { // and so would dirty ones
		return err
	}
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			err = evictFile(path)
		}
		if errors.Is(err, fs.ErrNotExist) { // deleted under the walk
			return nil
		}
		return err
	})
}

func evictFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(os.NewSyscallError("fadvise", unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)), file.Close())
}
