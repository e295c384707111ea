package kafka_test

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

// The gists of refusals, as scene.want spells them.
const (
	noTopic       = "TOPIC_AUTHORIZATION_FAILED"
	noGroup       = "GROUP_AUTHORIZATION_FAILED"
	noTransaction = "TRANSACTIONAL_ID_AUTHORIZATION_FAILED"
	noCluster     = "CLUSTER_AUTHORIZATION_FAILED"
	leftOut       = ""

	perTopic, perPartition, perGroup, perResource = "Topics: ", "Topics.Partitions: ", "Groups: ", "Resources: "
)

func rightsCases() []rightsCase {
	return slices.Concat(recordCases(), metadataCases(), topicCases(), groupCases(), offsetCases(), transactionCases(), clusterCases())
}

func recordCases() []rightsCase {
	epochEnd := func(s *scene) kmsg.Request {
		return &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
			{Topic: s.topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1}}},
		}}
	}
	write, read := onTopic(opWrite).or(perPartition+noTopic), onTopic(opRead).or(perPartition+noTopic)
	return []rightsCase{
		changing(func(s *scene) kmsg.Request { return s.produce(batch.NoProducer) }, write),
		changing(func(s *scene) kmsg.Request { return atVersion(12, s.produce(batch.NoProducer)) }, write).named("by name"),
		changing(func(s *scene) kmsg.Request {
			req := s.produce(batch.Producer{ID: s.producerID, Epoch: s.epoch, Transactional: true})
			req.TransactionID = &s.transaction
			return req
		}, onTransaction(opWrite).or(perPartition+noTransaction), write).named("in a transaction"),
		asking(func(s *scene) kmsg.Request { return s.fetch() }, read).answered("shows user"),
		asking(func(s *scene) kmsg.Request { return atVersion(12, s.fetch()) }, read).answered("shows user").named("by name"),
		asking(func(s *scene) kmsg.Request { return s.listOffset(latest) }, onTopic(opDescribe).or(perPartition+noTopic)),
		asking(epochEnd, onTopic(opDescribe).or(perPartition+noTopic)),
		asking(epochEnd, onCluster(opClusterAction).or(perPartition+noTopic)).named("as a broker"),
		asking(func(s *scene) kmsg.Request {
			return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: s.topic, Partitions: []int32{0}}}}
		}, read),
		changing(func(s *scene) kmsg.Request {
			return &kmsg.DeleteRecordsRequest{TimeoutMillis: patienceMs, Topics: []kmsg.DeleteRecordsRequestTopic{
				{Topic: s.topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}}},
			}}
		}, onTopic(opDelete).or(perPartition+noTopic)),
	}
}

func metadataCases() []rightsCase {
	describe, list := onTopic(opDescribe).or(perTopic+noTopic), onTopic(opDescribe).or(leftOut)
	// Kafka calls the topic unknown while it is being made, and Penstock waits for it.
	autoCreate := func(s *scene) kmsg.Request {
		req := metadataOf(s.unborn)
		req.AllowAutoTopicCreation = true
		return req
	}
	mayKnow := onUnborn(opDescribe).or(perTopic + noTopic)
	return []rightsCase{
		asking(func(s *scene) kmsg.Request {
			req := metadataOf(s.topic)
			req.IncludeTopicAuthorizedOperations = true
			return req
		}, describe).answered("may [DESCRIBE], shows id"),
		asking(func(s *scene) kmsg.Request {
			return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: s.topicID}}}
		}, describe).answered("shows topic").named("by id"),
		asking(func(*scene) kmsg.Request { return &kmsg.MetadataRequest{} }, list).answered("shows id, shows topic").named("of all"),
		changing(autoCreate, mayKnow, onUnborn(opCreate).or(perTopic+noTopic)).answeredEarly().named("creating"),
		changing(autoCreate, mayKnow, onCluster(opCreate).or(perTopic+noTopic)).answeredEarly().named("creating any"),
		asking(func(*scene) kmsg.Request {
			return &kmsg.MetadataRequest{Version: 10, Topics: []kmsg.MetadataRequestTopic{}, IncludeClusterAuthorizedOperations: true}
		}, onCluster(opDescribe).or("may []")).answered("may [DESCRIBE]").named("of the cluster"),
		asking(func(s *scene) kmsg.Request {
			return &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 10, Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: s.topic}}}
		}, describe).answered("may [DESCRIBE], shows id"),
		asking(func(*scene) kmsg.Request {
			return &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 10}
		}, list).answered("may [DESCRIBE], shows id, shows topic").named("of all"),
		asking(func(s *scene) kmsg.Request { return findCoordinator(groupCoordinator, s.group) }, onGroup(opDescribe).or("Coordinators: "+noGroup)),
		asking(func(s *scene) kmsg.Request {
			return atVersion(3, findCoordinator(transactionCoordinator, s.transaction))
		}, onTransaction(opDescribe).or(noTransaction)).named("of a transaction"),
	}
}

