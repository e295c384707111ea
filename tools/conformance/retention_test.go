package conformance

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	smallSegments = "segment.bytes=1048576" // the least that Kafka allows
	keepOneHour   = "retention.ms=3600000"
)

// expiredMs is too old for keepOneHour.
var expiredMs = recentMs - 2*time.Hour.Milliseconds()

// segmentFiller returns a batch of one record; no two fit in a small segment.
func segmentFiller(timestampMs int64) []byte {
	return plain(bulky(600<<10, timestampMs))
}

func (c *client) awaitStartOffset(t topic, want int64) {
	c.Helper()
	eventually(c, "start offset", func() int64 { return c.startOffset(t, 0) }, want)
}

// awaitRetentionPass returns once the broker has applied retention to every
// topic: one whole pass lies between two deletions from a topic of its own.
func (c *client) awaitRetentionPass() {
	c.Helper()
	canary := c.createTopic(1, keepOneHour)
	for range 2 {
		c.awaitStartOffset(canary, c.produce(canary, 0, plain(timed(expiredMs)))+1)
	}
}

func TestRetentionByTimeDeletesOnlyLeadingExpiredSegments(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, expired, recent := c.createTopic(1, smallSegments, keepOneHour), segmentFiller(expiredMs), segmentFiller(recentMs)
		for _, sent := range [][]byte{expired, expired, recent, expired, recent} {
			c.produce(topic, 0, sent)
		}
		c.awaitStartOffset(topic, 2)
		c.awaitRetentionPass()
		c.wantLog(topic, 0, recent, expired, recent)

		c.wantCode("Fetch below the start", c.fetch(fetchRequest(topic, from(0, 1))).ErrorCode, kerr.OffsetOutOfRange)
		equal(c, "log start in Fetch", c.fetch(fetchRequest(topic, from(0, 5))).LogStartOffset, 2)
		equal(c, "log start in Produce", c.tryProduce(produceRequest(topic, 0, plain(numbered(1)))).LogStartOffset, 2)
		equal(c, "lookup of a deleted time", c.lookUp(topic, 0, expiredMs), position{2, recentMs, 0})
	})
}

func TestRetentionEmptiesAnExpiredLogAndOffsetsGoOn(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, recent := c.createTopic(1, keepOneHour), plain(numbered(1))
		c.produce(topic, 0, plain(timed(expiredMs, expiredMs, expiredMs)))
		c.awaitStartOffset(topic, 3)
		equal(c, "end offset", c.endOffset(topic, 0), 3)
		c.wantOK("Fetch at the end", c.fetch(fetchRequest(topic, from(0, 3))).ErrorCode)
		equal(c, "next offset", c.produce(topic, 0, recent), 3)
		c.wantLog(topic, 0, recent)
	})
}

func TestRetentionKeepsWhatItHasNoRightToDelete(t *testing.T) {
	onEachBroker(t, func(c *client) {
		ancient, mixed := timed(1), plain(timed(expiredMs, recentMs, expiredMs))
		ancient[0].Key = []byte("key")
		unlimited, compacted := c.createTopic(1, "retention.ms=-1"), c.createTopic(1, keepOneHour, "cleanup.policy=compact")
		partlyExpired := c.createTopic(1, keepOneHour)
		c.produce(unlimited, 0, plain(ancient))
		c.produce(compacted, 0, plain(ancient))
		c.produce(partlyExpired, 0, mixed)
		c.awaitRetentionPass()
		c.wantLog(unlimited, 0, plain(ancient))
		c.wantLog(compacted, 0, plain(ancient))
		c.wantLog(partlyExpired, 0, mixed)
	})
}

func TestRetentionBySizeNeverGoesBelowItsLimit(t *testing.T) {
	onEachBroker(t, func(c *client) {
		sent := segmentFiller(recentMs)
		topic := c.createTopic(1, smallSegments, fmt.Sprintf("retention.bytes=%d", 2*len(sent)+1))
		for range 5 {
			c.produce(topic, 0, sent)
		}
		c.awaitStartOffset(topic, 2)
		c.awaitRetentionPass()
		c.wantLog(topic, 0, sent, sent, sent)
	})
}

func TestLogReadsOnAcrossSegmentRolls(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, producer := c.createTopic(1, smallSegments), c.newProducer()
		var log [][]byte
		for sequence := range int32(4) {
			for _, sent := range [][]byte{segmentFiller(recentMs), sequenced(producer, sequence, 1)} {
				equal(c, "offset", c.produce(topic, 0, sent), int64(len(log)))
				log = append(log, sent)
			}
		}
		c.wantLog(topic, 0, log...)
		for offset := range int64(len(log)) {
			fetched := c.fetch(fetchRequest(topic, limited(1, from(0, offset))))
			equal(c, "fetched", baseOffsets(fetched.RecordBatches), []int64{offset})
		}
		equal(c, "offset of a batch resent three segments later", c.produce(topic, 0, log[1]), 1)
	})
}

// Retention by size spares the last segment, so the start moves only after a roll.
func TestSegmentRollsByAge(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1, "segment.ms=100", "retention.bytes=1")
		eventually(c, "the first segment is gone", func() bool {
			c.produce(topic, 0, plain(timed(time.Now().UnixMilli())))
			return c.startOffset(topic, 0) > 0
		}, true)
	})
}

func TestFetchUnderWaySurvivesRetention(t *testing.T) {
	const fetches = 16 // their answers overflow any socket buffer
	onEachBroker(t, func(c *client) {
		topic, sent, reader := c.createTopic(1, smallSegments, "retention.bytes=1"), segmentFiller(recentMs), c.another()
		c.produce(topic, 0, sent)
		for range fetches {
			reader.send(fetchRequest(topic, limited(1, from(0, 0))))
		}
		c.produce(topic, 0, sent)
		c.awaitStartOffset(topic, 1)
		for range fetches {
			p := only(c, reader.receiveFetched())
			c.wantCode("Fetch", p.ErrorCode, nil, kerr.OffsetOutOfRange)
			equal(c, "has the batch intact", slices.Equal(p.RecordBatches, stored(sent, 0, 0)), p.ErrorCode == 0)
		}
	})
}
