package wal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/penstock-io/penstock/core/batch"
)

// An index file is three frames: a summary, the entries, and the State at the
// summary's end offset. The last is absent from a rebuilt index. The file covers
// only synced data, and is replaced whole. That of a compacted segment has its
// offset sums in a further frame, after the entries.
const (
	summaryMagic    = "PSSM"
	entriesMagic    = "PSIX"
	sumsMagic       = "PSOS"
	stateMagic      = "PSST"
	indexEntryBytes = 16
)

// indexEntry marks a boundary between batches. A segment has one at position 0,
// and then one for each batch that starts indexIntervalBytes or more after the
// last. So every batch starts less than that far behind an entry.
type indexEntry struct {
	offsetDelta        uint32 // the end offset of what precedes it, from the segment's base
	position           uint32
	maxTimestampBefore int64
}

// storedIndex is the content of an index file.
type storedIndex struct {
	summary
	entries    []indexEntry
	offsetSums []uint32
	hasState   bool
	state      []byte
}

func stateFrame(state State) []byte { return appendFrame(nil, stateMagic, state.Snapshot(nil)) }

// readSummary fails with ErrCorrupt if the index is missing or damaged.
func (f *segmentFiles) readSummary() (summary, error) {
	data, err := f.read(indexSuffix, 0, int64(frameHeaderBytes+binary.Size(summary{})))
	if err != nil {
		return summary{}, err
	}
	s, _, err := f.cutSummary(data)
	return s, err
}

// cutSummary also refuses what no segment of this name could be: a checksum vouches only for the bytes.
func (f *segmentFiles) cutSummary(data []byte) (s summary, rest []byte, err error) {
	body, rest, err := cutFrame(data, summaryMagic)
	if err != nil {
		return s, nil, err
	}
	if _, err := binary.Decode(body, le, &s); err != nil {
		return s, nil, ErrCorrupt
	}
	if s.Size < 0 || s.MarksBytes < 0 || s.EndOffset < f.key.base || (s.Size == 0) != (s.EndOffset == f.key.base) ||
		f.key.compacted() && s.EndOffset != f.key.end {
		return s, nil, ErrCorrupt
	}
	return s, rest, nil
}

// readIndex fails with ErrCorrupt if the index is missing or damaged.
func (f *segmentFiles) readIndex() (index storedIndex, err error) {
	data, err := f.read(indexSuffix, 0, math.MaxInt64)
	if err != nil {
		return index, err
	}
	if index.summary, data, err = f.cutSummary(data); err != nil {
		return index, err
	}
	body, data, err := cutFrame(data, entriesMagic)
	if err != nil {
		return index, err
	}
	index.entries = make([]indexEntry, len(body)/indexEntryBytes)
	for i := range index.entries {
		e := body[i*indexEntryBytes:]
		index.entries[i] = indexEntry{le.Uint32(e), le.Uint32(e[4:]), int64(le.Uint64(e[8:]))}
	}
	if !index.searchable() {
		return index, ErrCorrupt
	}
	if f.key.compacted() {
		if body, data, err = cutFrame(data, sumsMagic); err != nil {
			return index, err
		}
		index.offsetSums = make([]uint32, len(index.entries))
		if _, err := binary.Decode(body, le, index.offsetSums); err != nil {
			return index, ErrCorrupt
		}
	}
	if index.hasState = len(data) > 0; index.hasState {
		index.state, _, err = cutFrame(data, stateMagic)
	}
	return index, err
}

// searchable reports whether the entries start where the data does, and rise within it.
func (x *storedIndex) searchable() bool {
	for i, e := range x.entries {
		if int64(e.position) >= x.Size || i > 0 && (e.position <= x.entries[i-1].position || e.offsetDelta < x.entries[i-1].offsetDelta) {
			return false
		}
	}
	return x.Size == 0 || len(x.entries) > 0 && x.entries[0].position == 0 && x.entries[0].offsetDelta == 0
}

