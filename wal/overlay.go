package wal

import (
	"errors"
	"io"
	"io/fs"
	"sort"
	"unique"

	"github.com/penstock-io/penstock/wal/journal"
	"github.com/penstock-io/penstock/wal/vfs"
)

// overlay shows the segments as they would be after a replay of the journals, and writes nothing. It holds where each
// entry lies, not its bytes.
type overlay struct {
	vfs.FS
	patches map[string][]patch // by path, in order of position
}

// patch is a range of a segment's file that a journal has.
type patch struct {
	journal              unique.Handle[string]
	at, position, length uint32
}

func (p patch) end() int64 { return int64(p.position) + int64(p.length) }

func (o *overlay) add(path string, position int64, length int, at journal.Place) {
	if length > 0 {
		o.patches[path] = append(o.patches[path], patch{unique.Make(at.Path), uint32(at.Position), uint32(position), uint32(length)})
	}
}

func (o *overlay) Open(path string, mode vfs.Mode) (vfs.File, error) {
	file, err := o.FS.Open(path, mode)
	patches := o.patches[path]
	if len(patches) == 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	return &patchedFile{File: file, fs: o.FS, patches: patches, journals: map[unique.Handle[string]]vfs.File{}}, nil
}

// patchedFile is only for reading, by one goroutine.
type patchedFile struct {
	vfs.File // nil if the crash took its name
	fs       vfs.FS
	patches  []patch
	journals map[unique.Handle[string]]vfs.File
}

func (f *patchedFile) Size() (size int64, err error) {
	if f.File != nil {
		size, err = f.File.Size()
	}
	return max(size, f.patches[len(f.patches)-1].end()), err
}

func (f *patchedFile) ReadAt(data []byte, from int64) (int, error) {
	size, err := f.Size()
	if err != nil {
		return 0, err
	}
	to := max(min(from+int64(len(data)), size), from)
	if clear(data); f.File != nil {
		if _, err := f.File.ReadAt(data, from); err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
	}
	first := sort.Search(len(f.patches), func(i int) bool { return f.patches[i].end() > from })
	for _, p := range f.patches[first:] {
		start, end := max(int64(p.position), from), min(p.end(), to)
		if start >= to {
			break
		}
		if err := f.readPatch(p, data[start-from:max(start, end)-from], start); err != nil {
			return 0, err
		}
	}
	if count := int(to - from); count < len(data) {
		return count, io.EOF
	}
	return len(data), nil
}

func (f *patchedFile) readPatch(p patch, data []byte, position int64) error {
	if f.journals[p.journal] == nil {
		file, err := f.fs.Open(p.journal.Value(), vfs.Existing)
		if err != nil {
			return err
		}
		f.journals[p.journal] = file
	}
	_, err := f.journals[p.journal].ReadAt(data, int64(p.at)+position-int64(p.position))
	return err
}

func (f *patchedFile) Close() (err error) {
	if f.File != nil {
		err = f.File.Close()
	}
	for _, file := range f.journals {
		err = errors.Join(err, file.Close())
	}
	return err
}
