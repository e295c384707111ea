package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/metrics"
)

// api is one Kafka API. Each is declared beside its handler.
type api struct {
	min, max int16
	serve    handler

	// overlaps lets a request start while earlier ones of the same API wait. The
	// handler must then keep their effects in order itself.
	overlaps            bool
	beforeLogin         bool // it is open to anyone
	advertiseFromZero   bool
	plainResponseHeader bool

	running      chan struct{} // one for each handler on a goroutine
	key          kmsg.Key
	flexibleFrom int16
}

// handler starts a request on its connection's shard. An error closes the connection.
type handler func(c *conn, req request) error

// apiTable holds the APIs by key. ApiVersions answers from it.
type apiTable [metrics.APIKeys]*api

func newAPITable() apiTable {
	var table apiTable
	for key, declared := range map[kmsg.Key]api{
		kmsg.Produce:                      produceAPI,
		kmsg.Fetch:                        fetchAPI,
		kmsg.ListOffsets:                  listOffsetsAPI,
		kmsg.Metadata:                     metadataAPI,
		kmsg.OffsetCommit:                 offsetCommitAPI,
		kmsg.OffsetFetch:                  offsetFetchAPI,
		kmsg.FindCoordinator:              findCoordinatorAPI,
		kmsg.JoinGroup:                    joinGroupAPI,
		kmsg.Heartbeat:                    heartbeatAPI,
		kmsg.LeaveGroup:                   leaveGroupAPI,
		kmsg.SyncGroup:                    syncGroupAPI,
		kmsg.ApiVersions:                  apiVersionsAPI,
		kmsg.CreateTopics:                 createTopicsAPI,
		kmsg.DeleteTopics:                 deleteTopicsAPI,
		kmsg.InitProducerID:               initProducerIDAPI,
		kmsg.OffsetForLeaderEpoch:         offsetForLeaderEpochAPI,
		kmsg.DescribeConfigs:              describeConfigsAPI,
		kmsg.AddPartitionsToTxn:           addPartitionsToTxnAPI,
		kmsg.AddOffsetsToTxn:              addOffsetsToTxnAPI,
		kmsg.EndTxn:                       endTxnAPI,
		kmsg.WriteTxnMarkers:              writeTxnMarkersAPI,
		kmsg.DescribeProducers:            describeProducersAPI,
		kmsg.DescribeTransactions:         describeTransactionsAPI,
		kmsg.ListTransactions:             listTransactionsAPI,
		kmsg.DeleteRecords:                deleteRecordsAPI,
		kmsg.TxnOffsetCommit:              txnOffsetCommitAPI,
		kmsg.DescribeGroups:               describeGroupsAPI,
		kmsg.ListGroups:                   listGroupsAPI,
		kmsg.DeleteGroups:                 deleteGroupsAPI,
		kmsg.OffsetDelete:                 offsetDeleteAPI,
		kmsg.ConsumerGroupHeartbeat:       consumerGroupHeartbeatAPI,
		kmsg.ConsumerGroupDescribe:        consumerGroupDescribeAPI,
		kmsg.AlterConfigs:                 alterConfigsAPI,
		kmsg.DescribeLogDirs:              describeLogDirsAPI,
		kmsg.CreatePartitions:             createPartitionsAPI,
		kmsg.IncrementalAlterConfigs:      incrementalAlterConfigsAPI,
		kmsg.AlterPartitionAssignments:    alterReassignmentsAPI,
		kmsg.ListPartitionReassignments:   listReassignmentsAPI,
		kmsg.DescribeCluster:              describeClusterAPI,
		kmsg.ListConfigResources:          listConfigResourcesAPI,
		kmsg.DescribeTopicPartitions:      describeTopicPartitionsAPI,
		kmsg.DescribeACLs:                 describeACLsAPI,
		kmsg.CreateACLs:                   createACLsAPI,
		kmsg.DeleteACLs:                   deleteACLsAPI,
		kmsg.DescribeUserSCRAMCredentials: describeScramCredentialsAPI,
		kmsg.AlterUserSCRAMCredentials:    alterScramCredentialsAPI,
		kmsg.SASLHandshake:                saslHandshakeAPI,
		kmsg.SASLAuthenticate:             saslAuthenticateAPI,
		kmsg.DescribeClientQuotas:         describeClientQuotasAPI,
		kmsg.AlterClientQuotas:            alterClientQuotasAPI,
	} {
		declared.running = make(chan struct{}, maxBlockingPerAPI)
		declared.key, declared.flexibleFrom = key, firstFlexibleVersion(key)
		table[key] = &declared
	}
	return table
}

func firstFlexibleVersion(key kmsg.Key) int16 {
	req := key.Request()
	for version := range req.MaxVersion() + 1 {
		if req.SetVersion(version); req.IsFlexible() {
			return version
		}
	}
	return req.MaxVersion() + 1
}

func (t *apiTable) lookup(key int16) *api {
	if key < 0 || int(key) >= len(t) {
		return nil
	}
	return t[key]
}

func (a *api) supports(version int16) bool { return a.min <= version && version <= a.max }
