package txn

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

// A key is a transactional id, and its value the id's whole status. So only the newest record of a
// key matters, and a null value forgets the id. Both start with a big-endian int16 version.
const (
	keyVersion   = 0
	valueVersion = 1

	// lastEpochTag is a tagged field that holds a big-endian int16. Kafka 4.4 keeps the last epoch
	// only in memory, and its readers skip the tag.
	lastEpochTag = 4

	// maxIDBytes is the longest id that a key can hold. Requests can carry longer ones.
	maxIDBytes = math.MaxInt16
)

// write makes next the status of id. After an error nothing has changed.
func (c *Coordinator) write(now time.Time, id string, next status) error {
	next.updatedMs = now.UnixMilli()
	key := appendKey(c.scratch[:0], id)
	c.scratch = appendValue(key, &next)
	if err := c.append([]batch.Record{{TimestampMs: next.updatedMs, Key: key, Value: c.scratch[len(key):]}}); err != nil {
		return err
	}
	c.transactions[id].lastWrite = c.writes
	return nil
}

// append applies the records from their bytes, as Replay would, so the live state cannot drift from
// what a restart rebuilds.
func (c *Coordinator) append(records []batch.Record) error {
	if err := c.log.Append(records); err != nil {
		return err
	}
	c.writes++
	for i := range records {
		if err := c.apply(&records[i]); err != nil {
			panic(fmt.Sprintf("txn: wrote a record that cannot be read: %v", err))
		}
	}
	return nil
}

// afterSafe calls done, perhaps at once, when the append of that number is durable or the log is lost.
func (c *Coordinator) afterSafe(write uint64, done func(error)) {
	if write <= c.safeWrites {
		done(nil)
		return
	}
	writes := c.writes
	c.log.AfterSafe(func(err error) {
		if err != nil {
			c.stop(err)
		} else {
			c.safeWrites = writes
		}
		done(err)
	})
}

// Replay loads one batch of the log. It is called for each batch in order, before Start.
func (c *Coordinator) Replay(b batch.Batch) error {
	if b.IsControl() {
		return nil // WriteTxnMarkers can put one in any partition
	}
	var reader batch.Reader
	var applyErr error
	readErr := reader.Each(b, func(record *batch.Record) bool {
		if err := c.apply(record); err != nil {
			applyErr = fmt.Errorf("record at offset %d: %w", record.Offset, err)
		}
		return applyErr == nil
	})
	return errors.Join(readErr, applyErr)
}

// apply is the only way in which durable state changes. It keeps no reference to the record.
func (c *Coordinator) apply(record *batch.Record) error {
	var key kmsg.TxnMetadataKey
	if err := key.UnsafeReadFrom(record.Key); err != nil {
		return fmt.Errorf("transaction key: %w", err)
	}
	if key.Version != keyVersion {
		return fmt.Errorf("key version %d is newer than this broker", key.Version)
	}
	t := c.transactions[key.TransactionalID]
	if t != nil {
		c.unschedule(t)
		c.idCount.Add(-1)
		c.memory.Add(-weigh(t.id, t.partitions))
	}
	if record.Value == nil {
		delete(c.transactions, key.TransactionalID)
		return nil
	}
	decoded, err := decodeValue(record.Value)
	if err != nil {
		return fmt.Errorf("transaction %q: %w", key.TransactionalID, err)
	}
	if t == nil {
		t = &transaction{id: strings.Clone(key.TransactionalID)}
		t.timer.Fire = func(now time.Time) { c.attend(now, t) }
		c.transactions[t.id] = t
	}
	t.status, t.notBeforeMs = decoded, atOnceMs
	c.idCount.Add(1)
	c.memory.Add(weigh(t.id, t.partitions))
	c.reschedule(t)
	return nil
}

func appendKey(dst []byte, id string) []byte {
	key := kmsg.TxnMetadataKey{Version: keyVersion, TransactionalID: id}
	return key.AppendTo(dst)
}

func appendValue(dst []byte, s *status) []byte {
	value := kmsg.TxnMetadataValue{
		Version:             valueVersion,
		ProducerID:          s.producer.id,
		ProducerEpoch:       s.producer.epoch,
		TimeoutMillis:       s.timeoutMs,
		State:               s.state,
		LastUpdateTimestamp: s.updatedMs,
		StartTimestamp:      s.startMs,
		PreviousProducerID:  s.previousID,
		NextProducerID:      s.nextID,
		NextProducerEpoch:   noEpoch,
	}
	if s.state != empty {
		value.Topics = groupByTopic(s.partitions)
	}
	if s.v2 {
		value.ClientTransactionVersion = 2
	}
	if s.lastEpoch != noEpoch {
		value.UnknownTags.Set(lastEpochTag, binary.BigEndian.AppendUint16(nil, uint16(s.lastEpoch)))
	}
	return value.AppendTo(dst)
}

// groupByTopic takes sorted partitions, and never returns nil.
func groupByTopic(partitions []Partition) []kmsg.TxnMetadataValueTopic {
	topics := []kmsg.TxnMetadataValueTopic{}
	indexes, start := make([]int32, len(partitions)), 0
	for i, p := range partitions {
		indexes[i] = p.Index
		if end := i + 1; end == len(partitions) || partitions[end].Topic != p.Topic {
			topics = append(topics, kmsg.TxnMetadataValueTopic{Topic: p.Topic, Partitions: indexes[start:end:end]})
			start = end
		}
	}
	return topics
}

func decodeValue(src []byte) (status, error) {
	var value kmsg.TxnMetadataValue
	err := value.ReadFrom(src)
	switch {
	case value.Version < 0 || value.Version > valueVersion:
		return status{}, fmt.Errorf("value version %d is newer than this broker", value.Version)
	case err != nil:
		return status{}, err
	case value.State < empty || value.State > completeAbort:
		return status{}, fmt.Errorf("state %d is never stored", value.State)
	}
	s := status{
		producer:   producer{id: value.ProducerID, epoch: value.ProducerEpoch},
		lastEpoch:  noEpoch,
		nextID:     value.NextProducerID,
		previousID: value.PreviousProducerID,
		state:      value.State,
		v2:         value.ClientTransactionVersion >= 2,
		timeoutMs:  value.TimeoutMillis,
		startMs:    value.StartTimestamp,
		updatedMs:  value.LastUpdateTimestamp,
	}
	for _, topic := range value.Topics {
		s.partitions = slices.Grow(s.partitions, len(topic.Partitions))
		for _, index := range topic.Partitions {
			s.partitions = append(s.partitions, Partition{Topic: topic.Topic, Index: index})
		}
	}
	slices.SortFunc(s.partitions, comparePartitions)
	value.UnknownTags.Each(func(tag uint32, field []byte) {
		if tag == lastEpochTag && len(field) == 2 {
			s.lastEpoch = int16(binary.BigEndian.Uint16(field))
		}
	})
	return s, nil
}
