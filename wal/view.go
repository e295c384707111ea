package wal

import (
	"sort"

	"github.com/penstock-io/penstock/core/batch"
)

// View is a log as it was at one moment, for one goroutine off the shard to read.
// Its methods block. Retention and pruning leave its files alone until Close;
// deleting the whole log does not.
type View struct {
	segments    []segmentImage
	startOffset int64
	limitOffset int64
	err         error
}

// Found is the answer to a search by time.
type Found struct {
	Offset, TimestampMs int64
	LeaderEpoch         int32
}

// View returns the records from LocalStart on, in the batches that lie wholly
// below limitOffset.
func (l *Log) View(limitOffset int64) *View {
	v := &View{startOffset: l.LocalStart(), limitOffset: limitOffset, err: l.err}
	for _, s := range l.segments {
		if l.err == nil && s.Size > 0 && s.EndOffset > v.startOffset && s.base < limitOffset {
			s.files.acquire()
			v.segments = append(v.segments, s.segmentImage)
		}
	}
	return v
}

// Close lets go of the files. It does not block.
func (v *View) Close() {
	for _, s := range v.segments {
		s.files.letGo()
	}
	v.segments, v.err = nil, errClosed
}

// Scan visits the batches from the one that holds offset from, or else the next,
// until visit returns an error. A batch is valid only during the call. One that
// straddles the log's start comes without the records below it.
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

// ScanIngested is Scan with the time at which each batch arrived.
func (v *View) ScanIngested(from int64, visit func(b batch.Batch, ingestedMs int64) error) error {
	for _, s := range v.segments {
		if s.EndOffset > from {
			if err := v.scan(&s, from, newMarkReader(&s).timing(visit)); err != nil {
				return err
			}
		}
	}
	return v.err
}

func (v *View) scan(s *segmentImage, from int64, visit func(batch.Batch) error) error {
	return ignoreEnough(s.scanFrom(max(from, v.startOffset), func(b batch.Batch) (err error) {
		if b.NextOffset() > v.limitOffset {
			return errEnough
		}
		if b.BaseOffset() < v.startOffset {
			if b, err = new(batch.Filter).From(b, v.startOffset); err != nil {
				return err
			}
		}
		return visit(b)
	}))
}

// FindTime returns the first record whose time is ms or later.
func (v *View) FindTime(ms int64) (found Found, ok bool, err error) {
	var reader batch.Reader
	search := func(b batch.Batch) (err error) {
		found.LeaderEpoch = b.LeaderEpoch()
		found.Offset, found.TimestampMs, ok, err = reader.FindTime(b, v.startOffset, v.limitOffset, ms)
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
		ms, err := v.maxTimeIn(&s)
		if err != nil {
			return Found{}, false, err
		}
		greatest = max(greatest, ms)
	}
	if greatest < 0 {
		return Found{}, false, v.err
	}
	return v.FindTime(greatest)
}

// maxTimeIn returns the greatest time in the view's part of a segment, or -1.
func (v *View) maxTimeIn(s *segmentImage) (greatest int64, err error) {
	if s.base >= v.startOffset && s.EndOffset <= v.limitOffset {
		return s.MaxTimestamp, nil
	}
	if err := s.loadEntries(); err != nil {
		return 0, err
	}
	// The index knows the greatest time up to each entry, which is of use unless
	// a deleted record may have it.
	entry := s.entryAt(v.limitOffset, s.Size)
	if v.startOffset > s.base && s.maxTimeAround(v.startOffset) >= entry.maxTimestampBefore {
		entry = s.entries[0]
	}
	greatest = entry.maxTimestampBefore
	err = v.scan(s, s.offsetOf(entry), func(b batch.Batch) error {
		greatest = max(greatest, recordTimeMs(b))
		return nil
	})
	return greatest, err
}
