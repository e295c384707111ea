package group

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

func (w *world) commitFor(group string, topic Topic, partition int32) {
	req := commitRequest(topic, partition, 1)
	req.Group = group
	wantCode(w.t, w.commit(req), nil)
}

// deleteOffset returns the response's error code, or else the partition's.
func (w *world) deleteOffset(topic string, partition int32) int16 {
	resp := call(w, w.c.OffsetDelete, &kmsg.OffsetDeleteRequest{Group: testGroup, Topics: []kmsg.OffsetDeleteRequestTopic{
		{Topic: topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: partition}}},
	}}).get()
	if resp.ErrorCode != 0 {
		return resp.ErrorCode
	}
	return resp.Topics[0].Partitions[0].ErrorCode
}

func (w *world) deleteGroup() int16 {
	code := int16(math.MinInt16)
	w.c.DeleteGroup(w.now, testGroup, func(err error) { code = errcode.Of(err) })
	return code
}

func (w *world) describeClassic(version int16) (described kmsg.DescribeGroupsResponseGroup) {
	w.c.DescribeGroup(w.now, version, testGroup, func(g kmsg.DescribeGroupsResponseGroup) { described = g })
	return described
}

func (w *world) describeConsumer(id string) (described kmsg.ConsumerGroupDescribeResponseGroup) {
	w.c.DescribeConsumerGroup(w.now, 1, id, func(g kmsg.ConsumerGroupDescribeResponseGroup) { described = g })
	return described
}

// eachProtocol runs a test with a member that subscribes to orders and has not yet joined.
func eachProtocol(t *testing.T, test func(*testing.T, *world, player)) {
	t.Run("classic", func(t *testing.T) { w := newWorld(t); test(t, w, w.veteran("orders")) })
	t.Run("consumer", func(t *testing.T) { w := newWorld(t); test(t, w, w.peer("a", "orders")) })
}

func TestListGroupsFilters(t *testing.T) {
	w := newWorld(t)
	w.pair()
	w.commitFor("tool", orders, 0)
	w.wantGroups("g consumer Stable", "tool classic Empty")
	wantEqual(t, w.list(&kmsg.ListGroupsRequest{StatesFilter: []string{" STABLE ", "none"}}), []string{"g consumer Stable"})
	wantEqual(t, w.list(&kmsg.ListGroupsRequest{TypesFilter: []string{"Classic", "share"}}), []string{"tool classic Empty"})
	wantEqual(t, w.list(&kmsg.ListGroupsRequest{StatesFilter: []string{"Stable"}, TypesFilter: []string{"classic"}}), nil)
}

func TestDescribeGroupShowsTheProtocolOnlyWhenStable(t *testing.T) {
	w := newWorld(t)
	want := kmsg.DescribeGroupsResponseGroup{Group: testGroup, State: "Dead", AuthorizedOperations: math.MinInt32}
	wantEqual(t, w.describeClassic(5), want)
	wantCode(t, w.describeClassic(6).ErrorCode, kerr.GroupIDNotFound)

	a := w.static("a")
	w.gather(a)
	a.generation()
	want.State, want.ProtocolType = "CompletingRebalance", "consumer"
	want.Members = []kmsg.DescribeGroupsResponseGroupMember{{MemberID: a.id, InstanceID: new("a"), ClientID: "app", ClientHost: "/127.0.0.1"}}
	wantEqual(t, w.describeClassic(6), want)

	w.syncAll(a)
	want.State, want.Protocol = "Stable", "range"
	want.Members[0].ProtocolMetadata, want.Members[0].MemberAssignment = []byte("a/range"), []byte("for "+a.id)
	wantEqual(t, w.describeClassic(6), want)

	w.gather(a)
	want.State, want.Protocol, want.Members[0].ProtocolMetadata = "CompletingRebalance", "", nil
	wantEqual(t, w.describeClassic(6), want)
	wantEqual(t, *w.describeConsumer(testGroup).ErrorMessage, "Group g is not a consumer group.")
}

