package wal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/penstock-io/penstock/wal/vfs"
)

// A log that is set aside first gets a note, aside.<topic id>-<partition>-<serial>.note, beside its segments. From then
// on whatever would remove its files gives them that prefix instead, and the broker never removes those.
const (
	asidePrefix = "aside."
	noteSuffix  = ".note"
	noteMagic   = "PSAS"
)

// asideNote is the body of a note's one frame.
type asideNote struct {
	Record logRecord
	Tag    int32
}

// SetAside makes sure that the files of a log, to which nobody appends, outlive its removal. endOffset is as for Stored,
// and tag is the caller's way to ask for them.
func (d *Drive) SetAside(id ID, endOffset int64, tag int32) error {
	l, err := d.Stored(id, endOffset)
	if err != nil {
		return err
	}
	// The journal will not stand for a log that is gone.
	for _, key := range l.keys {
		err := d.segments.files(id, l.record.Serial, key).useIfPresent(dataSuffix, func(file vfs.File) error { return d.checkSync(file.Sync()) })
		if err != nil {
			return err
		}
	}
	note := asideNote{l.record, tag}
	files := segmentFiles{drive: d, stem: filepath.Join(d.segments.path, fmt.Sprintf("%s%v-%d", asidePrefix, id, l.record.Serial))}
	if err := files.write(noteSuffix, 0, appendFrame(nil, noteMagic, appendFixed(nil, note)), true); err != nil {
		return err
	}
	if err := d.segments.sync(); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.notes[l.record.Serial] = note
	d.logger.Warn("setting a log's files aside; delete them when they are of no more use", "files", files.stem+"[-.]*")
	return nil
}

// Aside returns the logs of id that were set aside under tag.
func (d *Drive) Aside(id ID, tag int32) (logs []*StoredLog, err error) {
	var records []logRecord
	d.mu.Lock()
	for _, note := range d.notes {
		if note.Record.ID == id && note.Tag == tag {
			records = append(records, note.Record)
		}
	}
	d.mu.Unlock()
	for _, record := range records {
		prefix := asidePrefix
		if listed, ok := d.recordOf(id); ok && listed.Serial == record.Serial {
			prefix = ""
		}
		names, err := d.segments.listWith(prefix)
		if err != nil {
			return nil, err
		}
		logs = append(logs, newStoredLog(d.fs, d.segments.path, prefix, record, names))
	}
	return logs, nil
}

// Moved returns a log that was set aside as it is after its removal, when its files have other names.
func (l *StoredLog) Moved() (*StoredLog, error) {
	dir := segmentDir{drive: looseDrive(l.fs, ""), path: filepath.Dir(l.stem)}
	names, err := dir.listWith(asidePrefix)
	return newStoredLog(l.fs, dir.path, asidePrefix, l.record, names), err
}

// readNotes passes over a note that is torn: its log was still listed, and is set aside again.
func (d *Drive) readNotes() error {
	entries, err := d.fs.List(d.segments.path)
	if err != nil {
		return err
	}
	d.notes = map[uint64]asideNote{}
	for _, entry := range slices.DeleteFunc(entries, func(entry string) bool { return !isNote(entry) }) {
		var note asideNote
		files := segmentFiles{drive: d, stem: filepath.Join(d.segments.path, entry)}
		data, err := files.read("", 0, int64(frameHeaderBytes+binary.Size(note)))
		if err != nil {
			return err
		}
		if body, _, err := cutFrame(data, noteMagic); err == nil {
			if _, err := binary.Decode(body, le, &note); err == nil {
				d.notes[note.Record.Serial] = note
			}
		}
	}
	return nil
}

func isNote(entry string) bool {
	return strings.HasPrefix(entry, asidePrefix) && strings.HasSuffix(entry, noteSuffix)
}

// dispose takes a file out of its log for good. After a crash the next start does it again.
func (sd *segmentDir) dispose(name segmentName) error {
	d := sd.drive
	d.mu.Lock()
	_, noted := d.notes[name.serial]
	d.mu.Unlock()
	if !noted {
		return sd.remove(name.path)
	}
	err := d.fs.Rename(name.path, filepath.Join(sd.path, asidePrefix+filepath.Base(name.path)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return d.check(err)
}
