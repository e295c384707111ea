package group

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/penstock-io/penstock/core/batch"
)

// A key starts with its type, and a value with its version, each a big-endian int16. A record
// holds the whole state of its key, so only the newest matters, and a null value deletes the key.
const (
	legacyOffsetKeyType = 0 // laid out as offsetKeyType
	offsetKeyType       = 1
	classicGroupKeyType = 2
	groupEpochKeyType   = 3 // this and the rest are a consumer group's
	profileKeyType      = 5
	targetEpochKeyType  = 6
	targetKeyType       = 7
	progressKeyType     = 8

	newestValueVersion = 4

	// maxStringBytes is the longest string that a record can hold. Requests can carry longer ones.
	maxStringBytes = math.MaxInt16

	// maxIdleBufferBytes keeps one large group record from pinning its buffer for good.
	maxIdleBufferBytes = 1 << 20

	// writeRetryDelay is when a write that no client will repeat is tried again.
	writeRetryDelay = time.Second
)

// recordBuffer gathers the records of the next batch. It is empty between calls to the Coordinator.
type recordBuffer struct {
	records []batch.Record
	bytes   []byte
}

// add stages a record. A nil value is a tombstone.
func (b *recordBuffer) add(now time.Time, key, value []byte) {
	b.records = append(b.records, batch.Record{TimestampMs: now.UnixMilli(), Key: key, Value: value})
}

// keep takes b.bytes with one key or value appended, and returns that key or value. Callers encode
// it themselves because passing it here as an interface would move it to the heap.
func (b *recordBuffer) keep(extended []byte) []byte {
	start := len(b.bytes)
	b.bytes = extended
	return extended[start:]
}

// reserve makes room at once for a large batch, which would otherwise be copied many times as it grew.
func (b *recordBuffer) reserve(records, bytes int) {
	b.records, b.bytes = slices.Grow(b.records, records), slices.Grow(b.bytes, bytes)
}

func (b *recordBuffer) reset() {
	if cap(b.bytes) > maxIdleBufferBytes {
		*b = recordBuffer{}
		return
	}
	clear(b.records)
	b.records, b.bytes = b.records[:0], b.bytes[:0]
}

// writeStaged appends the staged records and applies them from their bytes, as Replay would, so
// the live state cannot drift from what a restart rebuilds. After an error nothing has changed.
func (c *Coordinator) writeStaged() error { return c.writeStagedAs(batch.NoProducer) }

func (c *Coordinator) writeStagedAs(producer batch.Producer) error {
	if len(c.staged.records) == 0 {
		return nil
	}
	defer c.staged.reset()
	var err error
	if producer.Transactional {
		err = c.log.AppendInTransaction(producer.ID, producer.Epoch, c.staged.records)
	} else {
		err = c.log.Append(c.staged.records)
	}
	if err != nil {
		return err
	}
	for i := range c.staged.records {
		if err := c.apply(producer, &c.staged.records[i]); err != nil {
			panic(fmt.Sprintf("group: wrote a record that cannot be read: %v", err))
		}
	}
	return nil
}

// Replay loads one batch of the log. It is called for each batch in order before Start, and after
// that for each transaction marker as soon as it is appended.
func (c *Coordinator) Replay(b batch.Batch) error {
	if b.IsControl() {
		if marker, ok := b.Marker(); ok {
			c.pending.end(marker.ProducerID, marker.Commit, &c.offsets)
		}
		return nil
	}
	producer := batch.Producer{ID: b.ProducerID(), Transactional: b.IsTransactional()}
	var reader batch.Reader
	var applyErr error
	readErr := reader.Each(b, func(record *batch.Record) bool {
		if err := c.apply(producer, record); err != nil {
			applyErr = fmt.Errorf("record at offset %d: %w", record.Offset, err)
		}
		return applyErr == nil
	})
	return errors.Join(readErr, applyErr)
}

// apply is how all durable state changes, but for markers. It keeps no reference to the record.
func (c *Coordinator) apply(producer batch.Producer, record *batch.Record) error {
	if len(record.Key) < 2 || (record.Value != nil && len(record.Value) < 2) {
		return errors.New("the key or value is too short to hold a version")
	}
	if record.Value != nil {
		if version := binary.BigEndian.Uint16(record.Value); version > newestValueVersion {
			return fmt.Errorf("value version %d is newer than this broker", version)
		}
	}
	keyType := binary.BigEndian.Uint16(record.Key)
	if producer.Transactional && (keyType > offsetKeyType || record.Value == nil) {
		return errors.New("a transactional record is not an offset")
	}
	switch keyType {
	case legacyOffsetKeyType, offsetKeyType:
		return c.applyOffset(producer, record)
	case classicGroupKeyType:
		return c.applyClassicGroup(record)
	case groupEpochKeyType, profileKeyType, targetEpochKeyType, targetKeyType, progressKeyType:
		return c.applyConsumerGroup(record)
	default:
		return fmt.Errorf("key type %d is newer than this broker", keyType)
	}
}
