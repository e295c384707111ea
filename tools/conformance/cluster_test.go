package conformance

import (
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/tools/servers"
)

// The subtests take turns, since two keys may share a coordinator's partition.
func TestPenstockCluster(t *testing.T) {
	t.Parallel()
	k := startCluster(t, servers.ClusterOptions{Brokers: 3})
	k.run("every broker describes the same cluster", brokersAgree)
	k.run("a new topic is known everywhere at once", newTopicIsKnownEverywhere)
	k.run("replication is honoured, and the first replica owns", firstReplicaOwns)
	k.run("the wrong broker names the right one", wrongBrokerRedirects)
	k.run("a move keeps records and producers, and raises the epoch", moveKeepsThePartition)
	k.run("a group moves with its partition", groupMoves)
	for _, protocol := range txnProtocols {
		k.run("a transaction spans brokers/"+protocol.name, func(k *cluster) { transactionSpansBrokers(k, protocol) })
		k.run("a transaction outlives moves/"+protocol.name, func(k *cluster) { transactionOutlivesMoves(k, protocol) })
	}
	k.run("an operator aborts a transaction at its partition's owner", operatorAborts)
	k.run("a killed broker's work is taken over", killedBrokerIsReplaced) // last
}

func TestPenstockClusterWithoutABufferRefusesReplication(t *testing.T) {
	t.Parallel()
	k := startCluster(t, servers.ClusterOptions{Brokers: 2, NoBuffer: true})
	twice := createTopicRequest(uniqueName(), 1)
	twice.Topics[0].ReplicationFactor = 2
	k.wantCode("a factor of 2", k.tryCreate(twice).ErrorCode, kerr.InvalidReplicationFactor)
	k.wantCode("two replicas", k.tryCreate(assignedTopicRequest(uniqueName(), []int32{1, 2})).ErrorCode, kerr.InvalidReplicaAssignment)

	topic, sent := k.createOn(1), plain(numbered(2))
	k.produce(topic, 0, sent)
	k.wantCode("a move to two replicas", k.tryReassign(reassignRequest(topic, 0, []int32{2, 1})), kerr.InvalidReplicaAssignment)
	k.move(topic, 0, 2)
	equal(k.client, "the next offset", k.nodes[2].produce(topic, 0, sent), 2)

	// With neither a buffer nor its owner, a move cannot finish.
	k.must(k.nodes[2].broker.Kill())
	k.wantOK("a move", k.tryReassign(reassignRequest(topic, 0, []int32{1})))
	equal(k.client, "moves", k.moves(topic, 0), []kmsg.ListPartitionReassignmentsResponseTopicPartition{
		{Replicas: []int32{1, 2}, AddingReplicas: []int32{1}, RemovingReplicas: []int32{2}},
	})
	k.wantOK("a cancellation", k.tryReassign(reassignRequest(topic, 0, nil)))
	equal(k.client, "moves after that", k.moves(topic, 0), nil)
	eventually(k.client, "error of a partition whose owner is gone", func() int16 {
		return only(k.client, k.metadata(metadataRequest(topic.name)).Partitions).ErrorCode
	}, kerr.LeaderNotAvailable.Code)
}

func brokersAgree(k *cluster) {
	topic, first := k.createOn(1, 2, 3), do[*kmsg.MetadataResponse](k.client, metadataRequest())
	for node, c := range k.nodes {
		metadata, described := do[*kmsg.MetadataResponse](c, metadataRequest(topic.name)), do[*kmsg.DescribeClusterResponse](c, kmsg.NewPtrDescribeClusterRequest())
		equal(c, "cluster ids", []string{text(metadata.ClusterID), described.ClusterID}, []string{*first.ClusterID, *first.ClusterID})
		equal(c, "controllers", []int32{metadata.ControllerID, described.ControllerID}, []int32{1, 1})
		equal(c, "brokers", []int{len(metadata.Brokers), len(described.Brokers)}, []int{3, 3})
		for i, p := range only(c, metadata.Topics).Partitions {
			owner := int32(i + 1)
			equal(c, "replicas and ISR", [][]int32{p.Replicas, p.ISR}, [][]int32{{owner}, {owner}})
			k.wantAddress(owner, metadata.Brokers[i].Host, metadata.Brokers[i].Port)
			k.wantAddress(owner, described.Brokers[i].Host, described.Brokers[i].Port)
		}

		dirs := at(4, &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: topic.name, Partitions: []int32{0, 1, 2}}}})
		held := only(c, only(c, only(c, do[*kmsg.DescribeLogDirsResponse](c, dirs).Dirs).Topics).Partitions)
		equal(c, "the partition in the broker's directory", held.Partition, node-1)

		id := strconv.Itoa(int(node))
		equal(c, "broker.id", text(only(c, c.describeConfigs(describeConfigsRequest(kmsg.ConfigResourceTypeBroker, id, "broker.id")).Configs).Value), id)
		other := strconv.Itoa(int(node%3 + 1))
		c.wantCode("another broker's settings", c.describeConfigs(describeConfigsRequest(kmsg.ConfigResourceTypeBroker, other)).ErrorCode, kerr.InvalidRequest)
	}
}

