package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"sync"

	"github.com/penstock-io/penstock/wal/journal"
	"github.com/penstock-io/penstock/wal/vfs"
)

const (
	manifestMagic   = "PSMF"
	manifestVersion = 2
	// manifestSlackBytes stay reserved beyond the logs' records, so that only
	// creating a log can fail on a full disk.
	manifestSlackBytes = 16 << 10
)

// logRecord is what the manifest knows of a log.
type logRecord struct {
	ID     ID
	Serial uint64 // tells this log from any other that had its ID
	Start  int64  // the base offset of the first segment
	// Durable is the offset below which the segments themselves are synced.
	// A log that ends before it is corrupt.
	Durable int64
	Floor   int64 // the partition's start in every tier; it may lie on either side of Start
	Cleaned int64 // compaction has dealt with the records below
}

// catalog is the manifest's content.
type catalog struct {
	sequence     uint64 // counts saves
	clusterID    string
	clean        bool
	nextSerial   uint64
	journalFiles int
	streams      []journal.Stream // the journals that may hold what no segment does
	logs         map[ID]*logRecord
}

// catalogHeader is followed by the cluster id, the streams and the log records.
type catalogHeader struct {
	Sequence, NextSerial                        uint64
	JournalFiles, ClusterIDBytes, Streams, Logs uint32
	Clean                                       bool
}

// manifest keeps a drive's catalog in two files. A save overwrites one and then
// the other, so it needs no free space, and either may be torn or damaged.
type manifest struct {
	drive *Drive

	mu            sync.Mutex // held during I/O, so no shard takes it
	catalog       catalog
	copies        [2]vfs.File // the second is never the less trustworthy one
	reservedBytes int64
}

func manifestName(index int) string { return fmt.Sprintf("manifest-%d", index) }

// open reads the newest intact copy, and reports whether there was one.
func (m *manifest) open() (found bool, err error) {
	m.catalog, m.reservedBytes = catalog{logs: map[ID]*logRecord{}}, math.MaxInt64
	newest := -1
	for i := range m.copies {
		path := filepath.Join(m.drive.path, manifestName(i))
		if m.copies[i], err = m.drive.fs.Open(path, vfs.Create); err != nil {
			return false, err
		}
		data, err := readRange(m.copies[i], 0, math.MaxInt64)
		if err != nil {
			return false, err
		}
		m.reservedBytes = min(m.reservedBytes, int64(len(data)))
		switch c, err := decodeCatalog(data); {
		case errors.Is(err, ErrNewerFormat):
			return false, fmt.Errorf("%s: %w", path, err)
		case err == nil && c.sequence > m.catalog.sequence:
			m.catalog, newest = c, i
		}
	}
	if newest < 0 {
		return false, nil
	}
	m.writeFirst(1 - newest)
	// The process that wrote this copy may have died before it synced.
	return true, m.drive.checkSync(m.copies[1].Sync())
}

func (m *manifest) writeFirst(index int) { m.copies[0], m.copies[index] = m.copies[index], m.copies[0] }

// with lets use read the catalog, or change it in a way that the next save makes durable.
func (m *manifest) with(use func(*catalog)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	use(&m.catalog)
}

// update changes the catalog durably. After an error the change stays in memory.
func (m *manifest) update(change func(*catalog)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.catalog)
	return m.save()
}

// addLogs is an update that leaves nothing behind if it fails.
func (m *manifest) addLogs(ids []ID) (added []ID, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var records []logRecord
	for _, id := range ids {
		if m.catalog.logs[id] == nil {
			records, added = append(records, logRecord{ID: id, Serial: m.catalog.takeSerial()}), append(added, id)
		}
	}
	if err := m.saveWith(records); err != nil {
		return nil, err
	}
	return added, nil
}

// replaceLogs is addLogs for logs that take the place of any with their ids.
func (m *manifest) replaceLogs(records []logRecord) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.saveWith(records)
}

func (m *manifest) saveWith(records []logRecord) error {
	before := m.catalog.logs
	m.catalog.logs = maps.Clone(before)
	for _, record := range records {
		m.catalog.logs[record.ID] = &record
	}
	err := m.save()
	if err != nil {
		m.catalog.logs = before
	}
	return err
}

