package archive

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/penstock-io/penstock/archive/document"
	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/wal"
)

// manifest says what a partition has in the store. An object that it does not name does not count. Once stored or
// loaded it never changes; Partition.update edits a copy.
type manifest struct {
	// Epoch is the leader epoch of the last writer. A broker with a lower one may not write.
	Epoch int32 `json:"epoch"`

	StartOffset int64 `json:"start"` // the records below are deleted
	EndOffset   int64 `json:"end"`   // where the newest file ends, or ended
	// ArchivedOffset is where the next archive starts. The segments beyond it are intake.
	ArchivedOffset int64 `json:"archived"`
	CleanedOffset  int64 `json:"cleaned"` // wal.Log.CleanedOffset, as far as it holds for these files

	// Files rise in EndOffset. A segment may start below the end of the file before it, which then serves.
	Files  []file  `json:"files"`
	Intent *intent `json:"intent,omitempty"`
	// Garbage has the keys of files that are no longer live, until they are deleted.
	Garbage []string `json:"garbage,omitempty"`

	// State is the partition's producers, transactions and epochs at StateOffset.
	State       []byte `json:"state,omitempty"`
	StateOffset int64  `json:"state_offset"`
}

// file is one live object.
type file struct {
	layout.File
	age
	Generation int64     `json:"generation,omitempty"` // of a compacted segment
	Table      tableName `json:"table,omitzero"`       // which owns the object
}

// age is what retention judges a file by.
type age struct {
	LogBytes   int64 `json:"log_bytes"` // what its records took as segments
	NewestMs   int64 `json:"newest"`
	IngestedMs int64 `json:"ingested"` // when its last batch arrived
}

type tableName struct {
	Catalog string `json:"catalog"`
	Name    string `json:"name"`
}

// intent is an archive that has been begun. It fixes the files' names and ranges before any exists, and is never
// undone, so that no two files can hold the same record whoever writes them and however late.
type intent struct {
	Table       tableName          `json:"table,omitzero"`
	Granularity config.Granularity `json:"granularity"`
	Files       []intendedFile     `json:"files"`
}

type intendedFile struct {
	Key        string `json:"key"`
	BaseOffset int64  `json:"base"`
	EndOffset  int64  `json:"end"`
	age
}

// decodeManifest also checks what the methods rely on, since a checksum vouches only for the bytes.
func decodeManifest(key string, data []byte) (*manifest, error) {
	m, err := document.Decode[manifest](key, data)
	switch {
	case err != nil:
		return nil, err
	case !slices.IsSortedFunc(m.Files, func(a, b file) int { return cmp.Compare(a.EndOffset, b.EndOffset) }):
		return nil, fmt.Errorf("%w: %s: its files are out of order", layout.ErrDamaged, key)
	case m.Intent != nil && len(m.Intent.Files) == 0:
		return nil, fmt.Errorf("%w: %s: an archive is begun, but has no files", layout.ErrDamaged, key)
	}
	return m, nil
}

func (i *intent) bounds() (baseOffset, endOffset int64) {
	return i.Files[0].BaseOffset, i.Files[len(i.Files)-1].EndOffset
}

func (f *file) span() wal.Span {
	return wal.Span{BaseOffset: f.BaseOffset, EndOffset: f.EndOffset, Bytes: f.LogBytes, NewestMs: f.NewestMs}
}

func (m *manifest) clone() *manifest {
	next := *m
	next.Files, next.Garbage = slices.Clone(m.Files), slices.Clone(m.Garbage)
	return &next
}

// filesFrom returns the files that end above offset. The first is the one that serves it, unless it starts later.
func (m *manifest) filesFrom(offset int64) []file {
	return m.Files[sort.Search(len(m.Files), func(i int) bool { return m.Files[i].EndOffset > offset }):]
}

// serving returns the files that serve a range, and whether they cover all of it.
func (m *manifest) serving(from, to int64) (files []file, whole bool) {
	files = m.filesFrom(from)
	count := 0
	for ; from < to && count < len(files) && files[count].BaseOffset <= from; count++ {
		from = files[count].EndOffset
	}
	return files[:count], from >= to
}

// unnamed returns those of the keys that are neither live nor garbage.
func (m *manifest) unnamed(keys []string) []string {
	named := slices.Clone(m.Garbage)
	for i := range m.Files {
		named = append(named, m.Files[i].Key)
	}
	return without(keys, named)
}

func without(keys, unwanted []string) []string {
	set := make(map[string]bool, len(unwanted))
	for _, key := range unwanted {
		set[key] = true
	}
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return set[key] })
}

// add makes files live.
func (m *manifest) add(files []file) {
	m.Files = append(m.Files, files...)
	sort.SliceStable(m.Files, func(i, j int) bool { return m.Files[i].EndOffset < m.Files[j].EndOffset })
	m.EndOffset = max(m.EndOffset, m.Files[len(m.Files)-1].EndOffset)
}

// drop makes files garbage, or leaves them to their table.
func (m *manifest) drop(doomed func(*file) bool) {
	m.Files = slices.DeleteFunc(m.Files, func(f file) bool {
		if !doomed(&f) {
			return false
		}
		if f.Key != "" && f.Table == (tableName{}) {
			m.Garbage = append(m.Garbage, f.Key)
		}
		return true
	})
}
