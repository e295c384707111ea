package kafka_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

// scene is one test's resources, all made by the superuser: a topic with a record, a group with an
// offset in it, and a transactional id with a producer.
type scene struct {
	*testing.T
	*guardedBroker

	topic, group, transaction string
	topicID                   [16]byte
	unborn                    string // a topic that does not exist
	bystander                 string // a user whose credentials, rules and quotas are administered

	producerID int64
	epoch      int16
	memberID   string
	generation int32
}

func (b *guardedBroker) newScene(t *testing.T) *scene {
	s := &scene{T: t, guardedBroker: b}
	s.takeNewNames()
	s.topicID = s.asRoot(createTopic(s.topic)).(*kmsg.CreateTopicsResponse).Topics[0].TopicID
	s.asRoot(s.produce(batch.NoProducer))
	s.asRoot(findCoordinator(groupCoordinator, s.group))
	s.asRoot(s.commit(1))
	s.asRoot(findCoordinator(transactionCoordinator, s.transaction))
	producer := s.asRoot(initProducer(&s.transaction)).(*kmsg.InitProducerIDResponse)
	s.producerID, s.epoch = producer.ProducerID, producer.ProducerEpoch
	return s
}

func (s *scene) takeNewNames() {
	s.scenes++
	name := func(kind string) string { return fmt.Sprintf("%s-%04d", kind, s.scenes) }
	s.topic, s.group, s.transaction, s.unborn, s.bystander = name("topic"), name("group"), name("txn"), name("unborn"), name("user")
}

// ghost is the scene under names that nothing has.
func (s *scene) ghost() *scene {
	ghost := *s
	ghost.takeNewNames()
	return &ghost
}

// state is all that the superuser can see of the scene.
func (s *scene) state() string {
	s.Helper()
	var state strings.Builder
	for _, req := range []kmsg.Request{
		metadataOf(s.topic), metadataOf(s.unborn), s.listOffset(earliest), s.listOffset(latest),
		describeRetention(kmsg.ConfigResourceTypeTopic, s.topic), describeRetention(kmsg.ConfigResourceTypeBroker, ""),
		s.fetchAllOffsets(), &kmsg.DescribeGroupsRequest{Groups: []string{s.group}}, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{s.group}},
		&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{s.transaction}},
		rulesOf(s.bystander), s.describeCredentials(),
		&kmsg.DescribeClientQuotasRequest{Components: []kmsg.DescribeClientQuotasRequestComponent{{EntityType: "user", Match: &s.bystander}}},
	} {
		s.must(json.NewEncoder(&state).Encode(s.do(s.root, req)))
	}
	return state.String()
}

// committed is the group's offset in a topic, or -1.
func (s *scene) committed(topic string) int64 {
	req := &kmsg.OffsetFetchRequest{Version: 7, Group: s.group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{0}}}}
	return s.asRoot(req).(*kmsg.OffsetFetchResponse).Topics[0].Partitions[0].Offset
}

// joined gives the group a classic member, which has yet to sync.
func (s *scene) joined() {
	member := s.asRoot(s.join()).(*kmsg.JoinGroupResponse)
	s.memberID, s.generation = member.MemberID, member.Generation
}

func (s *scene) synced() {
	s.joined()
	s.asRoot(s.sync())
}

// subscribed gives the group a member on the consumer protocol, which owns the topic.
func (s *scene) subscribed() {
	req := s.subscribe()
	s.await("an assignment", func() bool {
		resp := s.asRoot(req).(*kmsg.ConsumerGroupHeartbeatResponse)
		req.MemberEpoch = resp.MemberEpoch
		return resp.Assignment != nil && len(resp.Assignment.Topics) > 0
	})
}

func (s *scene) inTransaction() { s.asRoot(s.addPartition()) }

// administered has the superuser make a change, and waits until it shows.
func (s *scene) administered(req kmsg.Request) {
	before := s.state()
	s.asRoot(req)
	s.await("the change to show", func() bool { return s.state() != before })
}

// The rest builds requests. Each gives both name and id of a topic, and its version picks one.

const (
	earliest, latest                         = -2, -1
	groupCoordinator, transactionCoordinator = 0, 1
	anHourMs                                 = 3_600_000
)

func atVersion(version int16, req kmsg.Request) kmsg.Request {
	req.SetVersion(version)
	return req
}

func createTopic(name string) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{TimeoutMillis: patienceMs, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: 1, ReplicationFactor: 1}}}
}

func (s *scene) deleteByName() *kmsg.DeleteTopicsRequest {
	return &kmsg.DeleteTopicsRequest{TimeoutMillis: patienceMs, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &s.topic}}}
}

func metadataOf(topic string) *kmsg.MetadataRequest {
	return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
}

