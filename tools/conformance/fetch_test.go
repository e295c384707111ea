package conformance

import (
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// wantNoRecords checks for empty records: librdkafka cannot parse null ones.
func wantNoRecords(c *client, p kmsg.FetchResponseTopicPartition) {
	c.Helper()
	equal(c, "bytes of records", len(p.RecordBatches), 0)
	equal(c, "records are null", p.RecordBatches == nil, false)
	equal(c, "preferred read replica", p.PreferredReadReplica, -1)
}

func TestFetchRoundTripsAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, first, second := c.createTopic(2), plain(numbered(3)), plain(numbered(2))
		c.produce(topic, 1, first)
		c.produce(topic, 1, second)
		c.atEachVersion(kmsg.Fetch, 0, func(c *client, version int16) {
			response := do[*kmsg.FetchResponse](c, at(version, fetchRequest(topic, from(1, 0))))
			c.wantOK("Fetch", response.ErrorCode)
			equal(c, "session id", response.SessionID, 0)
			answer := only(c, response.Topics)
			if version >= 13 {
				equal(c, "topic id", answer.TopicID, topic.id)
			} else {
				equal(c, "topic", answer.Topic, topic.name)
			}

			want := kmsg.NewFetchResponseTopicPartition()
			want.Partition, want.HighWatermark, want.LastStableOffset = 1, 5, 5
			want.RecordBatches = slices.Concat(stored(first, 0, 0), stored(second, 3, 0))
			if version >= 5 {
				want.LogStartOffset = 0
			}
			equal(c, "partition", only(c, answer.Partitions), want)
		})
	})
}

func TestIdlePartitionHasEmptyRecordsAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(2)
		c.produce(topic, 1, plain(numbered(3)))
		c.atEachVersion(kmsg.Fetch, 0, func(c *client, version int16) {
			for partition, end := range []int64{0, 3} {
				p := c.fetch(at(version, fetchRequest(topic, from(int32(partition), end))))
				c.wantOK("Fetch at the end", p.ErrorCode)
				equal(c, "high watermark and last stable offset", []int64{p.HighWatermark, p.LastStableOffset}, []int64{end, end})
				wantNoRecords(c, p)
			}
		})
	})
}

func TestFailedPartitionHasEmptyRecordsAndNoOffsetsAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		c.atEachVersion(kmsg.Fetch, 0, func(c *client, version int16) {
			unknownTopic := kerr.UnknownTopicOrPartition
			if version >= 13 {
				unknownTopic = kerr.UnknownTopicID
			}
			for req, wanted := range map[*kmsg.FetchRequest]*kerr.Error{
				fetchRequest(missingTopic(), from(0, 0)): unknownTopic,
				fetchRequest(topic, from(1, 0)):          kerr.UnknownTopicOrPartition,
				fetchRequest(topic, from(-1, 0)):         kerr.UnknownTopicOrPartition,
				fetchRequest(topic, from(0, 1)):          kerr.OffsetOutOfRange,
			} {
				p := c.fetch(at(version, req))
				c.wantCode("Fetch", p.ErrorCode, wanted)
				equal(c, "offsets with "+wanted.Message, []int64{p.HighWatermark, p.LastStableOffset, p.LogStartOffset}, []int64{-1, -1, -1})
				wantNoRecords(c, p)
			}
		})
	})
}

func TestReadCommittedSeesRecordsOutsideTransactions(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		c.produce(topic, 0, sequenced(c.newProducer(), 0, 3))
		req := fetchRequest(topic, from(0, 0))
		req.IsolationLevel = readCommitted
		p := c.fetch(req)
		equal(c, "fetched", baseOffsets(p.RecordBatches), []int64{0})
		equal(c, "last stable offset", p.LastStableOffset, 3)
		equal(c, "aborted transactions", len(p.AbortedTransactions), 0)
	})
}

func TestOffsetIsOutOfRangeOnlyOutsideTheLog(t *testing.T) {
	onEachBroker(t, func(c *client) {
		const batches, perBatch = 30, 4
		topic, records := c.createTopic(1), slices.Repeat(bulky(200, recentMs), perBatch)
		for range batches {
			c.produce(topic, 0, plain(records))
		}
		for offset := range int64(batches * perBatch) {
			p := c.fetch(fetchRequest(topic, limited(1, from(0, offset))))
			c.wantOK("Fetch inside the log", p.ErrorCode)
			equal(c, "the batch that holds the offset", baseOffsets(p.RecordBatches), []int64{offset - offset%perBatch})
		}
		c.wantOK("Fetch at the end", c.fetch(fetchRequest(topic, from(0, batches*perBatch))).ErrorCode)
		for _, offset := range []int64{-1, batches*perBatch + 1, math.MaxInt64} {
			c.wantCode("Fetch outside the log", c.fetch(fetchRequest(topic, from(0, offset))).ErrorCode, kerr.OffsetOutOfRange)
		}
	})
}

