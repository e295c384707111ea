package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Connect asks for three replicas unless told otherwise, and Streams for the broker's default.
func TestOneBrokerRefusesThreeReplicasAndDefaultsToOne(t *testing.T) {
	onEachBroker(t, func(c *client) {
		req := createTopicRequest(uniqueName(), 1)
		req.Topics[0].ReplicationFactor = 3
		c.wantCode("three", c.tryCreate(req).ErrorCode, kerr.InvalidReplicationFactor)
		req.Topics[0].ReplicationFactor = -1
		equal(c, "the default", c.tryCreate(req).ReplicationFactor, 1)
	})
}

// Both read the settings back, and refuse a topic whose values differ.
func TestInternalTopicsOfStreamsAndConnectAreCreatedAsAsked(t *testing.T) {
	onEachBroker(t, func(c *client) {
		for name, settings := range map[string][]string{
			"repartition":     {"cleanup.policy=delete", "segment.bytes=52428800", "retention.ms=-1", "message.timestamp.type=CreateTime"},
			"changelog":       {"cleanup.policy=compact", "message.timestamp.type=CreateTime"},
			"window store":    {"cleanup.policy=compact,delete", "retention.ms=172800000", "message.timestamp.type=CreateTime"},
			"versioned store": {"cleanup.policy=compact", "min.compaction.lag.ms=86460000", "message.timestamp.type=CreateTime"},
			"connect":         {"cleanup.policy=compact"},
		} {
			c.run(name, func(c *client) { c.awaitOverrides(c.createTopic(1, settings...), settings...) })
		}
	})
}

// kafka-topics.sh can do without the API, but not with an error from it.
func TestPartitionReassignmentsAreUnadvertisedOrNone(t *testing.T) {
	onEachBroker(t, func(c *client) {
		for _, api := range do[*kmsg.ApiVersionsResponse](c, apiVersionsRequest()).ApiKeys {
			if api.ApiKey == kmsg.ListPartitionReassignments.Int16() {
				response := do[*kmsg.ListPartitionReassignmentsResponse](c, kmsg.NewPtrListPartitionReassignmentsRequest())
				c.wantOK("ListPartitionReassignments", response.ErrorCode)
				equal(c, "reassignments", len(response.Topics), 0)
			}
		}
	})
}

// These are the oldest versions that Kafka 4 serves and the newest of Kafka 3.3.
func TestAdvertisedRangesSuitOldAdminAndTransactionalClients(t *testing.T) {
	onEachBroker(t, func(c *client) {
		wantAdvertised(c, map[kmsg.Key][]int16{
			kmsg.AddPartitionsToTxn: {0, 3}, kmsg.AddOffsetsToTxn: {0, 3}, kmsg.EndTxn: {0, 3}, kmsg.TxnOffsetCommit: {0, 3},
			kmsg.AlterConfigs: {0, 2}, kmsg.IncrementalAlterConfigs: {0, 1}, kmsg.CreatePartitions: {0, 3}, kmsg.DeleteRecords: {0, 2},
			kmsg.ListGroups: {0, 4}, kmsg.DescribeGroups: {0, 5}, kmsg.DeleteGroups: {0, 2}, kmsg.DescribeLogDirs: {1, 4},
		})
	})
}