// produce writes the bystander's name, by which scene.want tells that a response holds the record.
func (s *scene) produce(producer batch.Producer) *kmsg.ProduceRequest {
	records := batch.Append(nil, producer, batch.None, []batch.Record{{TimestampMs: time.Now().UnixMilli(), Value: []byte(s.bystander)}})
	return &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: patienceMs, Topics: []kmsg.ProduceRequestTopic{
		{Topic: s.topic, TopicID: s.topicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}},
	}}
}

func (s *scene) fetch() *kmsg.FetchRequest {
	req, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	partition.PartitionMaxBytes = 1 << 20
	req.Topics = []kmsg.FetchRequestTopic{{Topic: s.topic, TopicID: s.topicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	return req
}

func (s *scene) listOffset(timestamp int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{ReplicaID: -1, TimeoutMillis: patienceMs, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: s.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: timestamp}}},
	}}
}

func describeRetention(kind kmsg.ConfigResourceType, name string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kind, ResourceName: name, ConfigNames: []string{"retention.ms", "log.retention.ms"}},
	}}
}

func setRetention(kind kmsg.ConfigResourceType, name, setting string) *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{
		{ResourceType: kind, ResourceName: name, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: setting, Value: new("999999999")}}},
	}}
}

func findCoordinator(kind int8, key string) *kmsg.FindCoordinatorRequest {
	return &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKey: key, CoordinatorKeys: []string{key}}
}

// join is of the last version in which one request makes a member.
func (s *scene) join() *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: 3, Group: s.group, SessionTimeoutMillis: anHourMs / 2, RebalanceTimeoutMillis: anHourMs,
		ProtocolType: "connect", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "any"}},
	}
}

func (s *scene) sync() *kmsg.SyncGroupRequest {
	return &kmsg.SyncGroupRequest{Group: s.group, MemberID: s.memberID, Generation: s.generation, ProtocolType: new("connect"), Protocol: new("any")}
}

func (s *scene) subscribe() *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Group: s.group, MemberID: "member", RebalanceTimeoutMillis: anHourMs,
		SubscribedTopicNames: []string{s.topic}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
}

func (s *scene) commit(offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Group: s.group, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: s.topic, TopicID: s.topicID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}},
	}}
}

func (s *scene) fetchOffset() *kmsg.OffsetFetchRequest {
	req := s.fetchAllOffsets()
	req.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: s.topic, Partitions: []int32{0}}}
	req.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: s.topic, TopicID: s.topicID, Partitions: []int32{0}}}
	return req
}

func (s *scene) fetchAllOffsets() *kmsg.OffsetFetchRequest {
	return &kmsg.OffsetFetchRequest{Group: s.group, Groups: []kmsg.OffsetFetchRequestGroup{{Group: s.group, MemberEpoch: -1}}}
}

func (s *scene) deleteOffset() *kmsg.OffsetDeleteRequest {
	return &kmsg.OffsetDeleteRequest{Group: s.group, Topics: []kmsg.OffsetDeleteRequestTopic{
		{Topic: s.topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: 0}}},
	}}
}

func initProducer(transactionalID *string) *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{TransactionalID: transactionalID, TransactionTimeoutMillis: anHourMs / 4, ProducerID: -1, ProducerEpoch: -1}
}

func (s *scene) addPartition() *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: s.transaction, ProducerID: s.producerID, ProducerEpoch: s.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: s.topic, Partitions: []int32{0}}},
	}
}

func (s *scene) txnCommit(offset int64) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		TransactionalID: s.transaction, ProducerID: s.producerID, ProducerEpoch: s.epoch, Group: s.group, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{
			{Topic: s.topic, TopicID: s.topicID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}},
		},
	}
}

// describeCredentials names a user, because Kafka never answers when it refuses a request for all.
func (s *scene) describeCredentials() *kmsg.DescribeUserSCRAMCredentialsRequest {
	return &kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: s.bystander}}}
}

func (s *scene) setQuota() *kmsg.AlterClientQuotasRequest {
	return &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: &s.bystander}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 1 << 20}},
	}}}
}

func (s *scene) addRules(user string, permits ...permit) *kmsg.CreateACLsRequest {
	req := kmsg.NewPtrCreateACLsRequest()
	for _, p := range permits {
		rule := kmsg.CreateACLsRequestCreation{
			ResourceType: p.kind, ResourceName: p.name(s), ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:" + user, Host: "*", Operation: p.op, PermissionType: kmsg.ACLPermissionTypeAllow,
		}
		if p.denied {
			rule.PermissionType = kmsg.ACLPermissionTypeDeny
		}
		req.Creations = append(req.Creations, rule)
	}
	return req
}

func rulesOf(user string) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Principal: new("User:" + user), Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

func dropRulesOf(user string) *kmsg.DeleteACLsRequest {
	return &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Principal: new("User:" + user), Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}}}
}