func topicCases() []rightsCase {
	const refused = perTopic + noTopic
	create := func(s *scene) kmsg.Request { return createTopic(s.unborn) }
	deleteByName := func(s *scene) kmsg.Request { return s.deleteByName() }
	deleteByID := func(s *scene) kmsg.Request {
		return &kmsg.DeleteTopicsRequest{TimeoutMillis: patienceMs, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: s.topicID}}}
	}
	return []rightsCase{
		changing(create, onUnborn(opCreate).or(refused)).answered("Topics.Config: " + noTopic),
		changing(create, onCluster(opCreate).or(refused)).answered("Topics.Config: " + noTopic).named("any"),
		changing(create, onUnborn(kmsg.ACLOperationAll).or(refused)).named("with its settings"),
		changing(deleteByName, onTopic(opDelete).or(refused)).answered("shows id"),
		changing(deleteByName, onCluster(opDelete).or(refused)).answered("shows id").named("any"),
		changing(deleteByID, onTopic(opDelete).or(refused).orIfWeaker(refused+", shows topic")).answered("shows topic").named("by id"),
		changing(func(s *scene) kmsg.Request {
			return &kmsg.CreatePartitionsRequest{TimeoutMillis: patienceMs, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: s.topic, Count: 2}}}
		}, onTopic(opAlter).or(refused)),
		asking(func(s *scene) kmsg.Request {
			return describeRetention(kmsg.ConfigResourceTypeTopic, s.topic)
		}, onTopic(opDescribeConfigs).or(perResource+noTopic)),
		changing(func(s *scene) kmsg.Request {
			return setRetention(kmsg.ConfigResourceTypeTopic, s.topic, "retention.ms")
		}, onTopic(opAlterConfigs).or(perResource+noTopic)),
		changing(func(s *scene) kmsg.Request {
			return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
				ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: s.topic,
				Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "retention.ms", Value: new("888888888")}},
			}}}
		}, onTopic(opAlterConfigs).or(perResource+noTopic)),
	}
}

func groupCases() []rightsCase {
	member := onGroup(opRead).or(noGroup)
	list := func(*scene) kmsg.Request { return &kmsg.ListGroupsRequest{} }
	return []rightsCase{
		changing(func(s *scene) kmsg.Request { return s.join() }, member),
		changing(func(s *scene) kmsg.Request { return s.sync() }, member).after((*scene).joined),
		asking(func(s *scene) kmsg.Request {
			return &kmsg.HeartbeatRequest{Group: s.group, MemberID: s.memberID, Generation: s.generation}
		}, member).after((*scene).synced),
		changing(func(s *scene) kmsg.Request {
			return &kmsg.LeaveGroupRequest{Group: s.group, Members: []kmsg.LeaveGroupRequestMember{{MemberID: s.memberID}}}
		}, member).after((*scene).synced),
		changing(func(s *scene) kmsg.Request { return s.subscribe() }, member, onTopic(opDescribe).or(noTopic)).answeredEarly(),
		asking(func(s *scene) kmsg.Request {
			return &kmsg.ConsumerGroupDescribeRequest{Groups: []string{s.group}, IncludeAuthorizedOperations: true}
		}, onGroup(opDescribe).or(perGroup+noGroup), onTopic(opDescribe).or(perGroup+noTopic)).
			after((*scene).subscribed).answered("may [DESCRIBE], shows id, shows topic"),
		asking(func(s *scene) kmsg.Request {
			return &kmsg.DescribeGroupsRequest{Groups: []string{s.group}, IncludeAuthorizedOperations: true}
		}, onGroup(opDescribe).or(perGroup+noGroup)).answered("may [DESCRIBE]"),
		asking(list, onGroup(opDescribe).or(leftOut)).answered("shows group"),
		asking(list, onCluster(opDescribe).or(leftOut)).answered("shows group").named("all"),
		changing(func(s *scene) kmsg.Request { return &kmsg.DeleteGroupsRequest{Groups: []string{s.group}} }, onGroup(opDelete).or(perGroup+noGroup)),
	}
}

