package fuzz

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/partition"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/vfs"
)

const keyedDeleteRetentionMs = 20_000

// A keyedModel is all that a compacted log has been told and has promised. A copy
// is a record of one moment, since batches is only ever appended to.
type keyedModel struct {
	batches            []batch.Batch // each made at its max timestamp
	minStart, maxStart int64
	safe, cleaned      int64
	nowMs              int64
	exported           []exportedSegment // oldest copy first
	// The offsets from here on may bear the time of a recovery.
	retimedFrom int64
}

type outcome int

const (
	committed outcome = iota
	aborted
	undecidedYet
	marker
)

type keyedRecord struct {
	batch.Record
	batch   batch.Batch
	outcome outcome
}

func decode(b batch.Batch) (records []batch.Record) {
	err := new(batch.Reader).Each(b, func(r *batch.Record) bool {
		records = append(records, batch.Record{Offset: r.Offset, TimestampMs: r.TimestampMs, Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)})
		return true
	})
	if err != nil {
		panic(err)
	}
	return records
}

// records returns the history below end, indexed by offset.
func (m keyedModel) records(end int64) []keyedRecord {
	all, next := make([]keyedRecord, end), map[int64]outcome{}
	for _, b := range slices.Backward(logModel{batches: m.batches}.below(end)) {
		fate := committed
		if ending, ok := b.Marker(); ok {
			fate, next[b.ProducerID()] = marker, map[bool]outcome{true: committed, false: aborted}[ending.Commit]
		} else if b.IsTransactional() {
			if fate, ok = next[b.ProducerID()]; !ok {
				fate = undecidedYet
			}
		}
		for _, r := range decode(b) {
			all[r.Offset] = keyedRecord{r, b, fate}
		}
	}
	return all
}

// consumed is what a read_committed consumer makes of a log.
type consumed struct {
	batches []batch.Batch
	skipped map[int64]bool // by base offset
}

// take reads one fetch response as a client does.
func (c *consumed) take(data []byte, pending []partition.Aborted) {
	aborting := map[int64]bool{}
	for len(data) > 0 {
		b := batch.Batch(bytes.Clone(data[:batch.Batch(data).Size()]))
		for ; len(pending) > 0 && pending[0].FirstOffset <= b.LastOffset(); pending = pending[1:] {
			aborting[pending[0].ProducerID] = true
		}
		if ending, ok := b.Marker(); ok && !ending.Commit {
			delete(aborting, b.ProducerID())
		}
		c.skipped[b.BaseOffset()] = b.IsTransactional() && !b.IsControl() && aborting[b.ProducerID()]
		c.batches, data = append(c.batches, b), data[len(b):]
	}
}

// check holds a log, its state and what was read from it to the model. It returns
// the offsets of the records that are left.
func (m keyedModel) check(log *wal.Log, state *partition.State, read consumed) (map[int64]bool, error) {
	start, end := log.StartOffset(), log.EndOffset()
	if start < m.minStart || start > m.maxStart || end < m.safe || log.CleanedOffset() < m.cleaned {
		return nil, fmt.Errorf("%w: it has offsets %d to %d, cleaned to %d; want a start from %d to %d, safe to %d, cleaned to %d",
			errLost, start, end, log.CleanedOffset(), m.minStart, m.maxStart, m.safe, m.cleaned)
	}
	history := m.records(end)
	present, err := checkNothingInvented(history, start, read)
	if err != nil {
		return nil, err
	}
	stable := int64(slices.IndexFunc(history, func(r keyedRecord) bool { return r.outcome == undecidedYet }))
	if stable < 0 {
		stable = end
	}
	return present, errors.Join(m.checkNothingLost(history[start:], stable, present), m.checkState(state, end), m.checkIngestion(log, history))
}

