package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// area is a family of moves that build on each other.
type area int

const (
	logs area = iota
	topicAdmin
	classicGroups
	consumerGroups
	groupOffsets
	transactions
	security
	areas
)

// theme says how much of a sequence goes to each area, so that it gets deep
// into some.
type theme [areas]int

var themes = []theme{
	{logs: 20, topicAdmin: 1},
	{logs: 10, topicAdmin: 1, transactions: 10},
	{logs: 4, topicAdmin: 1, transactions: 10, groupOffsets: 4, classicGroups: 1},
	{logs: 4, topicAdmin: 10, groupOffsets: 2, transactions: 1, security: 8},
	{classicGroups: 20, groupOffsets: 6, topicAdmin: 1},
	{consumerGroups: 20, groupOffsets: 6, topicAdmin: 2},
	{classicGroups: 10, consumerGroups: 10, groupOffsets: 5, transactions: 3, topicAdmin: 1},
}

// soloTheme is for sequences that may change what the whole cluster shares.
var soloTheme = theme{topicAdmin: 10, logs: 4, groupOffsets: 4}

// move is a way to make the next request.
type move struct {
	area   area
	weight int
	make   func(*sequence) kmsg.Request
}

var moves = []move{
	{logs, 30, (*sequence).produce},
	{logs, 2, (*sequence).initIdempotent},
	{logs, 15, (*sequence).fetch},
	{logs, 15, (*sequence).fetchInSession},
	{logs, 12, (*sequence).listOffsets},
	{logs, 3, (*sequence).offsetForLeaderEpoch},
	{logs, 3, (*sequence).deleteRecords},
	{logs, 4, (*sequence).describeProducers},
	{logs, 1, (*sequence).describeLogDirs},

	{topicAdmin, 10, (*sequence).createTopics},
	{topicAdmin, 4, (*sequence).deleteTopics},
	{topicAdmin, 6, (*sequence).createPartitions},
	{topicAdmin, 10, (*sequence).metadata},
	{topicAdmin, 6, (*sequence).describeTopicPartitions},
	{topicAdmin, 12, (*sequence).describeConfigs},
	{topicAdmin, 5, (*sequence).alterConfigs},
	{topicAdmin, 10, (*sequence).incrementalAlterConfigs},
	{topicAdmin, 2, (*sequence).listConfigResources},
	{topicAdmin, 2, (*sequence).describeCluster},
	{topicAdmin, 3, (*sequence).alterReassignments},
	{topicAdmin, 1, (*sequence).listReassignments},
	{topicAdmin, 3, (*sequence).findCoordinator},
	{topicAdmin, 2, (*sequence).apiVersions},

	{classicGroups, 30, (*sequence).advanceRebalance},
	{classicGroups, 10, (*sequence).joinGroup},
	{classicGroups, 5, (*sequence).syncGroup},
	{classicGroups, 8, (*sequence).heartbeat},
	{classicGroups, 6, (*sequence).leaveGroup},
	{classicGroups, 8, (*sequence).describeGroups},

	{consumerGroups, 30, (*sequence).consumerGroupHeartbeat},
	{consumerGroups, 8, (*sequence).consumerGroupDescribe},

	{groupOffsets, 12, (*sequence).offsetCommit},
	{groupOffsets, 12, (*sequence).offsetFetch},
	{groupOffsets, 4, (*sequence).offsetDelete},
	{groupOffsets, 2, (*sequence).deleteGroups},
	{groupOffsets, 3, (*sequence).listGroups},
	{groupOffsets, 1, (*sequence).describeGroups},

	{transactions, 30, (*sequence).advanceTransaction},
	{transactions, 3, (*sequence).initTransactional},
	{transactions, 4, (*sequence).addPartitionsToTxn},
	{transactions, 2, (*sequence).addOffsetsToTxn},
	{transactions, 4, (*sequence).txnOffsetCommit},
	{transactions, 9, (*sequence).endTxn},
	{transactions, 1, (*sequence).writeTxnMarkers},
	{transactions, 6, (*sequence).describeTransactions},
	{transactions, 3, (*sequence).listTransactions},

	{security, 4, (*sequence).alterScramCredentials},
	{security, 3, (*sequence).describeScramCredentials},
	{security, 6, (*sequence).alterClientQuotas},
	{security, 5, (*sequence).describeClientQuotas},
	{security, 3, (*sequence).needLogins},
}

