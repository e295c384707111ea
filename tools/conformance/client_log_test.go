package conformance

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/tools/wire"
)

// createTopic makes a topic of the test's own, and returns once it serves.
func (c *client) createTopic(partitions int32, settings ...string) topic {
	c.Helper()
	return c.createNamedTopic(uniqueName(), partitions, settings...)
}

func (c *client) createNamedTopic(name string, partitions int32, settings ...string) topic {
	c.Helper()
	created := c.tryCreate(createTopicRequest(name, partitions, settings...))
	c.wantOK("CreateTopics: "+text(created.ErrorMessage), created.ErrorCode)
	t := topic{name, created.TopicID}
	c.awaitTopic(t, partitions)
	return t
}

func (c *client) tryCreate(req *kmsg.CreateTopicsRequest) kmsg.CreateTopicsResponseTopic {
	c.Helper()
	return only(c, do[*kmsg.CreateTopicsResponse](c, req).Topics)
}

// awaitTopic is needed because Kafka answers CreateTopics before the broker leads the partitions.
func (c *client) awaitTopic(t topic, partitions int32) {
	c.Helper()
	for partition := range partitions {
		eventually(c, "ListOffsets error of a new partition", func() int16 {
			return c.listOffsets(listOffsetsRequest(t, partition, latestOffset)).ErrorCode
		}, 0)
	}
}

// deleteTopic returns once Metadata no longer shows the topic.
func (c *client) deleteTopic(t topic) {
	c.Helper()
	c.wantOK("DeleteTopics", c.tryDelete(deleteTopicsRequest(topic{name: t.name})).ErrorCode)
	c.awaitDeletion(t)
}

func (c *client) tryDelete(req *kmsg.DeleteTopicsRequest) kmsg.DeleteTopicsResponseTopic {
	c.Helper()
	return only(c, do[*kmsg.DeleteTopicsResponse](c, req).Topics)
}

func (c *client) awaitDeletion(t topic) {
	c.Helper()
	eventually(c, "Metadata error of a deleted topic", func() int16 {
		return c.metadata(metadataRequest(t.name)).ErrorCode
	}, kerr.UnknownTopicOrPartition.Code)
}

func (c *client) metadata(req *kmsg.MetadataRequest) kmsg.MetadataResponseTopic {
	c.Helper()
	return only(c, do[*kmsg.MetadataResponse](c, req).Topics)
}

// leaderEpoch is that of a topic's only partition.
func (c *client) leaderEpoch(t topic) int32 {
	c.Helper()
	return only(c, c.metadata(metadataRequest(t.name)).Partitions).LeaderEpoch
}

func (c *client) describeConfigs(req *kmsg.DescribeConfigsRequest) kmsg.DescribeConfigsResponseResource {
	c.Helper()
	return only(c, do[*kmsg.DescribeConfigsResponse](c, req).Resources)
}

// newProducer retries, since Kafka refuses while it reserves a block of ids.
func (c *client) newProducer() batch.Producer {
	c.Helper()
	var response *kmsg.InitProducerIDResponse
	eventually(c, "InitProducerId error", func() int16 {
		response = do[*kmsg.InitProducerIDResponse](c, initProducerIDRequest())
		return response.ErrorCode
	}, 0)
	return batch.Producer{ID: response.ProducerID, Epoch: response.ProducerEpoch}
}

// produce appends a batch and returns its base offset.
func (c *client) produce(t topic, partition int32, records []byte) int64 {
	c.Helper()
	produced := c.tryProduce(produceRequest(t, partition, records))
	c.wantOK("Produce: "+text(produced.ErrorMessage), produced.ErrorCode)
	return produced.BaseOffset
}

func (c *client) tryProduce(req *kmsg.ProduceRequest) kmsg.ProduceResponseTopicPartition {
	c.Helper()
	c.send(req)
	return c.receiveProduced()
}

func (c *client) receiveProduced() kmsg.ProduceResponseTopicPartition {
	c.Helper()
	return only(c, only(c, receive[*kmsg.ProduceResponse](c).Topics).Partitions)
}