func limited(maxBytes int, p kmsg.FetchRequestTopicPartition) kmsg.FetchRequestTopicPartition {
	p.PartitionMaxBytes = int32(maxBytes)
	return p
}

// fetchWithin fetches under a limit for the whole answer. It returns the base
// offsets of each partition's whole batches, and the bytes of all records.
func fetchWithin(c *client, maxBytes int, req *kmsg.FetchRequest) (offsets map[int32][]int64, totalBytes int) {
	c.Helper()
	req.MaxBytes = int32(maxBytes)
	c.send(req)
	offsets = map[int32][]int64{}
	for _, p := range c.receiveFetched() {
		c.wantOK("Fetch", p.ErrorCode)
		offsets[p.Partition] = baseOffsets(p.RecordBatches)
		totalBytes += len(p.RecordBatches)
	}
	return offsets, totalBytes
}

func TestOnlyTheFirstPartitionWithDataMayExceedTheLimits(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, huge := c.createTopic(4, "max.message.bytes=3000000"), plain(bulky(2<<20, recentMs))
		for _, partition := range []int32{1, 1, 2, 3} {
			c.produce(topic, partition, huge)
		}
		for name, limit := range map[string]struct{ total, each int }{
			"both limits":     {1 << 20, 1 << 20},
			"total limit":     {1 << 20, math.MaxInt32},
			"partition limit": {math.MaxInt32, 1 << 20},
			"zero limits":     {0, 0},
		} {
			c.run(name, func(c *client) {
				for _, order := range [][]int32{{0, 1, 2, 3}, {0, 2, 3, 1}} {
					var partitions []kmsg.FetchRequestTopicPartition
					for _, partition := range order {
						partitions = append(partitions, limited(limit.each, from(partition, 0)))
					}
					got, _ := fetchWithin(c, limit.total, fetchRequest(topic, partitions...))
					want := map[int32][]int64{0: nil, 1: nil, 2: nil, 3: nil}
					want[order[1]] = []int64{0}
					equal(c, "whole batches", got, want)
				}
			})
		}
	})
}

func TestFetchFillsItsLimitsInRequestOrderAndNoFurther(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, sent := c.createTopic(3), plain(bulky(1000, recentMs))
		for i := range int32(12) {
			c.produce(topic, i%3, sent)
		}
		each, total := 3*len(sent), 5*len(sent)+len(sent)/2
		req := fetchRequest(topic, limited(each, from(2, 0)), limited(each, from(1, 0)), limited(each, from(0, 0)))
		got, gotBytes := fetchWithin(c, total, req)
		equal(c, "whole batches", got, map[int32][]int64{2: {0, 1, 2}, 1: {0, 1}, 0: nil})
		if gotBytes > total {
			c.Fatalf("got %d bytes, above the limit of %d", gotBytes, total)
		}
	})
}

func TestSizeLimitsNeverLeaveAHole(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, sizes := c.createTopic(1), []int{10, 5000, 10, 10, 40_000, 10, 900, 70_000, 10}
		for _, size := range sizes {
			c.produce(topic, 0, plain(bulky(size, recentMs)))
		}
		for _, maxBytes := range []int32{1, 100, 1000, 5200, 33_000, 50_000, 100_000} {
			equal(c, "batches read", len(c.readLog(topic, 0, maxBytes)), len(sizes))
		}
	})
}

func TestBrokerCapsAFetchWithNoLimits(t *testing.T) {
	const kafkaFetchMaxBytes, partitions, batchesEach = 55 << 20, 4, 15
	onEachBroker(t, func(c *client) {
		topic, sent := c.createTopic(partitions), plain(bulky(1_000_000, recentMs))
		for i := range int32(partitions * batchesEach) {
			c.produce(topic, i%partitions, sent)
		}
		got, gotBytes := fetchWithin(c, math.MaxInt32, fetchRequest(topic, from(0, 0), from(1, 0), from(2, 0), from(3, 0)))
		if len(got[0]) == 0 || gotBytes > kafkaFetchMaxBytes {
			c.Fatalf("got %d bytes with batches %v, want some and at most %d", gotBytes, got, kafkaFetchMaxBytes)
		}
		c.deleteTopic(topic)
	})
}
