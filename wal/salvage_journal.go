package wal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/penstock-io/penstock/wal/journal"
	"github.com/penstock-io/penstock/wal/vfs"
)

// SalvageJournals lets a directory whose journal is damaged open again, and returns how many logs it has. It replays
// the intact groups and sets the journals aside. Nothing says whose records the other groups had, so from then on each
// log is damaged, with an end that is not known. If the journals are intact it reports false, and changes nothing.
func SalvageJournals(fs vfs.FS, path string) (logs int, salvaged bool, err error) {
	if !IsDirectory(fs, path) {
		return 0, false, fmt.Errorf("%s: %w", path, ErrNoWAL)
	}
	d := looseDrive(fs, path)
	d.manifest.drive = d
	if d.lock, err = fs.Lock(path); err != nil {
		return 0, false, err
	}
	defer func() { err = errors.Join(err, d.release()) }()
	if found, err := d.manifest.open(); err != nil || !found {
		return 0, false, errors.Join(err, fmt.Errorf("%w: the manifest of %s cannot be read", ErrCorrupt, path))
	}
	c := &d.manifest.catalog
	if err := journal.Replay(fs, path, c.journalFiles, c.streams, func(journal.Entry) error { return nil }); !errors.Is(err, journal.ErrCorrupt) {
		return 0, false, err
	}
	if err := d.replayIntact(c); err != nil {
		return 0, false, err
	}
	files, prefix := c.journalFiles, fmt.Sprintf("%s%d.", asidePrefix, c.sequence)
	err = d.manifest.update(func(c *catalog) {
		c.streams, c.journalFiles = nil, 0
		for _, record := range c.logs {
			record.Durable = unknownEnd
		}
	})
	for number := 0; number < files && err == nil; number++ {
		file := filepath.Join(path, journal.FileName(number))
		if err = fs.Rename(file, filepath.Join(path, prefix+journal.FileName(number))); errors.Is(err, os.ErrNotExist) {
			err = nil
		}
	}
	return len(c.logs), true, errors.Join(err, fs.SyncDir(path))
}

func (d *Drive) replayIntact(c *catalog) error {
	r := newReplayer(d, c)
	if err := journal.Replay(d.fs, d.path, c.journalFiles, c.streams, r.apply); err != nil && !errors.Is(err, journal.ErrCorrupt) {
		return err
	}
	return errors.Join(r.eachFile((*restoredFile).finish), d.segments.sync())
}
