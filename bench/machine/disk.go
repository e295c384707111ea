package machine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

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