func newTopicIsKnownEverywhere(k *cluster) {
	group, p := k.newGroupOn(2), k.newTransactorOn(3, txnV1)
	for _, ask := range []func(topic) int16{
		func(t topic) int16 { return k.nodes[2].metadata(metadataRequest(t.name)).ErrorCode },
		func(t topic) int16 { return k.nodes[3].metadata(metadataByIDRequest(t)).ErrorCode },
		func(t topic) int16 { return k.nodes[2].describeConfigs(topicConfigsRequest(t)).ErrorCode },
		func(t topic) int16 { return k.nodes[2].commit(commitRequest(outsider(group), t, 0, 1)) },
		func(t topic) int16 { return p.addPartition(p.addPartitionsRequest(t, 0)) },
		func(t topic) int16 { return k.nodes[3].tryGrow(growRequest(t, 2)) },
		func(t topic) int16 { return k.nodes[2].tryDelete(deleteTopicsRequest(topic{id: t.id})).ErrorCode },
	} {
		created := k.tryCreate(createTopicRequest(uniqueName(), 1))
		k.wantOK("a request about a new topic", ask(topic{created.Topic, created.TopicID}))
	}
	p.end(abort)

	req := metadataRequest(uniqueName())
	req.AllowAutoTopicCreation = true
	for _, c := range k.nodes {
		c.send(req)
	}
	ids := make(map[[16]byte]bool)
	for _, c := range k.nodes {
		made := only(c, receive[*kmsg.MetadataResponse](c).Topics)
		c.wantOK("a topic that all brokers create at once", made.ErrorCode)
		ids[made.TopicID] = true
	}
	equal(k.client, "topics made", len(ids), 1)
}

func firstReplicaOwns(k *cluster) {
	five := createTopicRequest(uniqueName(), 1, "min.insync.replicas=2")
	five.Topics[0].ReplicationFactor = 5
	k.wantOK("a factor above the number of brokers", k.tryCreate(five).ErrorCode)
	for _, bad := range [][]int32{{4}, {1, 4}, {2, 2}} {
		k.wantCode("bad replicas", k.tryCreate(assignedTopicRequest(uniqueName(), bad)).ErrorCode, kerr.InvalidReplicaAssignment)
	}

	created := k.tryCreate(assignedTopicRequest(uniqueName(), []int32{3, 1}, []int32{3, 2}))
	topic := topic{created.Topic, created.TopicID}
	k.wantOK("CreatePartitions", k.tryGrow(growRequest(topic, 3, []int32{2, 3})))
	for partition, owner := range []int32{3, 3, 2} {
		k.awaitLeader(topic, int32(partition), owner)
	}

	wider := reassignRequest(topic, 0, []int32{1, 2, 3})
	wider.AllowReplicationFactorChange = false
	k.wantCode("more replicas, where that is ruled out", k.tryReassign(wider), kerr.InvalidReplicationFactor)
	wider.AllowReplicationFactorChange = true
	k.wantOK("more replicas", k.tryReassign(wider))
	k.awaitLeader(topic, 0, 1)
}

func wrongBrokerRedirects(k *cluster) {
	topic := k.createOn(2)
	epoch := k.leaderEpoch(topic)
	k.atEachVersion(kmsg.Produce, 3, func(c *client, version int16) {
		response := do[*kmsg.ProduceResponse](c, at(version, produceRequest(topic, 0, plain(numbered(1)))))
		refused := only(c, only(c, response.Topics).Partitions)
		if c.wantCode("Produce", refused.ErrorCode, kerr.NotLeaderForPartition); version >= 10 {
			equal(c, "leader and epoch", []int32{refused.CurrentLeader.LeaderID, refused.CurrentLeader.LeaderEpoch}, []int32{2, epoch})
			leader := only(c, response.Brokers)
			k.wantAddress(leader.NodeID, leader.Host, leader.Port)
		}
	})
	k.atEachVersion(kmsg.Fetch, 4, func(c *client, version int16) {
		response := do[*kmsg.FetchResponse](c, at(version, waiting(foreverMs, fetchRequest(topic, from(0, 0)))))
		refused := only(c, fetchedPartitions(response))
		if c.wantCode("Fetch", refused.ErrorCode, kerr.NotLeaderForPartition); version >= 16 {
			equal(c, "leader and epoch", []int32{refused.CurrentLeader.LeaderID, refused.CurrentLeader.LeaderEpoch}, []int32{2, epoch})
			leader := only(c, response.Brokers)
			k.wantAddress(leader.NodeID, leader.Host, leader.Port)
		}
	})
	k.wantCode("ListOffsets", k.listOffsets(listOffsetsRequest(topic, 0, latestOffset)).ErrorCode, kerr.NotLeaderForPartition)
}

