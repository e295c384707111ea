package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func deleteRecordsRequest(t topic, partition int32, below int64) *kmsg.DeleteRecordsRequest {
	return &kmsg.DeleteRecordsRequest{Version: 2, TimeoutMillis: requestTimeoutMs, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: t.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: below}}},
	}}
}

func (c *client) tryDeleteRecords(req *kmsg.DeleteRecordsRequest) kmsg.DeleteRecordsResponseTopicPartition {
	c.Helper()
	return only(c, only(c, do[*kmsg.DeleteRecordsResponse](c, req).Topics).Partitions)
}

// deleteRecords returns the low watermark of partition 0.
func (c *client) deleteRecords(t topic, below int64) int64 {
	c.Helper()
	deleted := c.tryDeleteRecords(deleteRecordsRequest(t, 0, below))
	c.wantOK("DeleteRecords", deleted.ErrorCode)
	return deleted.LowWatermark
}

// wantStartInsideBatch checks a log that starts at offset 3 of a batch that starts at 2.
func (c *client) wantStartInsideBatch(t topic) {
	c.Helper()
	equal(c, "start offset", c.startOffset(t, 0), 3)
	c.wantCode("Fetch below the start", c.fetch(fetchRequest(t, from(0, 2))).ErrorCode, kerr.OffsetOutOfRange)
	fetched := c.fetch(fetchRequest(t, from(0, 3)))
	equal(c, "log start in Fetch", fetched.LogStartOffset, 3)
	equal(c, "batches", baseOffsets(fetched.RecordBatches), []int64{2})
	equal(c, "lookup of a deleted time", c.lookUp(t, 0, recentMs), position{3, recentMs + 3, 0})
}

func (c *client) createTwoBatchTopic() topic {
	c.Helper()
	topic := c.createTopic(1)
	c.produce(topic, 0, plain(timed(recentMs, recentMs+1)))
	c.produce(topic, 0, plain(timed(recentMs+2, recentMs+3, recentMs+4)))
	return topic
}

func TestDeleteRecordsMovesTheStartEvenIntoABatchAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		c.atEachVersion(kmsg.DeleteRecords, 0, func(c *client, version int16) {
			topic := c.createTwoBatchTopic()
			equal(c, "answer", c.tryDeleteRecords(at(version, deleteRecordsRequest(topic, 0, 3))), kmsg.DeleteRecordsResponseTopicPartition{LowWatermark: 3})
			equal(c, "low watermark after a lower request", c.deleteRecords(topic, 1), 3)
			c.wantStartInsideBatch(topic)
		})
	})
}

func TestDeleteRecordsAtMinusOneEmptiesTheLogAndProducersGoOn(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, producer := c.createTopic(1), c.newProducer()
		equal(c, "low watermark of an empty log", c.deleteRecords(topic, latestOffset), 0)
		c.produce(topic, 0, sequenced(producer, 0, 3))
		equal(c, "low watermark", c.deleteRecords(topic, latestOffset), 3)
		next := sequenced(producer, 3, 1)
		equal(c, "next offset", c.produce(topic, 0, next), 3)
		c.wantLog(topic, 0, next)
	})
}

func TestInvalidDeleteRecordsDeletesNothing(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, compacted := c.createTwoBatchTopic(), c.createCompactedTopic()
		c.put(compacted, "k=v")
		for req, wanted := range map[*kmsg.DeleteRecordsRequest]*kerr.Error{
			deleteRecordsRequest(topic, 0, 6):          kerr.OffsetOutOfRange,
			deleteRecordsRequest(topic, 0, -2):         kerr.OffsetOutOfRange,
			deleteRecordsRequest(topic, 1, 0):          kerr.UnknownTopicOrPartition,
			deleteRecordsRequest(missingTopic(), 0, 0): kerr.UnknownTopicOrPartition,
			deleteRecordsRequest(compacted, 0, 1):      kerr.PolicyViolation,
		} {
			refusal := c.tryDeleteRecords(req)
			c.wantCode("DeleteRecords", refusal.ErrorCode, wanted)
			equal(c, "low watermark", refusal.LowWatermark, -1)
		}
		equal(c, "start offsets", []int64{c.startOffset(topic, 0), c.startOffset(compacted, 0)}, []int64{0, 0})
	})
}

func TestDeleteRecordsFreesWholeSegments(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, sent := c.createTopic(1, smallSegments), segmentFiller(recentMs)
		for range 3 {
			c.produce(topic, 0, sent)
		}
		c.deleteRecords(topic, 2)
		eventually(c, "size", func() int64 { return c.logSizes(logDirsRequest(topic, 0), topic)[0] }, int64(len(sent)))
	})
}

func TestTransactionStaysAbortedWhenItsStartIsDeleted(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, p := c.createTopic(1), c.newTransactor(protocol)
		p.write(topic, 0, "k=1")
		p.write(topic, 0, "k=2")
		c.deleteRecords(topic, 1)
		equal(c, "stable offset, never below the start", c.stableOffset(topic, 0), 1)
		p.end(abort)
		c.put(topic, "k=3")
		equal(c, "delivered", c.committedContents(topic, 0), "3:k=3")
	})
}

func deletedRecordsStayDeleted(c *client) func(*client) {
	trimmed, emptied := c.createTwoBatchTopic(), c.createTwoBatchTopic()
	c.deleteRecords(trimmed, 3)
	c.deleteRecords(emptied, latestOffset)
	return func(c *client) {
		c.awaitTopic(trimmed, 1)
		c.wantStartInsideBatch(trimmed)
		c.awaitTopic(emptied, 1)
		equal(c, "start and end", []int64{c.startOffset(emptied, 0), c.endOffset(emptied, 0)}, []int64{5, 5})
	}
}