func checkNothingInvented(history []keyedRecord, start int64, read consumed) (map[int64]bool, error) {
	present, next := map[int64]bool{}, int64(0)
	for _, b := range read.batches {
		was := history[b.BaseOffset()].batch
		if b.BaseOffset() < next || !b.ChecksumOK() || envelope(b) != envelope(was) || b.Count() > 0 && b.Codec() != was.Codec() {
			return nil, fmt.Errorf("the batch at offset %d is out of order or changed", b.BaseOffset())
		}
		next = b.NextOffset()
		for _, r := range decode(b) {
			want := history[r.Offset]
			if r.TimestampMs != want.TimestampMs || !sameField(r.Key, want.Key) || !sameField(r.Value, want.Value) {
				return nil, fmt.Errorf("the record at offset %d is invented", r.Offset)
			}
			if r.Offset >= start && read.skipped[b.BaseOffset()] != (want.outcome == aborted) {
				return nil, fmt.Errorf("a consumer mistakes the outcome of offset %d", r.Offset)
			}
			present[r.Offset] = true
		}
	}
	maps.DeleteFunc(present, func(offset int64, _ bool) bool { return offset < start })
	if start < int64(len(history)) && next != int64(len(history)) {
		return nil, fmt.Errorf("a consumer gets no further than offset %d", next)
	}
	return present, nil
}

func envelope(b batch.Batch) string {
	return fmt.Sprint(b.BaseOffset(), b.LastOffset(), b.LeaderEpoch(), b.ProducerID(), b.ProducerEpoch(), b.BaseSequence(), b.IsTransactional(), b.IsControl())
}

func sameField(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }

func (m keyedModel) checkNothingLost(history []keyedRecord, stable int64, present map[int64]bool) error {
	latest, visible, withData := map[string]keyedRecord{}, map[string]bool{}, map[int64]bool{}
	for _, r := range history {
		young, producer := m.nowMs < r.TimestampMs+keyedDeleteRetentionMs, r.batch.ProducerID()
		if !present[r.Offset] && (r.Offset >= stable || r.outcome == marker && (young || withData[producer])) {
			return fmt.Errorf("%w: offset %d, which is unstable or a marker that is needed", errLost, r.Offset)
		}
		withData[producer] = r.outcome != marker && (withData[producer] || present[r.Offset] && r.batch.IsTransactional())
		if r.outcome == committed && r.Key != nil && r.Offset < stable {
			latest[string(r.Key)] = r
			visible[string(r.Key)] = visible[string(r.Key)] || present[r.Offset]
		}
	}
	for key, r := range latest {
		if !present[r.Offset] && (r.Value != nil || visible[key] || m.nowMs < r.TimestampMs+keyedDeleteRetentionMs) {
			return fmt.Errorf("%w: offset %d, the latest of key %q", errLost, r.Offset, key)
		}
	}
	return nil
}

func (m keyedModel) checkState(state *partition.State, end int64) error {
	want := partition.New()
	for _, b := range (logModel{batches: m.batches}).below(end) {
		want.Apply(b, 0)
	}
	byID := func(a, b partition.ProducerInfo) int { return cmp.Compare(a.ID, b.ID) }
	got, wanted := slices.SortedFunc(slices.Values(state.Producers()), byID), slices.SortedFunc(slices.Values(want.Producers()), byID)
	if !slices.Equal(got, wanted) {
		return fmt.Errorf("its producers are %v, want %v", got, wanted)
	}
	return nil
}

func (m keyedModel) checkIngestion(log *wal.Log, history []keyedRecord) error {
	shelf := log.Shelf()
	defer shelf.Close()
	for _, s := range shelf.Segments {
		err := s.Scan(vfs.OS, s.BaseOffset, func(b batch.Batch, ingestedMs int64) error {
			if offset := b.BaseOffset(); offset < m.retimedFrom && ingestedMs != history[offset].batch.MaxTimestamp()/1000*1000 {
				return fmt.Errorf("offset %d was not ingested at %d", offset, ingestedMs)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
