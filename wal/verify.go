package wal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/penstock-io/penstock/wal/vfs"
)

const (
	// maxFindings bounds a Verdict.
	maxFindings = 100
	// maxLooks bounds how often a log that is in use is read.
	maxLooks = 4
)

// Verdict is what reading all of a log has shown.
type Verdict struct {
	// Offsets are those that the local files are meant to have.
	Offsets  Offsets   `json:"offsets"`
	Batches  int64     `json:"batches"`
	Bytes    int64     `json:"bytes"`
	Damaged  bool      `json:"damaged"`
	Findings []Finding `json:"findings,omitempty"`
	// Omitted counts the findings beyond the first hundred.
	Omitted int `json:"omitted,omitempty"`
}

func (v *Verdict) add(f Finding) error {
	if v.Damaged = v.Damaged || f.Damage; len(v.Findings) < maxFindings {
		v.Findings = append(v.Findings, f)
	} else {
		v.Omitted++
	}
	return nil
}

// Verify reads all of a log. progress hears the size of each batch, and may end the reading with an error.
func (in *Inspection) Verify(id ID, progress func(bytes int) error) (Verdict, error) {
	return verify(in.Log(id), progress, func() (*StoredLog, error) {
		again, err := Inspect(in.fs, in.Path)
		if err != nil {
			return nil, err
		}
		return again.Log(id), nil
	})
}

// CheckLog reads all of a log, which may be open, and fails with ErrCorrupt if it is damaged.
func (d *Drive) CheckLog(ctx context.Context, id ID) error {
	look := func() (*StoredLog, error) {
		l, err := d.Stored(id, 0)
		if err == nil {
			l.inUse = true
		}
		return l, err
	}
	l, err := look()
	if err != nil {
		return err
	}
	verdict, err := verify(l, func(int) error { return ctx.Err() }, look)
	if i := slices.IndexFunc(verdict.Findings, func(f Finding) bool { return f.Damage }); err == nil && verdict.Damaged {
		return fmt.Errorf("%w: %v", ErrCorrupt, verdict.Findings[max(i, 0)])
	}
	return err
}

// verify believes damage in a log that is in use only if it is still there at another look, since retention and
// compaction take files away. A log that is gone by then has none.
func verify(l *StoredLog, progress func(bytes int) error, look func() (*StoredLog, error)) (Verdict, error) {
	var before []Finding
	for range maxLooks {
		if l == nil {
			return Verdict{}, nil
		}
		verdict, err := l.verify(progress)
		persists := slices.ContainsFunc(verdict.Findings, func(f Finding) bool { return f.Damage && slices.Contains(before, f) })
		if err != nil || !l.inUse || !verdict.Damaged || persists {
			return verdict, err
		}
		before = verdict.Findings
		if l, err = look(); err != nil {
			return Verdict{}, err
		}
	}
	return Verdict{}, fmt.Errorf("%w: its files keep changing while they are read", ErrBusy)
}

func (l *StoredLog) verify(progress func(bytes int) error) (v Verdict, err error) {
	v.Offsets.Start = l.record.Start
	v.Offsets.End, err = l.Walk(0, Visitor{Finding: v.add, Batch: func(b Located) error {
		v.Batches, v.Bytes = v.Batches+1, v.Bytes+int64(len(b.Batch))
		return progress(len(b.Batch))
	}})
	if failure, ok := errors.AsType[*fs.PathError](err); ok && !errors.Is(err, ErrNoSpace) {
		err = v.add(Finding{Kind: Unreadable, Damage: true, File: failure.Path, Text: failure.Err.Error()})
	}
	return v, err
}

// Bytes returns the size of the log's data files, as far as they can be opened.
func (l *StoredLog) Bytes() (total int64) {
	for _, key := range l.keys {
		_ = l.files(key).use(dataSuffix, vfs.Existing, func(file vfs.File) error { // a walk says why not
			size, err := file.Size()
			total += size
			return err
		})
	}
	return total
}