// begin decides the sequence's character, and names its things.
func (s *sequence) begin() {
	s.theme, s.faultOdds = &themes[s.number%len(themes)], pick(s, 12, 30, 100)
	s.assignor = pick(s, new("range"), new("range"), new("uniform"), nil)
	if isSolo(s.number) {
		s.theme = &soloTheme
	}
	// The last two collide, and so cannot both exist.
	for _, name := range []string{"a", "b", "c.d", "c_d"} {
		s.topics = append(s.topics, &topic{name: s.prefix + name})
	}
	for _, name := range []string{"g", "h"} {
		s.groups = append(s.groups, &group{id: s.prefix + name})
	}
	for _, name := range []string{"x", "y"} {
		s.producers = append(s.producers, newProducer(new(s.prefix+name), s.oneIn(2)))
	}
	s.producers = append(s.producers, newProducer(nil, false))
}

func (s *sequence) next() kmsg.Request {
	switch {
	case s.topicsChanged:
		s.topicsChanged = false
		return s.surveyTopics()
	case len(s.liveTopics()) == 0:
		return s.createTopics()
	}
	from := area(weighted(s, s.theme[:]))
	weights := make([]int, len(moves))
	for i, m := range moves {
		if m.area == from {
			weights[i] = m.weight
		}
	}
	req := moves[weighted(s, weights)].make(s)
	if !s.serves(kmsg.Key(req.Key())) || unsendable(req) {
		return s.next()
	}
	if s.oneIn(300) {
		req.SetVersion(s.unsupportedVersion(kmsg.Key(req.Key())))
	}
	return req
}

// learn updates what the sequence knows of the reference.
func (s *sequence) learn(req kmsg.Request, from answer) {
	if from.instead == hungUp && !mayPark(req) {
		s.loseConnection()
	}
	switch resp := from.resp.(type) {
	case *kmsg.CreateTopicsResponse, *kmsg.DeleteTopicsResponse, *kmsg.CreatePartitionsResponse:
		s.topicsChanged = true
	case *kmsg.MetadataResponse:
		s.learnTopics(resp)
	case *kmsg.ProduceResponse:
		s.learnProduce(req.(*kmsg.ProduceRequest), resp)
	case *kmsg.FetchResponse:
		s.learnFetch(req.(*kmsg.FetchRequest), resp)
	case *kmsg.DeleteRecordsResponse:
		s.learnDeletion(resp)
	case *kmsg.InitProducerIDResponse:
		s.learnInit(req.(*kmsg.InitProducerIDRequest), resp)
	case *kmsg.AddPartitionsToTxnResponse:
		s.learnEnrolment(req.(*kmsg.AddPartitionsToTxnRequest), resp)
	case *kmsg.AddOffsetsToTxnResponse:
		s.learnOffsetsEnrolment(req.(*kmsg.AddOffsetsToTxnRequest), resp)
	case *kmsg.EndTxnResponse:
		s.learnEnd(req.(*kmsg.EndTxnRequest), resp)
	case *kmsg.JoinGroupResponse:
		s.learnJoin(req.(*kmsg.JoinGroupRequest), resp)
	case *kmsg.SyncGroupResponse:
		s.learnSync(req.(*kmsg.SyncGroupRequest), resp)
	case *kmsg.HeartbeatResponse:
		s.learnHeartbeat(req.(*kmsg.HeartbeatRequest), resp)
	case *kmsg.LeaveGroupResponse:
		s.learnLeave(req.(*kmsg.LeaveGroupRequest), resp)
	case *kmsg.ConsumerGroupHeartbeatResponse:
		s.learnConsumer(req.(*kmsg.ConsumerGroupHeartbeatRequest), resp)
	}
}

// onlyReads reports whether a sequence can go on after a difference in an API.
func onlyReads(key kmsg.Key) bool {
	return slices.Contains([]kmsg.Key{
		kmsg.ApiVersions, kmsg.ConsumerGroupDescribe, kmsg.DescribeCluster, kmsg.DescribeConfigs, kmsg.DescribeGroups,
		kmsg.DescribeLogDirs, kmsg.DescribeProducers, kmsg.DescribeTopicPartitions, kmsg.DescribeTransactions,
		kmsg.FindCoordinator, kmsg.ListConfigResources, kmsg.ListGroups, kmsg.ListOffsets, kmsg.ListTransactions,
		kmsg.ListPartitionReassignments, kmsg.OffsetFetch, kmsg.OffsetForLeaderEpoch, kmsg.DescribeClientQuotas,
		kmsg.DescribeUserSCRAMCredentials,
	}, key)
}