func moveKeepsThePartition(k *cluster) {
	topic, sent := k.createOn(1), sequenced(k.newProducer(), 0, 3)
	k.produce(topic, 0, sent)
	oldEpoch, parked := k.leaderEpoch(topic), k.another()
	parked.send(waiting(foreverMs, fetchRequest(topic, from(0, 3))))
	parked.wantSilence()

	k.move(topic, 0, 2)
	parked.wantCode("the Fetch that waited", only(parked, parked.receiveFetched()).ErrorCode, kerr.NotLeaderForPartition)
	owner, epoch := k.nodes[2], k.leaderEpoch(topic)
	equal(owner, "offset of a repeated batch", owner.produce(topic, 0, sent), 0)
	equal(owner, "end of the old epoch", owner.epochEnd(epochEndRequest(topic, 0, oldEpoch)), epochEnd{0, oldEpoch, 3})
	for believed, wanted := range map[int32]*kerr.Error{oldEpoch: kerr.FencedLeaderEpoch, epoch: nil, epoch + 1: kerr.UnknownLeaderEpoch} {
		asked := from(0, 0)
		asked.CurrentLeaderEpoch = believed
		owner.wantCode("Fetch", owner.fetch(fetchRequest(topic, asked)).ErrorCode, wanted)
	}
	k.wantCode("cancelling a finished move", k.tryReassign(reassignRequest(topic, 0, nil)), kerr.NoReassignmentInProgress)
}

// wantListedOnlyOn checks which broker's ListGroups shows group.
func (k *cluster) wantListedOnlyOn(coordinator int32, group string) {
	k.Helper()
	for node, c := range k.nodes {
		var listed *kmsg.ListGroupsResponse
		c.wantOK("ListGroups", c.settled(func() int16 {
			listed = do[*kmsg.ListGroupsResponse](c, &kmsg.ListGroupsRequest{Version: 4})
			return listed.ErrorCode
		}))
		shown := slices.ContainsFunc(listed.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return g.Group == group })
		equal(c, "the group is listed", shown, node == coordinator)
	}
}

func groupMoves(k *cluster) {
	topic, group := k.createOn(3), k.newGroupOn(1)
	a := k.newMember(group, "a")
	stabilise(a)
	k.wantOK("OffsetCommit", k.commit(commitRequest(a.identity, topic, 0, 7)))
	k.wantCode("Heartbeat at another broker", k.nodes[2].heartbeat(a.identity), kerr.NotCoordinator)
	k.wantListedOnlyOn(1, group)
	b := k.newMember(group, "b")
	b.startJoin()
	a.awaitHeartbeat(kerr.RebalanceInProgress)

	// The second move finds a broker that has had a machine for the group before.
	for i, node := range []int32{2, 1} {
		next := k.coordinate(offsetsTopic, group, node)
		next.awaitCoordinator(group)
		next.wantOK("Heartbeat in the last stable generation", next.heartbeat(a.identity))
		equal(next, "offset", next.committedOffset(group, topic, 0), int64(7+i))
		next.wantOK("OffsetCommit", next.commit(commitRequest(a.identity, topic, 0, int64(8+i))))
		k.wantCode("OffsetCommit at the last coordinator", k.nodes[3-node].commit(commitRequest(a.identity, topic, 0, 0)), kerr.NotCoordinator)
		k.wantListedOnlyOn(node, group)
	}
	b.wantCode("the JoinGroup that waited", receive[*kmsg.JoinGroupResponse](b.client).ErrorCode, kerr.NotCoordinator)
}