// wantRefused checks that partition 0 refuses records with one of the wanted
// errors, and does not grow.
func (c *client) wantRefused(t topic, records []byte, wanted ...*kerr.Error) kmsg.ProduceResponseTopicPartition {
	c.Helper()
	end := c.endOffset(t, 0)
	produced := c.tryProduce(produceRequest(t, 0, records))
	c.wantCode("Produce", produced.ErrorCode, wanted...)
	equal(c, "base offset of a refused batch", produced.BaseOffset, -1)
	equal(c, "end offset after a refused batch", c.endOffset(t, 0), end)
	return produced
}

// fetch sends a request for one partition.
func (c *client) fetch(req *kmsg.FetchRequest) kmsg.FetchResponseTopicPartition {
	c.Helper()
	c.send(req)
	return only(c, c.receiveFetched())
}

// receiveFetched returns the partitions of all topics in the next answer.
func (c *client) receiveFetched() []kmsg.FetchResponseTopicPartition {
	c.Helper()
	response := receive[*kmsg.FetchResponse](c)
	c.wantOK("Fetch", response.ErrorCode)
	return fetchedPartitions(response)
}

func fetchedPartitions(response *kmsg.FetchResponse) []kmsg.FetchResponseTopicPartition {
	var partitions []kmsg.FetchResponseTopicPartition
	for _, t := range response.Topics {
		partitions = append(partitions, t.Partitions...)
	}
	return partitions
}

// readLog reads a partition to its end, asking for maxBytes at a time, and
// checks that the batches come without a gap or a repeat.
func (c *client) readLog(t topic, partition int32, maxBytes int32) []batch.Batch {
	c.Helper()
	var log []batch.Batch
	next, end := c.startOffset(t, partition), c.endOffset(t, partition)
	for next < end {
		p := from(partition, next)
		p.PartitionMaxBytes = maxBytes
		fetched := c.fetch(fetchRequest(t, p))
		c.wantOK("Fetch", fetched.ErrorCode)
		batches := wire.Batches(fetched.RecordBatches)
		if len(batches) == 0 {
			c.Fatalf("no whole batch at offset %d, below the end at %d", next, end)
		}
		for _, b := range batches {
			equal(c, "base offset of the next batch", b.BaseOffset(), next)
			log, next = append(log, b), b.NextOffset()
		}
	}
	return log
}

// wantLog checks that a partition holds exactly the batches sent, byte for byte
// but for their offsets and leader epochs.
func (c *client) wantLog(t topic, partition int32, sent ...[]byte) {
	c.Helper()
	log := c.readLog(t, partition, 1<<20)
	equal(c, "batches in the log", len(log), len(sent))
	for i, got := range log {
		if want := stored(sent[i], got.BaseOffset(), got.LeaderEpoch()); !bytes.Equal(got, want) {
			c.Fatalf("batch %d: got %d bytes starting %.96x, want %d starting %.96x", i, len(got), got, len(want), want)
		}
	}
}

func (c *client) listOffsets(req *kmsg.ListOffsetsRequest) kmsg.ListOffsetsResponseTopicPartition {
	c.Helper()
	return only(c, only(c, do[*kmsg.ListOffsetsResponse](c, req).Topics).Partitions)
}

// position is an answer of ListOffsets.
type position struct {
	offset, timestampMs int64
	leaderEpoch         int32
}

var nowhere = position{-1, -1, noEpoch}

func positionOf(p kmsg.ListOffsetsResponseTopicPartition) position {
	return position{p.Offset, p.Timestamp, p.LeaderEpoch}
}

func (c *client) lookUp(t topic, partition int32, timestampMs int64) position {
	c.Helper()
	listed := c.listOffsets(listOffsetsRequest(t, partition, timestampMs))
	c.wantOK("ListOffsets", listed.ErrorCode)
	return positionOf(listed)
}

func (c *client) startOffset(t topic, partition int32) int64 {
	c.Helper()
	return c.lookUp(t, partition, earliestOffset).offset
}

func (c *client) endOffset(t topic, partition int32) int64 {
	c.Helper()
	return c.lookUp(t, partition, latestOffset).offset
}

// epochEnd is an answer of OffsetForLeaderEpoch.
type epochEnd struct {
	code      int16
	epoch     int32
	endOffset int64
}

func (c *client) epochEnd(req *kmsg.OffsetForLeaderEpochRequest) epochEnd {
	c.Helper()
	p := only(c, only(c, do[*kmsg.OffsetForLeaderEpochResponse](c, req).Topics).Partitions)
	return epochEnd{p.ErrorCode, p.LeaderEpoch, p.EndOffset}
}
