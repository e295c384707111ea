package wal

import (
	"cmp"
	"fmt"
	"sort"

	"github.com/penstock-io/penstock/core/batch"
)

// View is a log as it was at one moment, for one goroutine off the shard to read.
// Its methods block. Retention leaves its files alone until Close; deleting the
// whole log does not.
type View struct {
	segments    []segmentImage
	limitOffset int64
	err         error
}

// Found is the answer to a search by time.
type Found struct {
	Offset, TimestampMs int64
	LeaderEpoch         int32
}

// View returns the batches that lie wholly below limitOffset.
func (l *Log) View(limitOffset int64) *View {
	v := &View{limitOffset: limitOffset, err: l.err}
	for _, s := range l.segments {
		if l.err == nil && s.Size > 0 && s.base < limitOffset {
			s.files.acquire()
			v.segments = append(v.segments, s.segmentImage)
		}
	}
	return v
}

// Close lets go of the files. It does not block.
func (v *View) Close() {
	for _, s := range v.segments {
		if s.files.release() {
			go s.files.discard()
		}
	}
	v.segments, v.err = nil, errClosed
}

// Scan visits the batches from the one that holds offset from, or else the next,
// until visit returns an error. A batch is valid only during the call.
func (v *View) Scan(from int64, visit func(batch.Batch) error) error {
	for _, s := range v.segments {
		if s.EndOffset > from {
			if err := v.scan(&s, from, visit); err != nil {
				return err
			}
		}
	}
	return v.err
}

func (v *View) scan(s *segmentImage, from int64, visit func(batch.Batch) error) error {
	return ignoreEnough(s.scanFrom(from, func(b batch.Batch) error {
		if b.NextOffset() > v.limitOffset {
			return errEnough
		}
		return visit(b)
	}))
}

// FindTime returns the first record whose time is ms or later.
func (v *View) FindTime(ms int64) (found Found, ok bool, err error) {
	var reader batch.Reader
	search := func(b batch.Batch) error {
		if b.MaxTimestamp() < ms {
			return nil
		}
		err := reader.Each(b, func(record *batch.Record) bool {
			if ok = record.TimestampMs >= ms; ok {
				found = Found{Offset: record.Offset, TimestampMs: record.TimestampMs, LeaderEpoch: b.LeaderEpoch()}
			}
			return !ok
		})
		if ok {
			return errEnough
		}
		return err
	}
	for _, s := range v.segments {
		if s.MaxTimestamp < ms {
			continue
		}
		if err := s.loadEntries(); err != nil {
			return Found{}, false, err
		}
		after := sort.Search(len(s.entries), func(i int) bool { return s.entries[i].maxTimestampBefore >= ms })
		if err := v.scan(&s, s.offsetOf(s.entries[max(after-1, 0)]), search); err != nil || ok {
			return found, ok, err
		}
	}
	return Found{}, false, v.err
}

// MaxTime returns the first record that has the greatest time.
func (v *View) MaxTime() (Found, bool, error) {
	greatest := int64(-1)
	for _, s := range v.segments {
		if s.EndOffset <= v.limitOffset {
			greatest = max(greatest, s.MaxTimestamp)
			continue
		}
		if err := s.loadEntries(); err != nil {
			return Found{}, false, err
		}
		entry := s.entryAt(v.limitOffset, s.Size)
		greatest = max(greatest, entry.maxTimestampBefore)
		err := v.scan(&s, s.offsetOf(entry), func(b batch.Batch) error {
			greatest = max(greatest, b.MaxTimestamp())
			return nil
		})
		if err != nil {
			return Found{}, false, err
		}
	}
	if greatest < 0 {
		return Found{}, false, v.err
	}
	return v.FindTime(greatest)
}

// IngestionTime returns when the batch that holds offset was appended, in Unix
// milliseconds rounded down to the second. A batch that outlived a crash without
// being safe has the time of the recovery.
func (v *View) IngestionTime(offset int64) (ms int64, err error) {
	for _, s := range v.segments {
		if offset < s.base || offset >= min(s.EndOffset, v.limitOffset) {
			continue
		}
		stored, err := s.files.read(marksSuffix, 0, s.marksStored())
		if err != nil {
			return 0, err
		}
		all := s.decodeMarks(append(stored, s.marks...), s.EndOffset)
		count := sort.Search(len(all), func(i int) bool { return all[i].offset > offset })
		if count == 0 || int64(len(all))*markBytes != s.MarksBytes {
			return 0, fmt.Errorf("%w: %s", ErrCorrupt, s.files.stem+marksSuffix)
		}
		return all[count-1].ms, nil
	}
	return 0, cmp.Or(v.err, fmt.Errorf("offset %d is outside the view", offset))
}
