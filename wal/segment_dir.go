package wal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/penstock-io/penstock/wal/vfs"
)

const segmentDirName = "segments"

// segmentDir is the one directory of all of a drive's segments, so that one sync
// covers the new names of any number of logs. It is safe for concurrent use.
type segmentDir struct {
	drive   *Drive
	path    string
	changes atomic.Uint64
	synced  atomic.Uint64 // the number of changes that are durable
	syncing sync.Mutex
}

func (sd *segmentDir) files(id ID, serial uint64, key segmentKey) *segmentFiles {
	f := &segmentFiles{drive: sd.drive, key: key, stem: filepath.Join(sd.path, fmt.Sprintf("%v-%d-%v", id, serial, key))}
	f.users.Store(1)
	return f
}

// list returns the segments' files, and ignores any other.
func (sd *segmentDir) list() ([]segmentName, error) { return sd.listWith("") }

// listWith is list for the files whose names have a prefix.
func (sd *segmentDir) listWith(prefix string) ([]segmentName, error) {
	entries, err := sd.drive.fs.List(sd.path)
	if err != nil {
		return nil, sd.drive.check(err)
	}
	names := make([]segmentName, 0, len(entries))
	for _, entry := range entries {
		rest, prefixed := strings.CutPrefix(entry, prefix)
		if name, ok := parseSegmentName(rest); ok && prefixed {
			name.path = filepath.Join(sd.path, entry)
			names = append(names, name)
		}
	}
	return names, nil
}

// sweep finishes the deletions and swaps that a crash interrupted, and returns the
// segments that each log has left. The directory must have been synced.
func (sd *segmentDir) sweep(c *catalog) (map[ID][]segmentKey, error) {
	names, err := sd.list()
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(names, func(name segmentName) bool { return name.serial >= c.nextSerial }); i >= 0 {
		return nil, fmt.Errorf("%w: the manifest is older than %s", ErrCorrupt, names[i].path)
	}
	byLog := make(map[ID][]segmentName, len(c.logs))
	for _, name := range names {
		byLog[name.id] = append(byLog[name.id], name)
	}
	live := make(map[ID][]segmentKey, len(c.logs))
	for id, record := range c.logs {
		live[id] = liveSegments(byLog[id], record)
	}
	for _, name := range names {
		keys := live[name.id]
		i, found := slices.BinarySearchFunc(keys, name.key.base, func(k segmentKey, base int64) int { return cmp.Compare(k.base, base) })
		if !found || keys[i] != name.key || !name.belongsTo(c.logs[name.id]) {
			if err := sd.dispose(name); err != nil {
				return nil, err
			}
		}
	}
	return live, nil
}

// use opens a file for the length of one call.
func (sd *segmentDir) use(path string, mode vfs.Mode, do func(vfs.File) error) error {
	file, err := sd.drive.fs.Open(path, mode)
	if err != nil {
		return sd.drive.check(err)
	}
	if mode&vfs.Create != 0 {
		sd.changed()
	}
	return errors.Join(do(file), sd.drive.check(file.Close()))
}

// remove unlinks a file if it is there.
func (sd *segmentDir) remove(path string) error {
	if err := sd.drive.fs.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return sd.drive.check(err)
	}
	return nil
}

// changed notes a creation, renaming or removal that the next sync must cover.
func (sd *segmentDir) changed() { sd.changes.Add(1) }

func (sd *segmentDir) sync() error {
	needed := sd.changes.Load()
	if sd.synced.Load() >= needed {
		return nil
	}
	sd.syncing.Lock()
	defer sd.syncing.Unlock()
	if err := sd.drive.Err(); err != nil || sd.synced.Load() >= needed {
		return err
	}
	covered := sd.changes.Load()
	if err := sd.drive.checkSync(sd.drive.fs.SyncDir(sd.path)); err != nil {
		return err
	}
	sd.synced.Store(covered)
	return nil
}
