package partition

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// A snapshot is a run of zigzag varints. Whoever stores it adds the checksum.
//
//	version
//	epoch count     (epoch | first offset)...                       by rising epoch
//	producer count  (id | epoch | last write ms | last offset | last timestamp ms      by rising id
//	                 | transaction start | coordinator epoch | batch count
//	                    (base sequence | last offset delta | base offset | timestamp ms)...)...   newest first
//	aborted count   (producer id | first offset less the previous entry's | last offset less the first)...
//
// The transactions that wait for the high watermark are left out: after a restart it is past every marker.
// New state goes in further sections at the end, under a new version.
const snapshotVersion = 1

// The errors that Restore wraps.
var (
	ErrNewerSnapshot   = errors.New("the partition snapshot was written by a newer version of Penstock")
	ErrCorruptSnapshot = errors.New("the partition snapshot is corrupt")
)

// Snapshot appends the whole state to dst. Equal states give equal bytes.
func (s *State) Snapshot(dst []byte) []byte {
	dst = appendNumbers(dst, snapshotVersion, int64(len(s.epochs)))
	for _, e := range s.epochs {
		dst = appendNumbers(dst, int64(e.epoch), e.offset)
	}
	dst = appendNumbers(dst, int64(len(s.producers.entries)))
	for p := range s.producers.byID() {
		dst = appendNumbers(dst, p.id, int64(p.epoch), p.lastWriteMs, p.lastOffset, p.lastTimestampMs,
			p.transactionStart, int64(p.coordinatorEpoch), int64(p.recentCount))
		for _, b := range p.recent[:p.recentCount] {
			dst = appendNumbers(dst, int64(b.baseSequence), int64(b.lastOffsetDelta), b.baseOffset, b.timestampMs)
		}
	}
	dst = appendNumbers(dst, int64(len(s.aborted)))
	previousFirst := int64(undefined)
	for _, a := range s.aborted {
		dst = appendNumbers(dst, a.ProducerID, a.FirstOffset-previousFirst, a.LastOffset-a.FirstOffset)
		previousFirst = a.FirstOffset
	}
	return dst
}

func appendNumbers(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

// Restore replaces the state with a snapshot's. After an error the state is as it was.
func (s *State) Restore(snapshot []byte) error {
	r := snapshotReader{rest: snapshot}
	version := read[int32](&r)
	if version > snapshotVersion {
		return fmt.Errorf("%w: its format is %d, and this build reads %d", ErrNewerSnapshot, version, snapshotVersion)
	}
	r.require(version == snapshotVersion, "it has no known version")
	restored := State{epochs: r.epochs(), producers: r.producers(), aborted: r.aborted(), maxProducers: s.maxProducers}
	r.require(len(r.rest) == 0, "bytes follow its end")
	if r.err != nil {
		return r.err
	}
	for i := range restored.producers.entries {
		if p := &restored.producers.entries[i]; p.inTransaction() {
			restored.unstable.begin(p.transactionStart)
		}
	}
	slices.Sort(restored.unstable.open)
	*s = restored
	return nil
}

// snapshotReader keeps its first error, so that a caller checks once.
type snapshotReader struct {
	rest []byte
	err  error
}

func (r *snapshotReader) require(ok bool, fault string) {
	if !ok && r.err == nil {
		r.err = fmt.Errorf("%w: %s", ErrCorruptSnapshot, fault)
	}
}

func read[T uint8 | uint32 | int16 | int32 | int64](r *snapshotReader) T {
	n, size := binary.Varint(r.rest)
	r.require(size > 0, "it is cut short")
	r.require(int64(T(n)) == n, "a number is out of range")
	if r.err != nil {
		return 0
	}
	r.rest = r.rest[size:]
	return T(n)
}

func (r *snapshotReader) epochs() epochHistory {
	var history epochHistory
	previous := epochStart{epoch: undefined, offset: undefined}
	for left := read[uint32](r); left > 0 && r.err == nil; left-- {
		e := epochStart{epoch: read[int32](r), offset: read[int64](r)}
		r.require(e.epoch > previous.epoch && e.offset > previous.offset, "its leader epochs are out of order")
		history, previous = append(history, e), e
	}
	return history
}

func (r *snapshotReader) producers() producerTable {
	var table producerTable
	previousID := int64(-1)
	for left := read[uint32](r); left > 0 && r.err == nil; left-- {
		p := producer{
			id:               read[int64](r),
			epoch:            read[int16](r),
			lastWriteMs:      read[int64](r),
			lastOffset:       read[int64](r),
			lastTimestampMs:  read[int64](r),
			transactionStart: read[int64](r),
			coordinatorEpoch: read[int32](r),
			recentCount:      read[uint8](r),
		}
		r.require(p.id > previousID, "its producers are out of order")
		r.require(undefined <= p.transactionStart && p.transactionStart <= p.lastOffset, "a transaction starts outside the log")
		r.require(p.recentCount <= recentBatches, "a producer has too many batches")
		for i := range min(p.recentCount, recentBatches) {
			p.recent[i] = storedBatch{
				baseSequence:    read[int32](r),
				lastOffsetDelta: read[int32](r),
				baseOffset:      read[int64](r),
				timestampMs:     read[int64](r),
			}
		}
		previousID = table.add(p).id
	}
	return table
}

func (r *snapshotReader) aborted() abortedIndex {
	var index abortedIndex
	previousFirst := int64(undefined)
	for left := read[uint32](r); left > 0 && r.err == nil; left-- {
		a := Aborted{ProducerID: read[int64](r), FirstOffset: previousFirst + read[int64](r)}
		a.LastOffset = a.FirstOffset + read[int64](r)
		r.require(previousFirst < a.FirstOffset && a.FirstOffset < a.LastOffset, "its aborted transactions are out of order")
		index, previousFirst = append(index, abortedEntry{Aborted: a}), a.FirstOffset
	}
	index.link(0)
	return index
}
