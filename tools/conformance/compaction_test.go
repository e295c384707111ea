package conformance

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
)

const tinySegments = "internal.segment.bytes=4096"

func (c *client) createCompactedTopic(settings ...string) topic {
	c.Helper()
	return c.createTopic(1, append(settings, "cleanup.policy=compact", "min.cleanable.dirty.ratio=0", tinySegments)...)
}

// seal appends a record that has a tiny segment to itself.
func (c *client) seal(t topic) {
	c.Helper()
	filler := bulky(3990, recentMs)
	filler[0].Key = []byte(scaffoldPrefix + "filler")
	c.produce(t, 0, plain(filler))
}

// awaitCompactionPass returns once a pass has covered all that is in the log
// now. It appends three records.
func (c *client) awaitCompactionPass(t topic) {
	c.Helper()
	replaced := c.put(t, scaffoldPrefix+"canary=old")
	c.put(t, scaffoldPrefix+"canary=new")
	c.seal(t)
	eventually(c, "a replaced record is still there", func() bool {
		return slices.ContainsFunc(c.allBatches(t, 0), func(b batch.Batch) bool { return b.BaseOffset() == replaced && b.Count() > 0 })
	}, false)
}

func (c *client) awaitContents(t topic, want string) {
	c.Helper()
	eventually(c, "contents", func() string { return c.contents(t, 0) }, want)
}

func TestCompactionKeepsTheLastValueOfEachKeyAtItsOffset(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createCompactedTopic()
		c.put(topic, "a=1")
		c.put(topic, "b=1", "c=1", "a=2")
		c.seal(topic)
		c.put(topic, "a=3", "b=2", "b=3")
		c.awaitCompactionPass(topic)
		equal(c, "contents", c.contents(topic, 0), "2:c=1 5:a=3 7:b=3")
		equal(c, "start and end", []int64{c.startOffset(topic, 0), c.endOffset(topic, 0)}, []int64{0, 11})
		equal(c, "lookup by time", c.lookUp(topic, 0, recentMs), position{2, recentMs, 0})

		for offset, want := range map[int64]int64{0: 1, 3: 1, 6: 5} {
			fetched := c.fetch(fetchRequest(topic, limited(1, from(0, offset))))
			c.wantOK("Fetch in a gap", fetched.ErrorCode)
			equal(c, fmt.Sprint("batch served for offset ", offset), baseOffsets(fetched.RecordBatches), []int64{want})
		}
	})
}

func TestCompactedBatchKeepsItsCodecItsOffsetRangeAndWhatItsRecordsCarry(t *testing.T) {
	onEachBroker(t, func(c *client) {
		for _, codec := range codecs {
			topic, records := c.createCompactedTopic(), keyed("a=1", "b=1", "c=1")
			for i := range records {
				records[i].TimestampMs += int64(i)
				records[i].Headers = []batch.Header{{Key: []byte("of"), Value: records[i].Key}}
			}
			c.produce(topic, 0, compressed(codec, records))
			c.put(topic, "a=2", "c=2")
			c.awaitCompactionPass(topic)

			first := c.allBatches(topic, 0)[0]
			equal(c, "codec", first.Codec(), codec)
			equal(c, "base offset, last offset and count", []int64{first.BaseOffset(), first.LastOffset(), int64(first.Count())}, []int64{0, 2, 1})
			equal(c, "good CRC", first.ChecksumOK(), true)
			records[1].Offset = 1
			c.must(new(batch.Reader).Each(first, func(r *batch.Record) bool {
				equal(c, "the record that is left", *r, records[1])
				return true
			}))
		}
	})
}

func TestCompactionLeavesTheActiveSegmentAndYoungRecordsAlone(t *testing.T) {
	onEachBroker(t, func(c *client) {
		active, young := c.createCompactedTopic(), c.createCompactedTopic("min.compaction.lag.ms=3600000")
		old := keyed("old=1", "old=2")
		old[0].TimestampMs, old[1].TimestampMs = expiredMs, expiredMs
		for _, t := range []topic{active, young} {
			c.produce(t, 0, plain(slices.Concat(old, []batch.Record{{Key: []byte(scaffoldPrefix), Value: make([]byte, 3970), TimestampMs: expiredMs}})))
			c.put(t, "k=1", "k=2")
		}
		c.seal(young)
		c.awaitContents(active, "1:old=2 3:k=1 4:k=2")
		c.awaitContents(young, "1:old=2 3:k=1 4:k=2")
	})
}

func TestTombstoneIsKeptForDeleteRetentionFromItsFirstCleaningHoweverOldItIs(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, tombstone := c.createCompactedTopic("delete.retention.ms=3600000"), keyed("k")
		tombstone[0].TimestampMs = expiredMs
		c.put(topic, "k=1")
		c.produce(topic, 0, plain(tombstone))
		for range 3 {
			c.awaitCompactionPass(topic)
			equal(c, "contents", c.contents(topic, 0), "1:k")
		}
		c.must(new(batch.Reader).Each(c.allBatches(topic, 0)[0], func(r *batch.Record) bool {
			equal(c, "its timestamp", r.TimestampMs, expiredMs)
			return true
		}))
	})
}

func TestTombstoneGoesAfterDeleteRetentionButAnEmptyValueStays(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createCompactedTopic("delete.retention.ms=1")
		c.put(topic, "deleted=1", "emptied=1")
		c.put(topic, "deleted", "emptied=")
		eventually(c, "contents", func() string {
			c.awaitCompactionPass(topic)
			return c.contents(topic, 0)
		}, "3:emptied=")
	})
}

