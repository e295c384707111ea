package conformance

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

func withBadCRC(valid []byte) []byte {
	damaged := slices.Clone(valid)
	damaged[len(damaged)-2] ^= 1
	return damaged
}

func TestBadBatchIsRefusedAndLeavesTheLogUntouched(t *testing.T) {
	const controlBit = 0x20
	good := plain(numbered(3))
	with := func(edit func(*kmsg.RecordBatch)) []byte { return edited(good, edit) }
	cases := []struct {
		name    string
		records []byte
		want    *kerr.Error
	}{
		{"wrong CRC", withBadCRC(good), kerr.CorruptMessage},
		{"no batch", []byte{}, kerr.InvalidRecord},
		{"cut header", good[:30], kerr.InvalidRecord},
		{"cut records", good[:len(good)-1], kerr.InvalidRecord},
		{"two batches", slices.Concat(good, good), kerr.InvalidRecord},
		{"magic 0", with(func(b *kmsg.RecordBatch) { b.Magic = 0 }), kerr.InvalidRecord},
		{"magic 1", with(func(b *kmsg.RecordBatch) { b.Magic = 1 }), kerr.InvalidRecord},
		{"magic 3", with(func(b *kmsg.RecordBatch) { b.Magic = 3 }), kerr.CorruptMessage},
		{"base offset", with(func(b *kmsg.RecordBatch) { b.FirstOffset = 5 }), kerr.InvalidRecord},
		{"count above the offset delta", with(func(b *kmsg.RecordBatch) { b.NumRecords++ }), kerr.InvalidRecord},
		{"offset delta above the count", with(func(b *kmsg.RecordBatch) { b.LastOffsetDelta++ }), kerr.InvalidRecord},
		{"fewer records than claimed", with(func(b *kmsg.RecordBatch) { b.NumRecords++; b.LastOffsetDelta++ }), kerr.InvalidRecord},
		{"more records than claimed", with(func(b *kmsg.RecordBatch) { b.NumRecords--; b.LastOffsetDelta-- }), kerr.InvalidRecord},
		{"no records", with(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta, b.Records = 0, -1, nil }), kerr.InvalidRecord},
		{"bytes after the last record", with(func(b *kmsg.RecordBatch) { b.Records = append(b.Records, 1) }), kerr.InvalidRecord},
		{"last record cut", with(func(b *kmsg.RecordBatch) { b.Records = b.Records[:len(b.Records)-1] }), kerr.InvalidRecord},
		{"control batch", with(func(b *kmsg.RecordBatch) { b.Attributes |= controlBit }), kerr.InvalidRecord},
		{"producer id with no sequence", with(func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch = 7, 0 }), kerr.InvalidRecord},
	}
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		c.produce(topic, 0, good)
		for _, bad := range cases {
			c.run(bad.name, func(c *client) { c.wantRefused(topic, bad.records, bad.want) })
		}
		equal(c, "offset of the next good batch", c.produce(topic, 0, good), 3)
		c.wantLog(topic, 0, good, good)
	})
}

func TestRecordCountIsCheckedInsideCompression(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		for _, codec := range codecs {
			c.run(fmt.Sprint(codec), func(c *client) {
				lying := edited(compressed(codec, numbered(3)), func(b *kmsg.RecordBatch) { b.NumRecords--; b.LastOffsetDelta-- })
				c.wantRefused(topic, lying, kerr.InvalidRecord)
			})
		}
	})
}

func TestMaxMessageBytesIsMeasuredOnTheCompressedBatch(t *testing.T) {
	onEachBroker(t, func(c *client) {
		atLimit := plain(bulky(5000, recentMs))
		topic := c.createTopic(1, fmt.Sprintf("max.message.bytes=%d", len(atLimit)))
		c.produce(topic, 0, atLimit)
		c.wantRefused(topic, plain(bulky(5001, recentMs)), kerr.MessageTooLarge)

		zeros := []batch.Record{{TimestampMs: recentMs, Value: make([]byte, 100_000)}}
		c.wantRefused(topic, plain(zeros), kerr.MessageTooLarge)
		c.produce(topic, 0, compressed(batch.Gzip, zeros))
	})
}

func TestDefaultMaxMessageBytesIsAboutOneMebibyte(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		c.produce(topic, 0, plain(bulky(1<<20-100, recentMs)))
		c.wantRefused(topic, plain(bulky(1<<20, recentMs)), kerr.MessageTooLarge)
	})
}

func TestBatchLargerThanASegmentIsRefused(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1, "max.message.bytes=2000000", smallSegments)
		c.wantRefused(topic, plain(bulky(1<<20, recentMs)), kerr.RecordListTooLarge)
	})
}

func TestKeylessRecordIsRefusedByACompactedTopic(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, records := c.createTopic(1, "cleanup.policy=compact"), numbered(3)
		records[0].Key, records[2].Key = []byte("key"), []byte{}
		refusal := c.wantRefused(topic, plain(records), kerr.InvalidRecord)
		equal(c, "index of the record blamed", only(c, refusal.ErrorRecords).RelativeOffset, 1)
		c.produce(topic, 0, plain(records[2:]))
	})
}

func TestTimestampFarFromTheBrokersClockIsRefused(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1, "message.timestamp.before.max.ms=3600000")
		for _, skew := range []time.Duration{2 * time.Hour, -2 * time.Hour} {
			refusal := c.wantRefused(topic, plain(timed(recentMs, recentMs+skew.Milliseconds())), kerr.InvalidTimestamp)
			equal(c, "index of the record blamed", only(c, refusal.ErrorRecords).RelativeOffset, 1)
		}
	})
}

// sarama before 1.45.1 sends -1.
func TestWrongMaxTimestampIsRecomputedFromTheRecords(t *testing.T) {
	onEachBroker(t, func(c *client) {
		for _, codec := range []batch.Codec{batch.None, batch.Gzip} {
			for _, claimedMs := range []int64{-1, recentMs + 1000} {
				topic, honest := c.createTopic(1), compressed(codec, timed(recentMs, recentMs+8, recentMs+4))
				c.produce(topic, 0, edited(honest, func(b *kmsg.RecordBatch) { b.MaxTimestamp = claimedMs }))
				c.wantLog(topic, 0, honest)
				equal(c, "lookup inside the batch", c.lookUp(topic, 0, recentMs+5), position{1, recentMs + 8, 0})
				equal(c, "lookup after the batch", c.lookUp(topic, 0, recentMs+9), nowhere)
			}
		}
	})
}