func TestDescribeConsumerGroupShowsCurrentAndTargetAssignments(t *testing.T) {
	w := newWorld(t)
	wantCode(t, w.describeConsumer("").ErrorCode, kerr.InvalidGroupID)
	wantCode(t, w.describeConsumer(testGroup).ErrorCode, kerr.GroupIDNotFound)

	req, v := w.staticPeer("a", "i", "orders").request(), w.veteran("orders")
	req.RackID = new("r")
	w.beat(req)
	v.act()
	v.act()
	of := func(partitions ...int32) kmsg.Assignment {
		return kmsg.Assignment{TopicPartitions: []kmsg.AssignmentTopicPartition{{TopicID: orders.ID, Topic: "orders", Partitions: partitions}}}
	}
	wantEqual(t, w.describeConsumer(testGroup), kmsg.ConsumerGroupDescribeResponseGroup{
		Group: testGroup, State: "Reconciling", Epoch: 3, AssignmentEpoch: 3, AssignorName: "uniform", AuthorizedOperations: math.MinInt32,
		Members: []kmsg.ConsumerGroupDescribeResponseGroupMember{{
			MemberID: "a", InstanceID: new("i"), RackID: new("r"), MemberEpoch: 2, ClientID: "app", ClientHost: "/127.0.0.1", MemberType: 1,
			SubscribedTopics: []string{"orders"}, SubscribedTopicRegex: new(""), Assignment: of(0, 1, 2, 3), TargetAssignment: of(0, 1),
		}, {
			MemberID: v.id, MemberEpoch: 3, ClientID: "app", ClientHost: "/127.0.0.1",
			SubscribedTopics: []string{"orders"}, SubscribedTopicRegex: new(""), TargetAssignment: of(2, 3),
		}},
	})
	wantEqual(t, w.describeClassic(5).State, "Dead")
}

func TestDeleteGroupTakesAnEmptyGroupAndAllItsOffsets(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w *world, p player) {
		wantCode(t, w.deleteGroup(), kerr.GroupIDNotFound)
		w.commit(commitRequest(orders, 0, 1))
		w.txnCommit(txnCommitRequest(1, 1, 1))
		w.converge(p)
		wantCode(t, w.deleteGroup(), kerr.NonEmptyGroup)
		p.leave()

		w.log.appendErr = kerr.CoordinatorNotAvailable
		wantCode(t, w.deleteGroup(), kerr.CoordinatorNotAvailable)
		w.log.appendErr = nil
		wantCode(t, w.deleteGroup(), nil)
		w.endTxn(1, true)
		w.wantOffsets()
		w.wantIdle()
		w.wantReplayable()
		w.restart()
		w.wantGroups()
	})
}

func TestOffsetDeleteSparesSubscribedTopics(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w *world, p player) {
		wantCode(t, w.deleteOffset("orders", 0), kerr.GroupIDNotFound)
		w.commit(commitRequest(orders, 0, 1))
		w.commit(commitRequest(payments, 0, 1))
		w.converge(p)
		wantCode(t, w.deleteOffset("orders", 0), kerr.GroupSubscribedToTopic)
		wantCode(t, w.deleteOffset("orders", 4), kerr.UnknownTopicOrPartition)
		wantCode(t, w.deleteOffset("none", 0), kerr.UnknownTopicOrPartition)
		wantCode(t, w.deleteOffset("payments", 0), nil)
		wantCode(t, w.deleteOffset("payments", 1), nil)
		w.wantOffsets(`orders-0 1 -1 "" 0`)
		p.leave()
		wantCode(t, w.deleteOffset("orders", 0), nil)
		w.wantOffsets()
	})
}

func TestOffsetDeleteSparesWhatUnreadableMembersMayUse(t *testing.T) {
	w := newWorld(t)
	a := w.consumer("a")
	w.settle(a)
	wantCode(t, w.deleteOffset("orders", 0), kerr.GroupSubscribedToTopic)
	a.leave()
	req := w.static("b").joinRequest()
	req.ProtocolType = "connect"
	call(w, w.c.JoinGroup, req)
	wantCode(t, w.deleteOffset("orders", 0), kerr.NonEmptyGroup)
}
