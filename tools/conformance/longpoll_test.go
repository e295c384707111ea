package conformance

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestLongPollHoldsUntilItsDeadline(t *testing.T) {
	const wait, clockGrain = 500 * time.Millisecond, 20 * time.Millisecond
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		c.produce(topic, 0, plain(numbered(1)))
		tooFewBytes := fetchRequest(topic, from(0, 0))
		tooFewBytes.MinBytes = 10_000
		for req, want := range map[*kmsg.FetchRequest][]int64{fetchRequest(topic, from(0, 1)): nil, tooFewBytes: {0}} {
			start := time.Now()
			p := c.fetch(waiting(int32(wait.Milliseconds()), req))
			if held := time.Since(start); held < wait-clockGrain {
				c.Fatalf("answered after %v, want %v", held, wait)
			}
			c.wantOK("Fetch", p.ErrorCode)
			equal(c, "fetched", baseOffsets(p.RecordBatches), want)
		}
	})
}

func TestLongPollWakesOnAnyOfItsPartitionsAndAnyAcks(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, producer := c.createTopic(3), c.another()
		positions := []kmsg.FetchRequestTopicPartition{from(0, 0), from(1, 0), from(2, 0)}
		for partition, acks := range []int16{-1, 1, 0} {
			c.send(waiting(foreverMs, fetchRequest(topic, positions...)))
			c.wantSilence()
			producer.send(withAcks(acks, produceRequest(topic, int32(partition), plain(numbered(1)))))
			fetched := c.receiveFetched()
			equal(c, "partitions answered", len(fetched), 3)
			equal(c, "fetched", baseOffsets(fetched[partition].RecordBatches), []int64{0})
			positions[partition].FetchOffset++
		}
	})
}

func TestOneProduceWakesEveryLongPoll(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		var consumers []*client
		for range 8 {
			consumer := c.another()
			consumer.send(waiting(foreverMs, fetchRequest(topic, from(0, 0))))
			consumers = append(consumers, consumer)
		}
		consumers[0].wantSilence()
		c.produce(topic, 0, plain(numbered(1)))
		for _, consumer := range consumers {
			equal(c, "fetched", baseOffsets(only(c, consumer.receiveFetched()).RecordBatches), []int64{0})
		}
	})
}

func TestMinBytesCountsAcrossPartitions(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, producer, sent := c.createTopic(2), c.another(), plain(bulky(1000, recentMs))
		req := waiting(foreverMs, fetchRequest(topic, from(0, 0), from(1, 0)))
		req.MinBytes = int32(3 * len(sent))
		c.send(req)
		for _, partition := range []int32{0, 1, 0} {
			c.wantSilence()
			producer.produce(topic, partition, sent)
		}
		fetched := c.receiveFetched()
		equal(c, "partitions answered", len(fetched), 2)
		equal(c, "fetched from partition 0", baseOffsets(fetched[0].RecordBatches), []int64{0, 1})
		equal(c, "fetched from partition 1", baseOffsets(fetched[1].RecordBatches), []int64{0})
	})
}

func TestFetchWithNothingToWaitForIsAnsweredAtOnce(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(3)
		c.produce(topic, 2, plain(numbered(1)))
		noMinBytes := fetchRequest(topic, from(0, 0))
		noMinBytes.MinBytes = 0
		futureEpoch := from(1, 0)
		futureEpoch.CurrentLeaderEpoch = 1
		for name, req := range map[string]*kmsg.FetchRequest{
			"data in one partition":      fetchRequest(topic, from(0, 0), from(2, 0)),
			"one partition out of range": fetchRequest(topic, from(0, 0), from(1, 9)),
			"one future leader epoch":    fetchRequest(topic, from(0, 0), futureEpoch),
			"unknown topic":              fetchRequest(missingTopic(), from(0, 0)),
			"no partitions":              fetchRequest(topic),
			"no min bytes":               noMinBytes,
		} {
			c.run(name, func(c *client) {
				c.send(waiting(foreverMs, req))
				c.receiveFetched()
			})
		}
	})
}

// The end of a segment is not the end of the log.
func TestLongPollDoesNotWaitAtTheEndOfAnOldSegment(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1, smallSegments)
		for range 3 {
			c.produce(topic, 0, segmentFiller(recentMs))
		}
		req := waiting(foreverMs, fetchRequest(topic, from(0, 0)))
		req.MinBytes = 1 << 20
		if len(baseOffsets(c.fetch(req).RecordBatches)) == 0 {
			c.Fatal("got no batch")
		}
	})
}

func TestLongPollWakesWhenItsTopicIsDeleted(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		c.send(waiting(foreverMs, fetchRequest(topic, from(0, 0))))
		c.wantSilence()
		c.another().deleteTopic(topic)
		// Which it is depends on how far Kafka's deletion has got.
		c.wantCode("Fetch", only(c, c.receiveFetched()).ErrorCode, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.NotLeaderForPartition)
	})
}