func offsetCases() []rightsCase {
	read := onTopic(opRead).or(perPartition + noTopic)
	commit := []need{onGroup(opRead).or(perPartition + noGroup), read}
	fetch := []need{onGroup(opDescribe).or(perGroup + noGroup), onTopic(opDescribe).or("Groups." + perPartition + noTopic)}
	return []rightsCase{
		changing(func(s *scene) kmsg.Request { return s.commit(0) }, commit...),
		changing(func(s *scene) kmsg.Request { return atVersion(9, s.commit(0)) }, commit...).named("by name"),
		asking(func(s *scene) kmsg.Request { return s.fetchOffset() }, fetch...),
		asking(func(s *scene) kmsg.Request { return atVersion(9, s.fetchOffset()) }, fetch...).named("by name"),
		asking(func(s *scene) kmsg.Request { return atVersion(1, s.fetchOffset()) },
			onGroup(opDescribe).or(perPartition+noGroup), onTopic(opDescribe).or(perPartition+noTopic)).named("of version 1"),
		asking(func(s *scene) kmsg.Request { return s.fetchAllOffsets() }, fetch[0], onTopic(opDescribe).or(leftOut)).answered("shows id").named("of all"),
		asking(func(s *scene) kmsg.Request { return atVersion(7, s.fetchAllOffsets()) },
			onGroup(opDescribe).or(noGroup), onTopic(opDescribe).or(leftOut)).answered("shows topic").named("of all by name"),
		changing(func(s *scene) kmsg.Request { return s.deleteOffset() }, onGroup(opDelete).or(noGroup), read),
	}
}

func transactionCases() []rightsCase {
	own, ownPerPartition := onTransaction(opWrite).or(noTransaction), onTransaction(opWrite).or(perPartition+noTransaction)
	commit := []need{ownPerPartition, onGroup(opRead).or(perPartition + noGroup), onTopic(opRead).or(perPartition + noTopic)}
	idempotent := func(*scene) kmsg.Request { return initProducer(nil) }
	abort := func(s *scene) kmsg.Request {
		return &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
			ProducerID: s.producerID, ProducerEpoch: s.epoch, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: s.topic, Partitions: []int32{0}}},
		}}}
	}
	return []rightsCase{
		changing(func(s *scene) kmsg.Request { return initProducer(&s.transaction) }, own),
		asking(idempotent, onCluster(opIdempotentWrite).or(noCluster)).named("idempotent"),
		asking(idempotent, onTopic(opWrite).or(noCluster)).named("of a writer"),
		changing(func(s *scene) kmsg.Request { return s.addPartition() }, ownPerPartition, onTopic(opWrite).or(perPartition+noTopic)),
		changing(func(s *scene) kmsg.Request {
			return &kmsg.AddOffsetsToTxnRequest{TransactionalID: s.transaction, ProducerID: s.producerID, ProducerEpoch: s.epoch, Group: s.group}
		}, own, onGroup(opRead).or(noGroup)),
		changing(func(s *scene) kmsg.Request { return s.txnCommit(0) }, commit...),
		changing(func(s *scene) kmsg.Request { return atVersion(5, s.txnCommit(0)) }, commit...).named("by name"),
		changing(func(s *scene) kmsg.Request {
			return &kmsg.EndTxnRequest{TransactionalID: s.transaction, ProducerID: s.producerID, ProducerEpoch: s.epoch, Commit: true}
		}, own).after((*scene).inTransaction),
		changing(abort, onCluster(opAlter).or("Markers."+perPartition+noCluster)),
		changing(abort, onCluster(opClusterAction).or("Markers."+perPartition+noCluster)).named("as a broker"),
		asking(func(s *scene) kmsg.Request {
			return &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{s.transaction}}
		}, onTransaction(opDescribe).or("TransactionStates: "+noTransaction), onTopic(opDescribe).or(leftOut)).
			after((*scene).inTransaction).answered("shows topic"),
		asking(func(*scene) kmsg.Request {
			return &kmsg.ListTransactionsRequest{DurationFilterMillis: -1}
		}, onTransaction(opDescribe).or(leftOut)).answered("shows transaction"),
	}
}

