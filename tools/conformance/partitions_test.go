package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// growRequest gives each new partition the replicas of one assignment.
func growRequest(t topic, count int32, assignments ...[]int32) *kmsg.CreatePartitionsRequest {
	grown := kmsg.CreatePartitionsRequestTopic{Topic: t.name, Count: count}
	for _, replicas := range assignments {
		grown.Assignment = append(grown.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: replicas})
	}
	return &kmsg.CreatePartitionsRequest{Version: 3, TimeoutMillis: requestTimeoutMs, Topics: []kmsg.CreatePartitionsRequestTopic{grown}}
}

func (c *client) tryGrow(req *kmsg.CreatePartitionsRequest) int16 {
	c.Helper()
	return only(c, do[*kmsg.CreatePartitionsResponse](c, req).Topics).ErrorCode
}

func (c *client) grow(t topic, count int32) {
	c.Helper()
	c.wantOK("CreatePartitions", c.tryGrow(growRequest(t, count)))
	c.awaitTopic(t, count)
}

func (c *client) wantPartitionCount(t topic, want int32) {
	c.Helper()
	c.awaitTopic(t, want)
	described := c.metadata(metadataRequest(t.name))
	equal(c, "topic id", described.TopicID, t.id)
	equal(c, "partitions", len(described.Partitions), int(want))
}

func TestCreatePartitionsAddsEmptyOnesWithTheTopicsSettingsAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		c.atEachVersion(kmsg.CreatePartitions, 0, func(c *client, version int16) {
			topic, sent := c.createTopic(1, "max.message.bytes=1000"), plain(numbered(2))
			c.produce(topic, 0, sent)
			c.wantOK("CreatePartitions", c.tryGrow(at(version, growRequest(topic, 3))))
			c.wantPartitionCount(topic, 3)
			c.wantLog(topic, 0, sent)
			equal(c, "first offset of a new partition", c.produce(topic, 2, sent), 0)
			c.wantCode("a large batch", c.tryProduce(produceRequest(topic, 1, plain(bulky(1000, recentMs)))).ErrorCode, kerr.MessageTooLarge)
		})
	})
}

func TestInvalidOrValidateOnlyCreatePartitionsAddsNone(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, here := c.createTopic(2), []int32{nodeID}
		validateOnly := growRequest(topic, 9)
		validateOnly.ValidateOnly = true
		for name, try := range map[string]struct {
			req    *kmsg.CreatePartitionsRequest
			wanted *kerr.Error
		}{
			"as many as there are": {growRequest(topic, 2), kerr.InvalidPartitions},
			"fewer":                {growRequest(topic, 1), kerr.InvalidPartitions},
			"an unknown topic":     {growRequest(missingTopic(), 3), kerr.UnknownTopicOrPartition},
			"too few assignments":  {growRequest(topic, 4, here), kerr.InvalidReplicaAssignment},
			"an unknown broker":    {growRequest(topic, 3, []int32{7}), kerr.InvalidReplicaAssignment},
			"a broker twice":       {growRequest(topic, 3, []int32{nodeID, nodeID}), kerr.InvalidReplicaAssignment},
			"validate only":        {validateOnly, nil},
		} {
			c.wantCode(name, c.tryGrow(try.req), try.wanted)
		}
		c.wantOK("a valid assignment", c.tryGrow(growRequest(topic, 3, here)))
		c.wantPartitionCount(topic, 3)
	})
}

func addedPartitionsSurvive(c *client) func(*client) {
	topic, sent := c.createTopic(1), plain(numbered(2))
	c.grow(topic, 3)
	c.produce(topic, 1, sent)
	return func(c *client) {
		c.wantPartitionCount(topic, 3)
		c.wantLog(topic, 1, sent)
		equal(c, "first offset of a partition never written", c.produce(topic, 2, sent), 0)
	}
}
