package conformance

import (
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Each builder returns a valid request at a recent version, with both the name
// and the id of its topic filled in, so that any other version works too.

// Values with a special meaning in requests and responses.
const (
	noEpoch          = -1
	latestOffset     = -1
	earliestOffset   = -2
	maxTimeOffset    = -3
	readUncommitted  = 0
	readCommitted    = 1
	txnCoordinator   = 1
	consumerReplica  = -1
	requestTimeoutMs = 30_000
)

type topic struct {
	name string
	id   [16]byte
}

// slot is a partition of a topic.
type slot struct {
	topicID   [16]byte
	partition int32
}

// missingTopic returns a topic that no broker has, by name or by id.
func missingTopic() topic {
	missing := topic{name: uniqueName()}
	copy(missing.id[:], missing.name)
	return missing
}

// at sets the version of req.
func at[R kmsg.Request](version int16, req R) R {
	req.SetVersion(version)
	return req
}

func apiVersionsRequest() *kmsg.ApiVersionsRequest {
	req := at(3, kmsg.NewPtrApiVersionsRequest())
	req.ClientSoftwareName, req.ClientSoftwareVersion = "conformance", "1.0"
	return req
}

// metadataRequest does not create topics. With no names it asks for them all.
func metadataRequest(names ...string) *kmsg.MetadataRequest {
	req := &kmsg.MetadataRequest{Version: 12}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return req
}

func metadataByIDRequest(t topic) *kmsg.MetadataRequest {
	return &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: t.id}}}
}

// createTopicRequest takes settings in the form "name=value".
func createTopicRequest(name string, partitions int32, settings ...string) *kmsg.CreateTopicsRequest {
	t := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	return &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: requestTimeoutMs, Topics: []kmsg.CreateTopicsRequestTopic{t}}
}

// deleteTopicsRequest addresses each topic by whichever of its name and id are set.
func deleteTopicsRequest(topics ...topic) *kmsg.DeleteTopicsRequest {
	req := &kmsg.DeleteTopicsRequest{Version: 6, TimeoutMillis: requestTimeoutMs}
	for _, t := range topics {
		entry := kmsg.DeleteTopicsRequestTopic{TopicID: t.id}
		if t.name != "" {
			entry.Topic = &t.name
		}
		req.Topics = append(req.Topics, entry)
		req.TopicNames = append(req.TopicNames, t.name)
	}
	return req
}

// describeConfigsRequest asks for the named settings or, with none, for all.
func describeConfigsRequest(kind kmsg.ConfigResourceType, resource string, names ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kind, ResourceName: resource, ConfigNames: names},
	}}
}

func initProducerIDRequest() *kmsg.InitProducerIDRequest {
	return at(4, kmsg.NewPtrInitProducerIDRequest())
}

func initTransactionsRequest(id string, timeoutMs int32) *kmsg.InitProducerIDRequest {
	req := initProducerIDRequest()
	req.TransactionalID, req.TransactionTimeoutMillis = &id, timeoutMs
	return req
}

// produceRequest asks for acks=all.
func produceRequest(t topic, partition int32, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 11, Acks: -1, TimeoutMillis: requestTimeoutMs, Topics: []kmsg.ProduceRequestTopic{{
		Topic:      t.name,
		TopicID:    t.id,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}},
	}}}
}

func withAcks(acks int16, req *kmsg.ProduceRequest) *kmsg.ProduceRequest {
	req.Acks = acks
	return req
}

// from is a partition of a Fetch request, with no limit on its size.
func from(partition int32, offset int64) kmsg.FetchRequestTopicPartition {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, math.MaxInt32
	return p
}

// fetchRequest has no session, does not wait and has no limit on its size.
func fetchRequest(t topic, partitions ...kmsg.FetchRequestTopicPartition) *kmsg.FetchRequest {
	req := at(16, kmsg.NewPtrFetchRequest())
	req.MinBytes, req.MaxBytes = 1, math.MaxInt32
	if len(partitions) > 0 {
		req.Topics = []kmsg.FetchRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: partitions}}
	}
	return req
}

func waiting(maxWaitMs int32, req *kmsg.FetchRequest) *kmsg.FetchRequest {
	req.MaxWaitMillis = maxWaitMs
	return req
}