// writeIndex replaces the index file. The segment's data and name, and those of
// every segment before it, must be durable: recovery trusts an index.
func (s *segmentImage) writeIndex(stateFrame []byte) error {
	if err := s.loadEntries(); err != nil {
		return err
	}
	body := make([]byte, 0, len(s.entries)*indexEntryBytes)
	for _, e := range s.entries {
		body = le.AppendUint64(le.AppendUint32(le.AppendUint32(body, e.offsetDelta), e.position), uint64(e.maxTimestampBefore))
	}
	data := appendFrame(appendFrame(nil, summaryMagic, appendFixed(nil, s.summary)), entriesMagic, body)
	if s.files.key.compacted() {
		data = appendFrame(data, sumsMagic, appendFixed(nil, s.offsetSums))
	}

	d, stem := s.files.drive, s.files.stem
	err := s.files.write(draftSuffix, 0, append(data, stateFrame...), true)
	if err == nil {
		err = d.check(d.fs.Rename(stem+draftSuffix, stem+indexSuffix))
	}
	if err != nil {
		return errors.Join(err, d.segments.remove(stem+draftSuffix))
	}
	d.segments.changed()
	return nil
}

// loadEntries completes the entries from the index file, or from the data if
// that file is no good. It blocks.
func (s *segmentImage) loadEntries() error {
	missingBytes := s.Size
	if len(s.entries) > 0 {
		missingBytes = int64(s.entries[0].position)
	}
	if missingBytes == 0 {
		return nil
	}
	index, err := s.files.readIndex()
	if errors.Is(err, ErrCorrupt) || err == nil && index.Size < missingBytes {
		rebuilt := emptyImage(s.files)
		err = s.files.scan(0, missingBytes, s.base, nil, func(b batch.Batch) error {
			rebuilt.add(b, 0)
			return nil
		})
		index.entries, index.offsetSums = rebuilt.entries, rebuilt.offsetSums
	}
	if err != nil {
		return fmt.Errorf("loading the index of %s: %w", s.files.stem, err)
	}
	s.entries = slices.Concat(index.entries[:entriesBelow(index.entries, missingBytes)], s.entries)
	s.offsetSums = index.offsetSums // a compacted segment has all its entries or none
	return nil
}

// entriesBelow counts the entries that lie before a position.
func entriesBelow(entries []indexEntry, position int64) int {
	return sort.Search(len(entries), func(i int) bool { return int64(entries[i].position) >= position })
}

// canSeek reports whether the entries in memory reach back to offset.
func (s *segmentImage) canSeek(offset int64) bool {
	return len(s.entries) > 0 && s.offsetOf(s.entries[0]) <= offset
}

func (s *segmentImage) offsetOf(e indexEntry) int64 { return s.base + int64(e.offsetDelta) }

// entryAt returns the last entry that is beyond neither offset nor position.
// There must be one in memory.
func (s *segmentImage) entryAt(offset, position int64) indexEntry {
	beyond := func(i int) bool {
		return s.offsetOf(s.entries[i]) > offset || int64(s.entries[i].position) > position
	}
	last := len(s.entries) - 1
	if beyond(last) { // readers at the tail skip the search
		last = sort.Search(last, beyond) - 1
	}
	return s.entries[last]
}

// maxTimeAround returns the greatest time up to the first entry beyond offset.
func (s *segmentImage) maxTimeAround(offset int64) int64 {
	if next := entriesBelow(s.entries, int64(s.entryAt(offset, s.Size).position)) + 1; next < len(s.entries) {
		return s.entries[next].maxTimestampBefore
	}
	return s.MaxTimestamp
}

// dropStoredEntries frees the entries that the index file has. An active segment
// keeps the last of them, from which it measures the next interval.
func (s *segment) dropStoredEntries() {
	if s.sealed && s.indexed == s.Size {
		s.entries, s.offsetSums = nil, nil
	} else if stored := entriesBelow(s.entries, s.indexed); stored > 1 && !s.files.key.compacted() {
		s.entries = slices.Clone(s.entries[stored-1:])
	}
}

// adoptEntries takes over what loadEntries found for an earlier image.
func (s *segment) adoptEntries(loaded *segmentImage) {
	newer := entriesBelow(s.entries, loaded.Size)
	if joins := newer > 0 || s.Size == loaded.Size; joins && len(loaded.entries) > newer {
		s.entries, s.offsetSums = slices.Concat(loaded.entries, s.entries[newer:]), loaded.offsetSums
	}
}