func transactionSpansBrokers(k *cluster, protocol txnProtocol) {
	topic, group, p := k.createOn(1, 2, 3), k.newGroupOn(2), k.newTransactorOn(1, protocol)
	for i, decision := range []bool{commit, abort} {
		for node, c := range k.nodes {
			p.writeOn(c, topic, node-1, "k="+strconv.Itoa(i))
		}
		p.writeOffsetOn(k.nodes[2], outsider(group), topic, 0, int64(10+i))
		late := p.writeRequest(topic, 2, "k=late")
		p.end(decision)
		wanted := map[txnProtocol]*kerr.Error{txnV1: kerr.TransactionAbortable, txnV2: kerr.InvalidProducerEpoch}[protocol]
		k.wantCode("a late write", k.nodes[3].tryEnrolled(late), wanted)
	}
	for node, c := range k.nodes {
		equal(c, "committed records", c.committedContents(topic, node-1), "0:k=0")
		equal(c, "stable offset", c.stableOffset(topic, node-1), 4)

		var listed *kmsg.ListTransactionsResponse
		c.wantOK("ListTransactions", c.settled(func() int16 {
			listed = do[*kmsg.ListTransactionsResponse](c, &kmsg.ListTransactionsRequest{ProducerIDFilters: []int64{p.producer.ID}})
			return listed.ErrorCode
		}))
		equal(c, "the transaction is listed", len(listed.TransactionStates) == 1, node == 1)
	}
	equal(k.client, "the group's offset", k.nodes[2].committedOffset(group, topic, 0), 10)
	k.wantCode("EndTxn at another broker", do[*kmsg.EndTxnResponse](k.nodes[2], p.endRequest(abort)).ErrorCode, kerr.NotCoordinator)
}

func transactionOutlivesMoves(k *cluster, protocol txnProtocol) {
	topic, doomed, group, p := k.createOn(2), k.createOn(2), k.newGroupOn(2), k.newTransactorOn(1, protocol)
	p.writeOn(k.nodes[2], topic, 0, "k=before")
	p.writeOn(k.nodes[2], doomed, 0, "k=gone")
	p.writeOffsetOn(k.nodes[2], outsider(group), topic, 0, 5)

	k.deleteTopic(doomed)
	k.move(topic, 0, 1)
	k.coordinate(offsetsTopic, group, 1).awaitCoordinator(group)
	p.client = k.coordinate(transactionsTopic, p.id, 3)
	equal(k.client, "stable offset after the move", k.stableOffset(topic, 0), 0)

	p.writeOn(k.client, topic, 0, "k=after")
	p.end(commit)
	equal(k.client, "committed records", k.committedContents(topic, 0), "0:k=before 1:k=after")
	equal(k.client, "the group's offset", k.committedOffset(group, topic, 0), 5)
}

func operatorAborts(k *cluster) {
	topic, p := k.createOn(2), k.newTransactorOn(1, txnV1)
	owner := k.nodes[2]
	p.writeOn(owner, topic, 0, "k=v")
	mark := func(c *client, coordinatorEpoch int32) int16 {
		req := &kmsg.WriteTxnMarkersRequest{Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
			ProducerID: p.producer.ID, ProducerEpoch: p.producer.Epoch, CoordinatorEpoch: coordinatorEpoch,
			Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: topic.name, Partitions: []int32{0}}},
		}}}
		return only(c, only(c, only(c, do[*kmsg.WriteTxnMarkersResponse](c, req).Markers).Topics).Partitions).ErrorCode
	}
	k.wantCode("a marker at another broker", mark(k.client, 0), kerr.NotLeaderForPartition)
	k.wantCode("a coordinator epoch yet to come", mark(owner, 1000), kerr.InvalidRequest)
	k.wantOK("WriteTxnMarkers", mark(owner, 0))
	equal(owner, "stable offset", owner.stableOffset(topic, 0), 2)
	p.end(abort)
}

func killedBrokerIsReplaced(k *cluster) {
	topic, group, p := k.createOn(3), k.newGroupOn(3), k.newTransactorOn(1, txnV2)
	a := k.nodes[3].newMember(group, "a")
	stabilise(a)
	p.writeOn(k.nodes[3], topic, 0, "k=v")
	p.writeOffsetOn(k.nodes[3], a.identity, topic, 0, 9)
	k.must(k.nodes[3].broker.Kill())
	p.end(commit) // its markers must wait for the new owners

	var owner, coordinator *client
	eventually(k.client, "there are new owners", func() bool {
		owner = k.nodes[only(k.client, k.metadata(metadataRequest(topic.name)).Partitions).Leader]
		coordinator = k.nodes[k.findCoordinator(findCoordinatorRequest(group)).NodeID]
		return owner != nil && coordinator != nil
	}, true)
	equal(owner, "committed records", owner.committedContents(topic, 0), "0:k=v")
	equal(coordinator, "the group's offset", coordinator.committedOffset(group, topic, 0), 9)
	coordinator.wantOK("Heartbeat", coordinator.heartbeat(a.identity))
	equal(k.client, "brokers", len(do[*kmsg.MetadataResponse](k.client, metadataRequest()).Brokers), 2)
}