func clusterCases() []rightsCase {
	describe, describeConfigs := onCluster(opDescribe).or(noCluster), onCluster(opDescribeConfigs).or(noCluster)
	addRule := func(s *scene) kmsg.Request { return s.addRules(s.bystander, onTopic(opRead)) }
	setPassword := func(s *scene) kmsg.Request { return s.setPassword(s.bystander) }
	setQuota := func(s *scene) kmsg.Request { return s.setQuota() }
	done := func(change func(*scene) kmsg.Request) func(*scene) {
		return func(s *scene) { s.administered(change(s)) }
	}
	return []rightsCase{
		asking(func(*scene) kmsg.Request {
			return &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true}
		}, onCluster(opDescribe).or("may []")).answered("may [DESCRIBE]"),
		asking(func(*scene) kmsg.Request { return &kmsg.DescribeLogDirsRequest{} }, describe).answered("shows topic"),
		asking(func(*scene) kmsg.Request {
			return &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(kmsg.ConfigResourceTypeTopic)}}
		}, describeConfigs).answered("shows topic"),
		asking(func(*scene) kmsg.Request {
			return describeRetention(kmsg.ConfigResourceTypeBroker, "1")
		}, onCluster(opDescribeConfigs).or(perResource+noCluster)).named("of a broker"),
		changing(func(*scene) kmsg.Request {
			return setRetention(kmsg.ConfigResourceTypeBroker, "", "log.retention.ms")
		}, onCluster(opAlterConfigs).or(perResource+noCluster)).named("of all brokers"),
		asking(func(*scene) kmsg.Request { return kmsg.NewPtrListPartitionReassignmentsRequest() }, describe),
		asking(func(s *scene) kmsg.Request {
			return &kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: patienceMs, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
				{Topic: s.topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: []int32{1}}}},
			}}
		}, onCluster(opAlter).or(noCluster+", "+perPartition+noCluster)),

		changing(addRule, onCluster(opAlter).or("Results: "+noCluster)),
		asking(func(s *scene) kmsg.Request { return rulesOf(s.bystander) }, describe).after(done(addRule)).answered("shows topic"),
		changing(func(s *scene) kmsg.Request { return dropRulesOf(s.bystander) }, onCluster(opAlter).or("Results: "+noCluster)).
			after(done(addRule)).answered("shows topic"),
		changing(setPassword, onCluster(opAlter).or("Results: "+noCluster)),
		asking(func(s *scene) kmsg.Request { return s.describeCredentials() }, onCluster(opDescribe).or(noCluster+", Results: "+noCluster)).
			after(done(setPassword)),
		changing(setQuota, onCluster(opAlterConfigs).or("Entries: "+noCluster)),
		asking(func(*scene) kmsg.Request { return &kmsg.DescribeClientQuotasRequest{} }, describeConfigs).after(done(setQuota)).answered("shows user"),
	}
}
