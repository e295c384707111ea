package wal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"sync"

	"github.com/penstock-io/penstock/wal/vfs"
)

const (
	manifestMagic   = "PSMF"
	manifestVersion = 2
	// manifestSlackBytes stay reserved beyond the logs' records, so that only
	// creating a log can fail on a full disk.
	manifestSlackBytes = 16 << 10
)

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