func (m *manifest) save() error {
	d := m.drive
	if err := d.Err(); err != nil {
		return err
	}
	m.catalog.sequence++
	data := m.catalog.encode()
	steps := len(m.catalog.logs)*binary.Size(logRecord{})/manifestSlackBytes + 2
	if need := int64(max(len(data), steps*manifestSlackBytes)); need > m.reservedBytes {
		if err := errors.Join(m.copies[0].Allocate(0, need), m.copies[1].Allocate(0, need)); err != nil {
			return d.check(err)
		}
		m.reservedBytes = need
	}
	for i, file := range m.copies {
		if _, err := file.WriteAt(data, 0); err != nil {
			m.writeFirst(i)
			return d.check(err)
		}
		if err := d.checkSync(file.Sync()); err != nil {
			return err
		}
	}
	return nil
}

func (m *manifest) close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var errs []error
	for _, file := range m.copies {
		if file != nil {
			errs = append(errs, file.Close())
		}
	}
	return errors.Join(errs...)
}

func (c *catalog) takeSerial() uint64 {
	c.nextSerial++
	return c.nextSerial - 1
}

// find returns nil if the log is gone.
func (c *catalog) find(id ID, serial uint64) *logRecord {
	if record := c.logs[id]; record != nil && record.Serial == serial {
		return record
	}
	return nil
}

// advance raises a log's offsets to those in progress, unless the log is gone.
func (c *catalog) advance(progress logRecord) {
	if record := c.find(progress.ID, progress.Serial); record != nil {
		record.Start = max(record.Start, progress.Start)
		record.Durable = max(record.Durable, progress.Durable)
		record.Floor = max(record.Floor, progress.Floor)
		record.Cleaned = max(record.Cleaned, progress.Cleaned)
	}
}

func (c *catalog) removeStream(id uint64) {
	c.streams = slices.DeleteFunc(c.streams, func(s journal.Stream) bool { return s.ID == id })
}

func (c *catalog) bySerial() map[uint64]*logRecord {
	logs := make(map[uint64]*logRecord, len(c.logs))
	for _, record := range c.logs {
		logs[record.Serial] = record
	}
	return logs
}

func (c *catalog) encode() []byte {
	body := appendFixed(nil, catalogHeader{
		Sequence: c.sequence, NextSerial: c.nextSerial, JournalFiles: uint32(c.journalFiles), Clean: c.clean,
		ClusterIDBytes: uint32(len(c.clusterID)), Streams: uint32(len(c.streams)), Logs: uint32(len(c.logs)),
	})
	body = appendFixed(append(body, c.clusterID...), c.streams)
	records := make([]logRecord, 0, len(c.logs))
	for _, record := range c.logs {
		records = append(records, *record)
	}
	return appendFrame(nil, manifestMagic, appendFixed(body, records))
}

func decodeCatalog(data []byte) (catalog, error) {
	body, _, err := cutFrame(data, manifestMagic)
	if err != nil {
		return catalog{}, err
	}
	reader := bytes.NewReader(body)
	var h catalogHeader
	if binary.Read(reader, le, &h) != nil || int(max(h.ClusterIDBytes, h.Streams, h.Logs)) > len(body) {
		return catalog{}, ErrCorrupt
	}
	clusterID, streams, records := make([]byte, h.ClusterIDBytes), make([]journal.Stream, h.Streams), make([]logRecord, h.Logs)
	if errors.Join(binary.Read(reader, le, clusterID), binary.Read(reader, le, streams), binary.Read(reader, le, records)) != nil {
		return catalog{}, ErrCorrupt
	}
	logs := make(map[ID]*logRecord, len(records))
	for i := range records {
		if frameVersion(data) == 1 { // there was no other tier, and retention moved only Start
			records[i].Floor = max(records[i].Floor, records[i].Start)
		}
		logs[records[i].ID] = &records[i]
	}
	return catalog{
		sequence: h.Sequence, clusterID: string(clusterID), clean: h.Clean, nextSerial: h.NextSerial,
		journalFiles: int(h.JournalFiles), streams: streams, logs: logs,
	}, nil
}
