package conformance

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/tools/wire"
)

var codecs = []batch.Codec{batch.None, batch.Gzip, batch.Snappy, batch.LZ4, batch.Zstd}

// recentMs is a timestamp that default retention keeps for the whole run.
var recentMs = time.Now().Add(-time.Minute).UnixMilli()

// numbered returns keyless records with recent timestamps.
func numbered(count int) []batch.Record {
	records := make([]batch.Record, count)
	for i := range records {
		records[i] = batch.Record{TimestampMs: recentMs, Value: fmt.Appendf(nil, "value %d", i)}
	}
	return records
}

// timed returns a record for each timestamp.
func timed(timestampsMs ...int64) []batch.Record {
	records := numbered(len(timestampsMs))
	for i, ms := range timestampsMs {
		records[i].TimestampMs = ms
	}
	return records
}

// keyed returns a record for each "key=value". A key alone is a tombstone.
func keyed(pairs ...string) []batch.Record {
	records := make([]batch.Record, len(pairs))
	for i, pair := range pairs {
		key, value, hasValue := strings.Cut(pair, "=")
		records[i] = batch.Record{TimestampMs: recentMs, Key: []byte(key)}
		if hasValue {
			records[i].Value = []byte(value)
		}
	}
	return records
}

// bulky returns one record whose value does not compress.
func bulky(valueBytes int, timestampMs int64) []batch.Record {
	value := make([]byte, valueBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value) // never fails
	return []batch.Record{{TimestampMs: timestampMs, Value: value}}
}

func plain(records []batch.Record) []byte {
	return compressed(batch.None, records)
}

func compressed(codec batch.Codec, records []batch.Record) []byte {
	return batch.Append(nil, batch.NoProducer, codec, records)
}

// sequenced returns an idempotent producer's batch of count records.
func sequenced(producer batch.Producer, baseSequence int32, count int) []byte {
	producer.BaseSequence = baseSequence
	return batch.Append(nil, producer, batch.None, numbered(count))
}

// edited returns a copy of a valid batch with edit applied, and a length and a
// CRC that are right for the result.
func edited(valid []byte, edit func(*kmsg.RecordBatch)) []byte {
	const lengthAt, lengthEnd, crcAt, crcEnd = 8, 12, 17, 21

	var fields kmsg.RecordBatch
	if err := fields.ReadFrom(slices.Clone(valid)); err != nil {
		panic(err)
	}
	edit(&fields)
	b := fields.AppendTo(nil)
	binary.BigEndian.PutUint32(b[lengthAt:], uint32(len(b)-lengthEnd))
	binary.BigEndian.PutUint32(b[crcAt:], crc32.Checksum(b[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return b
}

// compressedBy returns a batch that claims codec and holds what compress makes.
func compressedBy(codec batch.Codec, records []batch.Record, compress func([]byte) []byte) []byte {
	return edited(plain(records), func(b *kmsg.RecordBatch) {
		b.Attributes |= int16(codec)
		b.Records = compress(b.Records)
	})
}

// stored returns sent as a broker must serve it: with its offset and its leader
// epoch, and nothing else changed.
func stored(sent []byte, baseOffset int64, leaderEpoch int32) batch.Batch {
	return edited(sent, func(b *kmsg.RecordBatch) { b.FirstOffset, b.PartitionLeaderEpoch = baseOffset, leaderEpoch })
}

// baseOffsets lists where each whole batch in fetched starts.
func baseOffsets(fetched []byte) []int64 {
	var offsets []int64
	for _, b := range wire.Batches(fetched) {
		offsets = append(offsets, b.BaseOffset())
	}
	return offsets
}