func isolated(level int8, req *kmsg.FetchRequest) *kmsg.FetchRequest {
	req.IsolationLevel = level
	return req
}

func listOffsetsRequest(t topic, partition int32, timestampMs int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{
		Version: 7, ReplicaID: consumerReplica, TimeoutMillis: requestTimeoutMs,
		Topics: []kmsg.ListOffsetsRequestTopic{{Topic: t.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{
			{Partition: partition, CurrentLeaderEpoch: noEpoch, Timestamp: timestampMs},
		}}},
	}
}

// epochEndRequest asks where a leader epoch ended.
func epochEndRequest(t topic, partition, epoch int32) *kmsg.OffsetForLeaderEpochRequest {
	return &kmsg.OffsetForLeaderEpochRequest{
		Version: 4, ReplicaID: consumerReplica,
		Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: t.name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{
			{Partition: partition, CurrentLeaderEpoch: noEpoch, LeaderEpoch: epoch},
		}}},
	}
}

func findCoordinatorRequest(groups ...string) *kmsg.FindCoordinatorRequest {
	return &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorKey: groups[0], CoordinatorKeys: groups}
}

// identity is what a request says about the group member that sends it.
type identity struct {
	group      string
	memberID   string
	instanceID *string
	generation int32
}

// outsider commits offsets without being a member, as tools and consumers that
// assign their own partitions do.
func outsider(group string) identity {
	return identity{group: group, generation: -1}
}

// protocolType is not "consumer", so a broker has no right to read the metadata.
const protocolType = "connect"

// joinRequest offers protocols in order of preference. The metadata of each is
// label, a slash and its name. No timeout passes during a test.
func joinRequest(who identity, label string, protocols ...string) *kmsg.JoinGroupRequest {
	req := &kmsg.JoinGroupRequest{
		Version: 9, Group: who.group, MemberID: who.memberID, InstanceID: who.instanceID,
		SessionTimeoutMillis: foreverMs, RebalanceTimeoutMillis: foreverMs, ProtocolType: protocolType,
	}
	for _, name := range protocols {
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: []byte(label + "/" + name)})
	}
	return req
}

func syncRequest(who identity, protocol string, assignments ...kmsg.SyncGroupRequestGroupAssignment) *kmsg.SyncGroupRequest {
	return &kmsg.SyncGroupRequest{
		Version: 5, Group: who.group, MemberID: who.memberID, InstanceID: who.instanceID, Generation: who.generation,
		ProtocolType: kmsg.StringPtr(protocolType), Protocol: &protocol, GroupAssignment: assignments,
	}
}

func heartbeatRequest(who identity) *kmsg.HeartbeatRequest {
	return &kmsg.HeartbeatRequest{Version: 4, Group: who.group, MemberID: who.memberID, InstanceID: who.instanceID, Generation: who.generation}
}

func leaveRequest(who identity) *kmsg.LeaveGroupRequest {
	return &kmsg.LeaveGroupRequest{
		Version: 5, Group: who.group, MemberID: who.memberID,
		Members: []kmsg.LeaveGroupRequestMember{{MemberID: who.memberID, InstanceID: who.instanceID}},
	}
}

func commitRequest(who identity, t topic, partition int32, offset int64) *kmsg.OffsetCommitRequest {
	p := kmsg.NewOffsetCommitRequestTopicPartition()
	p.Partition, p.Offset = partition, offset
	req := at(8, kmsg.NewPtrOffsetCommitRequest())
	req.Group, req.MemberID, req.InstanceID, req.Generation = who.group, who.memberID, who.instanceID, who.generation
	req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{p}}}
	return req
}

func offsetFetchRequest(group string, t topic, partition int32) *kmsg.OffsetFetchRequest {
	g := kmsg.NewOffsetFetchRequestGroup()
	g.Group = group
	g.Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: t.name, TopicID: t.id, Partitions: []int32{partition}}}
	return &kmsg.OffsetFetchRequest{
		Version: 8, Groups: []kmsg.OffsetFetchRequestGroup{g},
		Group: group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: t.name, Partitions: []int32{partition}}},
	}
}
