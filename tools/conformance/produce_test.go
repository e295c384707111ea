package conformance

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

// oldestProduce is the oldest version served. Older ones are only advertised.
const oldestProduce = 3

func TestProduceRoundTripsAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, sent := c.createTopic(2), plain(numbered(3))
		var log [][]byte
		c.atEachVersion(kmsg.Produce, oldestProduce, func(c *client, version int16) {
			answer := only(c, do[*kmsg.ProduceResponse](c, at(version, produceRequest(topic, 1, sent))).Topics)
			want := kmsg.NewProduceResponseTopicPartition()
			want.Partition, want.BaseOffset = 1, int64(3*len(log))
			log = append(log, sent)
			if version >= 5 {
				want.LogStartOffset = 0
			}
			equal(c, "partition", only(c, answer.Partitions), want)
			if version >= 13 {
				equal(c, "topic id", answer.TopicID, topic.id)
			} else {
				equal(c, "topic", answer.Topic, topic.name)
			}
		})
		c.wantLog(topic, 0)
		c.wantLog(topic, 1, log...)
	})
}

func TestFailedProduceReportsNoOffset(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, sent := c.createTopic(1), plain(numbered(1))
		c.atEachVersion(kmsg.Produce, oldestProduce, func(c *client, version int16) {
			unknownTopic := kerr.UnknownTopicOrPartition
			if version >= 13 {
				unknownTopic = kerr.UnknownTopicID
			}
			for req, wanted := range map[*kmsg.ProduceRequest]*kerr.Error{
				produceRequest(missingTopic(), 0, sent):     unknownTopic,
				produceRequest(topic, 1, sent):              kerr.UnknownTopicOrPartition,
				produceRequest(topic, -1, sent):             kerr.UnknownTopicOrPartition,
				withAcks(2, produceRequest(topic, 0, sent)): kerr.InvalidRequiredAcks,
			} {
				p := c.tryProduce(at(version, req))
				c.wantCode("Produce", p.ErrorCode, wanted)
				equal(c, "offset, append time and log start", []int64{p.BaseOffset, p.LogAppendTime, p.LogStartOffset}, []int64{-1, -1, -1})
			}
		})
		c.wantLog(topic, 0)
	})
}

func TestPartitionsOfOneProduceSucceedOrFailAlone(t *testing.T) {
	onEachBroker(t, func(c *client) {
		first, second, good := c.createTopic(3), c.createTopic(1), plain(numbered(2))
		req := produceRequest(first, 0, good)
		req.Topics[0].Partitions = append(req.Topics[0].Partitions,
			kmsg.ProduceRequestTopicPartition{Partition: 1, Records: withBadCRC(good)},
			kmsg.ProduceRequestTopicPartition{Partition: 2, Records: good},
			kmsg.ProduceRequestTopicPartition{Partition: 3, Records: good})
		req.Topics = append(req.Topics, produceRequest(second, 0, good).Topics...)

		codes := map[string]map[int32]int16{first.name: {}, second.name: {}}
		for _, answer := range do[*kmsg.ProduceResponse](c, req).Topics {
			for _, p := range answer.Partitions {
				codes[answer.Topic][p.Partition] = p.ErrorCode
			}
		}
		equal(c, "errors", codes, map[string]map[int32]int16{
			first.name:  {0: 0, 1: kerr.CorruptMessage.Code, 2: 0, 3: kerr.UnknownTopicOrPartition.Code},
			second.name: {0: 0},
		})
		c.wantLog(first, 0, good)
		c.wantLog(first, 1)
		c.wantLog(first, 2, good)
		c.wantLog(second, 0, good)
	})
}

func TestEmptyProduceIsAnswered(t *testing.T) {
	onEachBroker(t, func(c *client) {
		req := produceRequest(missingTopic(), 0, nil)
		req.Topics = nil
		equal(c, "topics", len(do[*kmsg.ProduceResponse](c, req).Topics), 0)
	})
}

func TestAcknowledgedRecordsAreVisibleAtOnce(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, reader := c.createTopic(1), c.another()
		for offset, acks := range []int16{1, -1, 1, 1, -1} {
			c.wantOK("Produce", c.tryProduce(withAcks(acks, produceRequest(topic, 0, plain(numbered(1))))).ErrorCode)
			fetched := reader.fetch(fetchRequest(topic, from(0, int64(offset))))
			equal(c, "fetched", baseOffsets(fetched.RecordBatches), []int64{int64(offset)})
		}
	})
}

func TestProduceToTheOffsetsTopicIsRefused(t *testing.T) {
	onEachBroker(t, func(c *client) {
		c.newGroup()
		produced := c.tryProduce(produceRequest(topic{name: offsetsTopic}, 0, plain(numbered(1))))
		c.wantCode("Produce", produced.ErrorCode, kerr.InvalidTopicException)
	})
}

func TestMinInsyncReplicasIsCappedByTheReplicationFactor(t *testing.T) {
	onEachBroker(t, func(c *client) {
		equal(c, "offset", c.produce(c.createTopic(1, "min.insync.replicas=2"), 0, plain(numbered(1))), 0)
	})
}

func TestLogAppendTimeReplacesTheProducersTimestamps(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1, "message.timestamp.type=LogAppendTime")
		before := time.Now()
		appendedMs := c.tryProduce(produceRequest(topic, 0, compressed(batch.Gzip, timed(1, 2)))).LogAppendTime
		c.wantBetween("append time", appendedMs, before, time.Now())
		got := only(c, c.readLog(topic, 0, 1<<20))
		equal(c, "marked as append time, with a good CRC", got.IsLogAppendTime() && got.ChecksumOK(), true)
		equal(c, "max timestamp", got.MaxTimestamp(), appendedMs)
		equal(c, "lookup by time", c.lookUp(topic, 0, 5), position{0, appendedMs, 0})
	})
}

func TestBatchResentToALogAppendTimeTopicGetsItsOriginalTime(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1, "message.timestamp.type=LogAppendTime")
		req := produceRequest(topic, 0, sequenced(c.newProducer(), 0, 1))
		first := c.tryProduce(req)
		c.wantOK("Produce", first.ErrorCode)
		eventually(c, "the clock has moved on", func() bool { return time.Now().UnixMilli() > first.LogAppendTime }, true)
		equal(c, "answer", c.tryProduce(req), first)
	})
}
