package fuzz

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/penstock-io/penstock/core/batch"
)

const (
	unplaced  = -1
	unlimited = -1
)

// errBadChecksum marks a served batch that a consumer would reject.
var errBadChecksum = errors.New("a batch fails its checksum")

// A sentBatch is a batch that a producer has sent at least once.
type sentBatch struct {
	data   batch.Batch
	acks   int16 // of its first sending
	offset int64 // or unplaced
}

func (b *sentBatch) end() int64 { return b.offset + int64(b.data.Count()) }

// is leaves out the base offset and the leader epoch, which the broker sets.
func (b *sentBatch) is(served batch.Batch) bool {
	const from = leaderEpochAt + leaderEpochBytes
	return bytes.Equal(b.data[from:], served[from:])
}

// isServedAs lets a batch that straddles the log's start come without the records
// below that, as it does from a log that has been rebuilt.
func (b *sentBatch) isServedAs(served batch.Batch, start int64) bool {
	offset := served.BaseOffset()
	if offset <= b.offset || offset > start || served.NextOffset() != b.end() {
		return offset == b.offset && b.is(served)
	}
	sent, sentErr := decodeValues(b.data, 0)
	got, err := decodeValues(served, offset)
	return sentErr == nil && err == nil && slices.EqualFunc(got, sent[offset-b.offset:], bytes.Equal)
}

// A plainLog is a partition as its clients know it, and what they were promised.
// It knows nothing of segments, journals or shards.
type plainLog struct {
	topicPartition
	retainedBytes int // or unlimited

	placed []*sentBatch // from offset 0 on: acknowledged, or served to a consumer
	doubts []*sentBatch // sent since, in order; the broker may have stored any of them

	safe int64 // the records below outlive a power loss
	// recorded is the part of that which the broker has noted as durable. Damage above
	// it passes for a torn write. What a recovery has synced is noted a little later.
	recorded int64
	due      int64 // the records below must be there now
	// The log starts between these: what a client was told, and what it has allowed.
	start, maxStart int64
	// unread is set from a restart until a consumer has found what is left.
	unread bool

	idempotent [simProducers][]*sentBatch // each producer's batches, by sequence
}

func (l *plainLog) end() int64 {
	if len(l.placed) == 0 {
		return 0
	}
	return l.placed[len(l.placed)-1].end()
}

// send notes an attempt to store b, which lets retention have older batches.
func (l *plainLog) send(b *sentBatch) {
	if b.offset == unplaced {
		l.doubts = append(l.doubts, b)
	}
	if l.retainedBytes == unlimited {
		return
	}
	newerBytes := 0
	for _, older := range slices.Backward(slices.Concat(l.placed, l.doubts)) {
		if newerBytes >= l.retainedBytes && older.offset != unplaced {
			l.maxStart = max(l.maxStart, older.end())
			return
		}
		newerBytes += len(older.data)
	}
}

// place puts a doubt at the end. Those sent before it can no longer turn up.
func (l *plainLog) place(doubt int) *sentBatch {
	b := l.doubts[doubt]
	b.offset = l.end()
	l.placed, l.due = append(l.placed, b), b.end()
	l.doubts = slices.DeleteFunc(l.doubts[doubt:], func(other *sentBatch) bool { return other == b })
	return b
}

// placeAt places b behind as many of the doubts just before it as bring it to offset.
// Those were refused while they waited for the disk, and b did not have to wait.
func (l *plainLog) placeAt(b *sentBatch, offset int64) {
	first := len(l.doubts) - 1
	for l.doubts[first] != b {
		first--
	}
	for gap := offset - l.end(); gap > 0 && first > 0; gap -= int64(l.doubts[first].data.Count()) {
		first--
	}
	for l.place(first) != b {
		first = 0
	}
}

func (l *plainLog) acknowledge(b *sentBatch, acks int16, offset int64) error {
	if b.offset == unplaced {
		if l.placeAt(b, offset); acks == acksAll {
			l.recorded = b.end()
		}
	}
	if offset != b.offset {
		return fmt.Errorf("%v: the batch due at offset %d was acknowledged at %d", l, b.offset, offset)
	}
	if acks == acksAll {
		l.safe = max(l.safe, b.end())
	}
	return nil
}

// seeStart takes in an answer that says where the log starts.
func (l *plainLog) seeStart(start int64) error {
	switch {
	case start < l.start:
		return fmt.Errorf("%v starts at %d: the deleted records below %d are back", l, start, l.start)
	case start > l.maxStart:
		return fmt.Errorf("%w: %v starts at %d, and nothing allowed more than %d", errLost, l, start, l.maxStart)
	}
	l.start, l.safe, l.recorded, l.due = start, max(l.safe, start), max(l.recorded, start), max(l.due, start)
	return nil
}

// seeEnd takes in a high watermark. After a power loss it may drop whole batches that were not safe.
func (l *plainLog) seeEnd(end int64) error {
	if end < l.due {
		return fmt.Errorf("%w: %v ends at %d, not %d", errLost, l, end, l.due)
	}
	for l.end() > end {
		last := len(l.placed) - 1
		if l.placed[last].offset < end {
			return fmt.Errorf("%v ends at %d, inside a batch", l, end)
		}
		l.placed[last].offset = unplaced
		l.placed, l.doubts = l.placed[:last], nil
	}
	l.due, l.safe = l.end(), min(l.safe, l.end())
	return nil
}

// seeBatches takes in what a fetch from offset got, and returns where the next one starts.
func (l *plainLog) seeBatches(data []byte, offset int64) (next int64, err error) {
	for len(data) > 0 {
		served := batch.Batch(data)
		if len(data) < batch.HeaderSize || served.Size() < batch.HeaderSize || served.Size() > len(data) {
			return 0, fmt.Errorf("%v: at offset %d, %w: it is cut short", l, offset, errBadChecksum)
		}
		if served, data = served[:served.Size()], data[served.Size():]; !served.ChecksumOK() {
			return 0, fmt.Errorf("%v: at offset %d, %w", l, offset, errBadChecksum)
		}
		b := l.find(offset, served)
		if b == nil || !b.isServedAs(served, l.start) {
			return 0, fmt.Errorf("%v: at offset %d is a batch that is repeated, misplaced or invented; it claims offsets %d to %d",
				l, offset, served.BaseOffset(), served.LastOffset())
		}
		if offset = b.end(); b.acks == acksAll {
			l.safe = max(l.safe, offset)
		}
	}
	return offset, nil
}

// find returns the batch that holds offset. At the end that is the doubt which was served, if any.
func (l *plainLog) find(offset int64, served batch.Batch) *sentBatch {
	if i := slices.IndexFunc(l.placed, func(b *sentBatch) bool { return b.end() > offset }); i >= 0 {
		return l.placed[i]
	}
	if i := slices.IndexFunc(l.doubts, func(b *sentBatch) bool { return b.is(served) }); i >= 0 {
		return l.place(i)
	}
	return nil
}

// readThrough notes that a consumer has reached the end. What outlived a restart is on the disk.
func (l *plainLog) readThrough() {
	if l.unread {
		l.unread, l.doubts, l.safe = false, nil, l.end()
	}
}

// shutDown notes a shutdown that reported no error, which leaves everything on the disk.
func (l *plainLog) shutDown() {
	if !l.unread {
		l.safe, l.recorded = l.end(), l.end()
	}
}

func (l *plainLog) restart(powerLost, damaged bool) {
	if l.unread = true; powerLost {
		l.due = min(l.due, l.safe)
	}
	if damaged {
		l.due = min(l.due, l.recorded)
	}
}