func TestCompactionKeepsAnActiveProducersLastBatchEmptied(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, producer := c.createCompactedTopic(), c.newProducer()
		sent := func(sequence int32) []byte {
			producer.BaseSequence = sequence
			return batch.Append(nil, producer, batch.None, keyed("k=1", "k=2"))
		}
		c.produce(topic, 0, sent(0))
		c.produce(topic, 0, sent(2))
		c.put(topic, "k=3")
		c.awaitCompactionPass(topic)
		equal(c, "contents", c.contents(topic, 0), "4:k=3")
		last := c.allBatches(topic, 0)[0]
		equal(c, "its offsets, count, producer and last sequence",
			[]int64{last.BaseOffset(), last.LastOffset(), int64(last.Count()), last.ProducerID(), int64(last.LastSequence())},
			[]int64{2, 3, 0, producer.ID, 3})
		equal(c, "offset of that batch, resent", c.produce(topic, 0, sent(2)), 2)
	})
}

func TestCompactAndDeleteDoesBoth(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1, "cleanup.policy=compact,delete", "min.cleanable.dirty.ratio=0", tinySegments, keepOneHour)
		expired := keyed("expired=1")
		expired[0].TimestampMs = expiredMs
		c.produce(topic, 0, plain(expired))
		c.awaitStartOffset(topic, 1)
		c.put(topic, "k=1", "k=2")
		c.awaitCompactionPass(topic)
		equal(c, "contents", c.contents(topic, 0), "2:k=2")
	})
}

func TestAbortedValueDoesNotReplaceACommittedOne(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, p := c.createCompactedTopic(), c.newTransactor(protocol)
		p.write(topic, 0, "k=1", "other=1")
		p.end(commit)
		p.write(topic, 0, "k=2", "other")
		p.end(abort)
		c.awaitCompactionPass(topic)
		equal(c, "contents", c.contents(topic, 0), "0:k=1 1:other=1 2:COMMIT 5:ABORT")
		equal(c, "delivered", c.committedContents(topic, 0), "0:k=1 1:other=1")
	})
}

func TestCompactionStopsAtAnOpenTransaction(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, p := c.createCompactedTopic("min.compaction.lag.ms=3600000"), c.newTransactor(protocol)
		c.put(topic, "k=1", "k=2")
		c.seal(topic)
		p.write(topic, 0, "k=undecided")
		c.put(topic, "later=1", "later=2")
		c.seal(topic)
		c.alter(topic, unset("min.compaction.lag.ms"))
		c.awaitContents(topic, "1:k=2 3:k=undecided 4:later=1 5:later=2")
		p.end(abort)
		c.awaitCompactionPass(topic)
		equal(c, "delivered", c.committedContents(topic, 0), "1:k=2 5:later=2")
	})
}

// All markers of one kind have the same key.
func TestMarkersDoNotReplaceEachOther(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, p := c.createCompactedTopic(), c.newTransactor(protocol)
		for i, decision := range []bool{abort, commit, abort, commit} {
			p.write(topic, 0, fmt.Sprintf("k%d=v", i))
			p.end(decision)
		}
		for range 2 {
			c.awaitCompactionPass(topic)
			equal(c, "contents", c.contents(topic, 0), "1:ABORT 2:k1=v 3:COMMIT 5:ABORT 6:k3=v 7:COMMIT")
			equal(c, "delivered", c.committedContents(topic, 0), "2:k1=v 6:k3=v")
		}
	})
}

func TestMarkerGoesOnlyAfterItsRecordsAndLeavesLaterOnesVisible(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, p := c.createCompactedTopic("delete.retention.ms=1"), c.newTransactor(protocol)
		p.write(topic, 0, "a=aborted")
		c.seal(topic)
		p.end(abort)
		p.write(topic, 0, "b=committed")
		p.end(commit)
		eventually(c, "contents", func() string {
			c.awaitCompactionPass(topic)
			equal(c, "delivered", c.committedContents(topic, 0), "3:b=committed")
			return c.contents(topic, 0)
		}, "3:b=committed 4:COMMIT")
	})
}

// A reader that waits to reach an offset needs a batch that takes it there.
// Kafka keeps one here only under the old protocol, as the producer's last batch.
func TestPenstockReaderReachesTheStableOffsetThoughTheLastRecordsBelowItAreCleanedAway(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, aborted, open := c.createCompactedTopic(), c.newTransactor(protocol), c.newTransactor(protocol)
		aborted.write(topic, 0, "k=aborted", fmt.Sprintf("%s=%03970d", scaffoldPrefix, 0)) // fills its segment
		open.write(topic, 0, "k=open")
		aborted.end(abort)
		c.awaitContents(topic, "2:k=open 3:ABORT")
		equal(c, "stable offset", c.stableOffset(topic, 0), 2)
		equal(c, "delivered", c.committedContents(topic, 0), "")
	})
}

func compactedLogsSurvive(c *client) func(*client) {
	topic, p, producer := c.createCompactedTopic(), c.newTransactor(txnV2), c.newProducer()
	c.produce(topic, 0, batch.Append(nil, producer, batch.None, keyed("a=1", "b=1")))
	c.put(topic, "a=2", "b")
	p.write(topic, 0, "a=aborted")
	p.end(abort)
	c.awaitCompactionPass(topic)
	return func(c *client) {
		c.awaitTopic(topic, 1)
		equal(c, "contents", c.contents(topic, 0), "2:a=2 3:b 5:ABORT")
		producer.BaseSequence = 3
		c.wantRefused(topic, batch.Append(nil, producer, batch.None, keyed("a=gap")), kerr.OutOfOrderSequenceNumber)
		c.put(topic, "a=3")
		c.awaitCompactionPass(topic)
		equal(c, "delivered after another pass", c.committedContents(topic, 0), "3:b 9:a=3")
	}
}
