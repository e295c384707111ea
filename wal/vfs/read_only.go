package vfs

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// ReadOnly is the real file system for a tool that must change nothing. It needs no right to write, so it also reads a
// drive that the kernel has remounted after errors.
var ReadOnly FS = readOnlyFS{}

type readOnlyFS struct{ osFS }

func (readOnlyFS) Open(path string, mode Mode) (File, error) {
	if mode != Existing {
		return nil, refused("open", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return &osFile{File: file, fd: int(file.Fd())}, nil
}

func (readOnlyFS) MkdirAll(path string) error     { return refused("mkdir", path) }
func (readOnlyFS) Remove(path string) error       { return refused("remove", path) }
func (readOnlyFS) Rename(oldPath, _ string) error { return refused("rename", oldPath) }

func refused(op, path string) error { return &fs.PathError{Op: op, Path: path, Err: unix.EROFS} }
