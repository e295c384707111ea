package conformance

import (
	"fmt"
	"math"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDescribeClusterAgreesWithMetadataAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		metadata := do[*kmsg.MetadataResponse](c, metadataRequest(uniqueName()))
		listed := only(c, metadata.Brokers)
		c.atEachVersion(kmsg.DescribeCluster, 0, func(c *client, version int16) {
			got := do[*kmsg.DescribeClusterResponse](c, at(version, kmsg.NewPtrDescribeClusterRequest()))
			c.wantOK("DescribeCluster", got.ErrorCode)
			equal(c, "cluster id", got.ClusterID, text(metadata.ClusterID))
			equal(c, "controller", got.ControllerID, nodeID)
			equal(c, "broker", only(c, got.Brokers), kmsg.DescribeClusterResponseBroker{NodeID: nodeID, Host: listed.Host, Port: listed.Port})
			equal(c, "operations, not asked for", got.ClusterAuthorizedOperations, math.MinInt32)
		})
	})
}

func TestDescribeClusterDescribesOnlyBrokerEndpoints(t *testing.T) {
	onEachBroker(t, func(c *client) {
		for endpointType, wanted := range map[int8]*kerr.Error{2: kerr.MismatchedEndpointType, 9: kerr.UnsupportedEndpointType} {
			req := &kmsg.DescribeClusterRequest{Version: 1, EndpointType: endpointType}
			c.wantCode("DescribeCluster", do[*kmsg.DescribeClusterResponse](c, req).ErrorCode, wanted)
		}
	})
}

func logDirsRequest(t topic, partitions ...int32) *kmsg.DescribeLogDirsRequest {
	return &kmsg.DescribeLogDirsRequest{Version: 4, Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: t.name, Partitions: partitions}}}
}

// logSizes returns the size of each of a topic's partitions that the answer lists.
func (c *client) logSizes(req *kmsg.DescribeLogDirsRequest, t topic) map[int32]int64 {
	c.Helper()
	dir, sizes := only(c, do[*kmsg.DescribeLogDirsResponse](c, req).Dirs), map[int32]int64{}
	c.wantOK("DescribeLogDirs", dir.ErrorCode)
	for _, listed := range dir.Topics {
		for _, p := range listed.Partitions {
			if listed.Topic == t.name {
				sizes[p.Partition] = p.Size
			}
		}
	}
	return sizes
}

func TestDescribeLogDirsGivesTheBytesOfEachPartitionAskedForAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, sent := c.createTopic(3), plain(numbered(5))
		c.produce(topic, 1, sent)
		size := int64(len(sent))
		c.atEachVersion(kmsg.DescribeLogDirs, 1, func(c *client, version int16) {
			equal(c, "some", c.logSizes(at(version, logDirsRequest(topic, 1, 2, 7)), topic), map[int32]int64{1: size, 2: 0})
			equal(c, "all", c.logSizes(&kmsg.DescribeLogDirsRequest{Version: version}, topic), map[int32]int64{0: 0, 1: size, 2: 0})
		})

		dir := only(c, do[*kmsg.DescribeLogDirsResponse](c, logDirsRequest(missingTopic(), 0)).Dirs)
		if !filepath.IsAbs(dir.Dir) || dir.UsableBytes <= 0 || dir.UsableBytes > dir.TotalBytes || len(dir.Topics) != 0 {
			c.Fatalf("asked for an unknown topic and got %+v", dir)
		}
	})
}

func topicPartitionsRequest(limit int32, topics ...topic) *kmsg.DescribeTopicPartitionsRequest {
	req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit}
	for _, t := range topics {
		req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: t.name})
	}
	return req
}

func TestDescribeTopicPartitionsShowsLeadersAndRefusesAnUnknownTopic(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		response := do[*kmsg.DescribeTopicPartitionsResponse](c, topicPartitionsRequest(10, topic))
		equal(c, "cursor", response.NextCursor, nil)
		got := only(c, response.Topics)
		equal(c, "topic", topic.id == got.TopicID && topic.name == text(got.Topic) && !got.IsInternal, true)
		equal(c, "partition", only(c, got.Partitions), kmsg.DescribeTopicPartitionsResponseTopicPartition{
			LeaderID: nodeID, Replicas: []int32{nodeID}, ISR: []int32{nodeID}, EligibleLeaderReplicas: []int32{}, LastKnownELR: []int32{},
		})

		unknown := only(c, do[*kmsg.DescribeTopicPartitionsResponse](c, topicPartitionsRequest(10, missingTopic())).Topics)
		c.wantCode("an unknown topic", unknown.ErrorCode, kerr.UnknownTopicOrPartition)
	})
}

func TestDescribeTopicPartitionsPagesInOrderOfName(t *testing.T) {
	onEachBroker(t, func(c *client) {
		stem := uniqueName()
		req := topicPartitionsRequest(2, c.createNamedTopic(stem+"-c", 1), c.createNamedTopic(stem+"-a", 3), c.createNamedTopic(stem+"-b", 1))
		for _, want := range []string{"-a0-a1", "-a2-b0", "-c0"} {
			response, page := do[*kmsg.DescribeTopicPartitionsResponse](c, req), ""
			for _, t := range response.Topics {
				for _, p := range t.Partitions {
					page += fmt.Sprint(text(t.Topic)[len(stem):], p.Partition)
				}
			}
			equal(c, "page", page, want)
			req.Cursor = (*kmsg.DescribeTopicPartitionsRequestCursor)(response.NextCursor)
		}
		equal(c, "cursor after the last page", req.Cursor, nil)
	})
}
