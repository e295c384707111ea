package wal

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/penstock-io/penstock/wal/vfs"
)

// A segment's files are named <topic id>-<partition>-<log serial>-<base offset><suffix>.
const (
	segmentDirName = "segments"
	dataSuffix     = ".log"
	indexSuffix    = ".index"
	marksSuffix    = ".times"
	draftSuffix    = ".draft" // an index being written
)

// segmentDir is the one directory of all of a drive's segments, so that one sync
// covers the new names of any number of logs. It is safe for concurrent use.
type segmentDir struct {
	drive   *Drive
	path    string
	changes atomic.Uint64
	synced  atomic.Uint64 // the number of changes that are durable
	syncing sync.Mutex
}

type segmentName struct {
	path   string
	id     ID
	serial uint64
	base   int64
}

func (sd *segmentDir) files(id ID, serial uint64, base int64) *segmentFiles {
	f := &segmentFiles{drive: sd.drive, stem: filepath.Join(sd.path, fmt.Sprintf("%v-%d-%020d", id, serial, base))}
	f.users.Store(1)
	return f
}

// list returns the segments' files, and ignores any other.
func (sd *segmentDir) list() ([]segmentName, error) {
	entries, err := sd.drive.fs.List(sd.path)
	if err != nil {
		return nil, sd.drive.check(err)
	}
	names := make([]segmentName, 0, len(entries))
	for _, entry := range entries {
		if name, ok := parseSegmentName(entry); ok {
			name.path = filepath.Join(sd.path, entry)
			names = append(names, name)
		}
	}
	return names, nil
}

func parseSegmentName(entry string) (name segmentName, ok bool) {
	suffix := filepath.Ext(entry)
	fields := strings.Split(strings.TrimSuffix(entry, suffix), "-")
	if len(fields) != 4 || !slices.Contains([]string{dataSuffix, indexSuffix, marksSuffix, draftSuffix}, suffix) {
		return name, false
	}
	topic, topicErr := hex.DecodeString(fields[0])
	partition, partitionErr := strconv.ParseInt(fields[1], 10, 32)
	serial, serialErr := strconv.ParseUint(fields[2], 10, 64)
	base, baseErr := strconv.ParseInt(fields[3], 10, 64)
	if errors.Join(topicErr, partitionErr, serialErr, baseErr) != nil || len(topic) != len(name.id.Topic) {
		return name, false
	}
	return segmentName{id: ID{Topic: [16]byte(topic), Partition: int32(partition)}, serial: serial, base: base}, true
}

// sweep finishes the deletions that a crash interrupted, and returns the base
// offsets of the files that each log has left.
func (sd *segmentDir) sweep(c *catalog) (map[ID][]int64, error) {
	names, err := sd.list()
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(names, func(name segmentName) bool { return name.serial >= c.nextSerial }); i >= 0 {
		return nil, fmt.Errorf("%w: the manifest is older than %s", ErrCorrupt, names[i].path)
	}
	bases := make(map[ID][]int64, len(c.logs))
	for id := range c.logs {
		bases[id] = nil
	}
	for _, name := range names {
		if name.belongsTo(c.logs[name.id]) {
			bases[name.id] = append(bases[name.id], name.base)
		} else if err := sd.remove(name.path); err != nil {
			return nil, err
		}
	}
	return bases, nil
}

func (name segmentName) belongsTo(record *logRecord) bool {
	return record != nil && name.serial == record.Serial && name.base >= record.Start &&
		filepath.Ext(name.path) != draftSuffix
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
