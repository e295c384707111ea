package kafka_test

// These tests hold the rights that each API needs to Kafka's:
//
//	go test ./core/kafka -run Rights          # Penstock
//	go test ./core/kafka -run Rights -kafka   # Apache Kafka with its StandardAuthorizer: needs Java and Maven
//
// Neither run knows which broker it has. The requests are in rights_cases_test.go.

import (
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/kafka"
)

func TestRightsHaveACaseForEveryAPI(t *testing.T) {
	uncovered := kafka.NewestVersions()
	for _, beforeLogin := range []kmsg.Key{kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate} {
		delete(uncovered, beforeLogin)
	}
	for _, c := range rightsCases() {
		delete(uncovered, c.key(t))
	}
	for _, key := range slices.Sorted(maps.Keys(uncovered)) {
		t.Errorf("no case shows %s refusing a user", key.Name())
	}
}

func TestRights(t *testing.T) {
	broker := startGuardedBroker(t)
	for _, c := range rightsCases() {
		t.Run(c.key(t).Name()+c.variant, func(t *testing.T) { c.run(broker.newScene(t)) })
	}
	for name, test := range map[string]func(*scene){
		"commits are served in part":                commitsAreServedInPart,
		"a transaction takes no partition or all":   transactionTakesNoPartitionOrAll,
		"a pattern matches what may be described":   patternMatchesWhatMayBeDescribed,
		"pages pass over what may not be described": pagesPassOverHiddenTopics,
		"a hidden topic cannot be deleted by name":  hiddenTopicCannotBeDeletedByName,
	} {
		t.Run(name, func(t *testing.T) { test(broker.newScene(t)) })
	}
}

func (c rightsCase) key(t *testing.T) kmsg.Key { return kmsg.Key(c.request(&scene{T: t}).Key()) }

// run sends the request with no rights, then with all but one, and then with exactly those it needs.
func (c rightsCase) run(s *scene) {
	if c.prepare != nil {
		c.prepare(s)
	}
	before := s.state()
	s.grant()
	s.want("with no rights", c.request(s), c.needs[0].refusal)
	s.want("with no rights, of names that nothing has", c.request(s.ghost()), c.needs[0].refusal)

	var all []permit
	for _, n := range c.needs {
		all = append(all, n.permit)
	}
	for i, n := range c.needs {
		s.grant(slices.Concat(all[:i], n.weaker(), all[i+1:])...)
		s.want("without "+n.String(), c.request(s), n.refusalIfWeaker())
	}
	if after := s.state(); after != before {
		s.Fatalf("refused requests changed\n%s\ninto\n%s", before, after)
	}

	s.grant(all...)
	if c.early {
		s.do(s.user, c.request(s))
	} else {
		s.want("with its rights", c.request(s), c.served)
	}
	if c.changes {
		s.await("the request to take effect", func() bool { return s.state() != before })
	}
}

func commitsAreServedInPart(s *scene) {
	forbidden := s.newScene(s.T)
	s.grant(onGroup(opRead), onGroup(opDelete), onTransaction(opWrite), onTopic(opRead))
	const oneRefused = "Topics.Partitions: TOPIC_AUTHORIZATION_FAILED"
	wantOffsets := func(ofAllowed, ofForbidden int64) {
		s.Helper()
		s.await("the offsets", func() bool { return s.committed(s.topic) == ofAllowed && s.committed(forbidden.topic) == ofForbidden })
	}

	commit := s.commit(7)
	commit.Topics = append(commit.Topics, forbidden.commit(7).Topics...)
	s.want("a commit", commit, oneRefused)
	wantOffsets(7, -1)

	txnCommit := s.txnCommit(8)
	txnCommit.Topics = append(txnCommit.Topics, forbidden.txnCommit(8).Topics...)
	s.want("a commit in a transaction", txnCommit, oneRefused)
	s.asRoot(&kmsg.EndTxnRequest{TransactionalID: s.transaction, ProducerID: s.producerID, ProducerEpoch: s.epoch, Commit: true})
	wantOffsets(8, -1)

	s.asRoot(commit)
	deletion := s.deleteOffset()
	deletion.Topics = append(deletion.Topics, forbidden.deleteOffset().Topics...)
	s.want("a deletion", deletion, oneRefused)
	wantOffsets(-1, 7)
}

func transactionTakesNoPartitionOrAll(s *scene) {
	req := s.addPartition()
	req.Topics[0].Partitions = []int32{0, 9}
	req.Topics = append(req.Topics, s.ghost().addPartition().Topics...)
	s.grant(onTransaction(opWrite), onTopic(opWrite))
	before := s.state()
	s.want("one topic forbidden", req, "Topics.Partitions: OPERATION_NOT_ATTEMPTED, Topics.Partitions: TOPIC_AUTHORIZATION_FAILED, Topics.Partitions: UNKNOWN_TOPIC_OR_PARTITION")
	if after := s.state(); after != before {
		s.Fatalf("the request changed\n%s\ninto\n%s", before, after)
	}
}

func patternMatchesWhatMayBeDescribed(s *scene) {
	forbidden := s.newScene(s.T)
	s.grant(onGroup(opRead), onTopic(opDescribe))
	req := s.subscribe()
	req.SubscribedTopicNames, req.SubscribedTopicRegex = nil, new(s.topic+"|"+forbidden.topic)
	var assigned []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic
	s.await("an assignment", func() bool {
		resp := s.do(s.user, req).(*kmsg.ConsumerGroupHeartbeatResponse)
		if req.MemberEpoch = resp.MemberEpoch; resp.Assignment != nil {
			assigned = resp.Assignment.Topics
		}
		return len(assigned) > 0
	})
	if len(assigned) != 1 || assigned[0].TopicID != s.topicID {
		s.Fatalf("assigned %v, want only the topic %v", assigned, s.topicID)
	}
}

// pagesPassOverHiddenTopics shows that no cursor names the forbidden topic, which comes next in order.
func pagesPassOverHiddenTopics(s *scene) {
	s.newScene(s.T)
	s.grant(onTopic(opDescribe))
	resp := s.do(s.user, &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 1}).(*kmsg.DescribeTopicPartitionsResponse)
	if len(resp.Topics) != 1 || *resp.Topics[0].Topic != s.topic || resp.NextCursor != nil {
		s.Fatalf("got %d topics and the cursor %v, want %s alone", len(resp.Topics), resp.NextCursor, s.topic)
	}
}

func hiddenTopicCannotBeDeletedByName(s *scene) {
	denial := onTopic(opDescribe)
	denial.denied = true
	s.grant(onTopic(opDelete), denial)
	s.want("deleting by name", s.deleteByName(), "Topics: TOPIC_AUTHORIZATION_FAILED")
}
