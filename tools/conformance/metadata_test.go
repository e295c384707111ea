package conformance

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const offsetsTopic = "__consumer_offsets"

func TestMetadataRoundTripsAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(3)
		c.atEachVersion(kmsg.Metadata, 0, func(c *client, version int16) {
			response := do[*kmsg.MetadataResponse](c, at(version, metadataRequest(topic.name)))
			node := only(c, response.Brokers)
			equal(c, "node id", node.NodeID, nodeID)
			equal(c, "address", fmt.Sprintf("%s:%d", node.Host, node.Port), c.broker.Addr)
			equal(c, "names the controller", response.ControllerID == nodeID, version >= 1)
			equal(c, "has a cluster id", response.ClusterID != nil && *response.ClusterID != "", version >= 2)

			got := only(c, response.Topics)
			c.wantOK("topic", got.ErrorCode)
			equal(c, "name", text(got.Topic), topic.name)
			equal(c, "has the id from CreateTopics", got.TopicID == topic.id, version >= 10)
			equal(c, "internal", got.IsInternal, false)
			equal(c, "partitions", len(got.Partitions), 3)
			slices.SortFunc(got.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return int(a.Partition - b.Partition) })
			for i, p := range got.Partitions {
				want := kmsg.MetadataResponseTopicPartition{Partition: int32(i), Leader: nodeID, Replicas: []int32{nodeID}, ISR: []int32{nodeID}}
				if version < 7 {
					want.LeaderEpoch = noEpoch
				}
				equal(c, "partition", p, want)
			}
		})
	})
}

func TestEmptyTopicListMeansAllOnlyAtVersionZero(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		c.atEachVersion(kmsg.Metadata, 0, func(c *client, version int16) {
			lists := func(asked []kmsg.MetadataRequestTopic) bool {
				response := do[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: version, Topics: asked})
				return slices.ContainsFunc(response.Topics, func(t kmsg.MetadataResponseTopic) bool { return text(t.Topic) == topic.name })
			}
			equal(c, "a null list shows the topic", lists(nil), true)
			equal(c, "an empty list shows the topic", lists([]kmsg.MetadataRequestTopic{}), version == 0)
		})
	})
}

func TestMetadataFindsATopicByID(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, missing := c.createTopic(2), missingTopic()
		found := c.metadata(metadataByIDRequest(topic))
		c.wantOK("a known id", found.ErrorCode)
		equal(c, "name", text(found.Topic), topic.name)
		equal(c, "partitions", len(found.Partitions), 2)

		unknown := c.metadata(metadataByIDRequest(missing))
		c.wantCode("an unknown id", unknown.ErrorCode, kerr.UnknownTopicID)
		equal(c, "its name", unknown.Topic, nil)
		equal(c, "its id", unknown.TopicID, missing.id)
	})
}

func TestMetadataListsATopicNamedTwiceOnce(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		c.wantOK("Metadata", c.metadata(metadataRequest(topic.name, topic.name)).ErrorCode)
	})
}

func TestMetadataCreatesATopicWhenAllowed(t *testing.T) {
	onEachBroker(t, func(c *client) {
		c.atEachVersion(kmsg.Metadata, 0, func(c *client, version int16) {
			topic := topic{name: uniqueName()}
			req := at(version, metadataRequest(topic.name))
			req.AllowAutoTopicCreation = true // implied before version 4
			// Kafka answers before the topic exists, with an error that clients retry.
			c.wantCode("Metadata", c.metadata(req).ErrorCode, nil, kerr.UnknownTopicOrPartition)
			c.awaitTopic(topic, 1)
			equal(c, "partitions", len(c.metadata(req).Partitions), 1)
			equal(c, "offset", c.produce(topic, 0, plain(numbered(1))), 0)
		})
	})
}

func TestNothingElseCreatesATopic(t *testing.T) {
	onEachBroker(t, func(c *client) {
		missing := missingTopic()
		c.wantCode("Metadata", c.metadata(metadataRequest(missing.name)).ErrorCode, kerr.UnknownTopicOrPartition)
		c.wantCode("Produce", c.tryProduce(produceRequest(missing, 0, plain(numbered(1)))).ErrorCode, kerr.UnknownTopicOrPartition)
		c.wantCode("Fetch", c.fetch(at(12, fetchRequest(missing, from(0, 0)))).ErrorCode, kerr.UnknownTopicOrPartition)
		c.createNamedTopic(missing.name, 1)
	})
}

func TestMetadataRefusesAnIllegalName(t *testing.T) {
	onEachBroker(t, func(c *client) {
		for _, name := range illegalTopicNames {
			for _, create := range []bool{false, true} {
				req := metadataRequest(name)
				req.AllowAutoTopicCreation = create
				c.wantCode(fmt.Sprintf("Metadata for %q, creating: %t", name, create), c.metadata(req).ErrorCode, kerr.InvalidTopicException)
			}
		}
	})
}

func TestOffsetsTopicIsMarkedInternal(t *testing.T) {
	onEachBroker(t, func(c *client) {
		c.newGroup()
		got := c.metadata(metadataRequest(offsetsTopic))
		c.wantOK("Metadata", got.ErrorCode)
		equal(c, "internal", got.IsInternal, true)
	})
}
