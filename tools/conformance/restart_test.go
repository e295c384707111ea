package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// restarted ends the broker with end, starts it again and connects to it.
func (c *client) restarted(end func() error) *client {
	c.Helper()
	c.must(end())
	c.must(c.broker.Restart(c.Context()))
	return c.another()
}

// survivalSet shares one restart, since Kafka's are slow. Each of its functions
// makes some state and returns a check for afterwards.
type survivalSet map[string]func(*client) (check func(*client))

var survivals = survivalSet{
	"records":           recordsSurvive,
	"topics":            topicsSurvive,
	"log start":         logStartSurvives,
	"producer state":    producerStateSurvives,
	"producer ids":      producerIDsAreNotReissued,
	"committed offsets": committedOffsetsSurvive,
	"groups":            groupsSurvive,

	"consumer groups":       consumerGroupsSurvive,
	"deleted groups":        groupDeletionsSurvive,
	"transactions v1":       func(c *client) func(*client) { return transactionsSurvive(c, txnV1) },
	"transactions v2":       func(c *client) func(*client) { return transactionsSurvive(c, txnV2) },
	"transactional offsets": transactionalOffsetsSurvive,
	"compacted logs":        compactedLogsSurvive,
	"altered settings":      alteredSettingsSurvive,
	"added partitions":      addedPartitionsSurvive,
}

var (
	// Kafka saves a log's start once a minute, and when it shuts down.
	cleanSurvivals = survivalSet{"deleted records": deletedRecordsStayDeleted}
	// A lone Kafka broker drops the markers that are due while it restarts,
	// taking partitions that have no leader for deleted ones.
	penstockSurvivals = survivalSet{"transaction timeouts": transactionTimeoutsSurvive}
)

func wantSurvival(c *client, restart func() *client, sets ...survivalSet) {
	checks := map[string]func(*client){}
	for _, set := range sets {
		for name, prepare := range set {
			checks[name] = prepare(c)
		}
	}
	c = restart()
	for name, check := range checks {
		c.run(name, check)
	}
}

func TestStateSurvivesACleanRestart(t *testing.T) {
	aloneOnEachBroker(t, func(c *client) {
		wantSurvival(c, func() *client { return c.restarted(c.broker.Stop) }, survivals, cleanSurvivals)
	})
}

func TestStateSurvivesAKill(t *testing.T) {
	aloneOnEachBroker(t, func(c *client) {
		wantSurvival(c, func() *client { return c.restarted(c.broker.Kill) }, survivals)
	})
}

func recordsSurvive(c *client) func(*client) {
	topic := c.createTopic(3, smallSegments)
	log := [][]byte{segmentFiller(recentMs), segmentFiller(recentMs + 1), plain(timed(recentMs+2, recentMs+3))}
	for _, sent := range log {
		c.produce(topic, 0, sent)
		c.wantOK("Produce with acks=1", c.tryProduce(withAcks(1, produceRequest(topic, 1, sent))).ErrorCode)
	}
	return func(c *client) {
		c.awaitTopic(topic, 3)
		for partition := range int32(2) {
			c.wantLog(topic, partition, log...)
			equal(c, "lookup in a sealed segment", c.lookUp(topic, partition, recentMs), position{0, recentMs, 0})
			equal(c, "lookup in the last segment", c.lookUp(topic, partition, recentMs+3), position{3, recentMs + 3, 0})
			equal(c, "next offset", c.produce(topic, partition, log[2]), 4)
		}
		equal(c, "first offset of a partition never written", c.produce(topic, 2, log[2]), 0)
	}
}

func topicsSurvive(c *client) func(*client) {
	clusterID := func(c *client) string { return text(do[*kmsg.MetadataResponse](c, metadataRequest()).ClusterID) }
	cluster, deleted, old := clusterID(c), c.createTopic(1), c.createTopic(1)
	for _, t := range []topic{deleted, old} {
		c.produce(t, 0, plain(numbered(3)))
		c.deleteTopic(t)
	}
	recreated := c.createNamedTopic(old.name, 2, "max.message.bytes=1000")
	return func(c *client) {
		equal(c, "cluster id", clusterID(c), cluster)
		c.wantCode("a deleted topic", c.metadata(metadataRequest(deleted.name)).ErrorCode, kerr.UnknownTopicOrPartition)
		c.awaitTopic(recreated, 2)
		equal(c, "topic id", c.metadata(metadataRequest(recreated.name)).TopicID, recreated.id)
		c.wantLog(recreated, 0)
		c.wantRefused(recreated, plain(bulky(1000, recentMs)), kerr.MessageTooLarge)
	}
}

func logStartSurvives(c *client) func(*client) {
	topic := c.createTopic(1, keepOneHour)
	c.produce(topic, 0, plain(timed(expiredMs, expiredMs)))
	c.awaitStartOffset(topic, 2)
	return func(c *client) {
		c.awaitTopic(topic, 1)
		c.awaitStartOffset(topic, 2)
		equal(c, "next offset of a log that retention emptied", c.produce(topic, 0, plain(numbered(1))), 2)
	}
}

// One producer's last batch is in a sealed segment, the other's in the last.
func producerStateSurvives(c *client) func(*client) {
	topic, early, fenced := c.createTopic(1, smallSegments), c.newProducer(), c.newProducer()
	late := fenced
	late.Epoch++
	log := [][]byte{sequenced(early, 0, 2), segmentFiller(recentMs), segmentFiller(recentMs), sequenced(late, 0, 2)}
	for _, sent := range log {
		c.produce(topic, 0, sent)
	}
	return func(c *client) {
		c.awaitTopic(topic, 1)
		equal(c, "offset of the early batch, resent", c.produce(topic, 0, log[0]), 0)
		equal(c, "offset of the late batch, resent", c.produce(topic, 0, log[3]), 4)
		c.wantRefused(topic, sequenced(early, 3, 1), kerr.OutOfOrderSequenceNumber)
		c.wantRefused(topic, sequenced(fenced, 2, 1), kerr.InvalidProducerEpoch)
		c.wantLog(topic, 0, log...)
		equal(c, "next offset", c.produce(topic, 0, sequenced(early, 2, 1)), 6)
	}
}

func producerIDsAreNotReissued(c *client) func(*client) {
	last := c.newProducer().ID // it never writes, so no log remembers it
	return func(c *client) {
		if next := c.newProducer().ID; next <= last {
			c.Fatalf("got producer id %d after %d", next, last)
		}
	}
}

func committedOffsetsSurvive(c *client) func(*client) {
	kept, old, tool := c.createTopic(1), c.createTopic(1), outsider(c.newGroup())
	c.wantOK("OffsetCommit", c.commit(commitRequest(tool, old, 0, 5)))
	c.wantOK("OffsetCommit", c.commit(commitRequest(tool, kept, 0, 9)))
	c.wantOK("OffsetCommit", c.commit(annotated(0, "note", commitRequest(tool, kept, 0, 7))))
	c.deleteTopic(old)
	eventually(c, "offset in a deleted topic", func() int64 { return c.committedOffset(tool.group, old, 0) }, -1)
	recreated := c.createNamedTopic(old.name, 1)
	return func(c *client) {
		c.awaitCoordinator(tool.group)
		equal(c, "committed", c.fetchCommitted(offsetFetchRequest(tool.group, kept, 0)), committed{7, 0, "note"})
		equal(c, "committed in a recreated topic", c.committedOffset(tool.group, recreated, 0), -1)
	}
}

func groupsSurvive(c *client) func(*client) {
	group := c.newGroup()
	dynamic, static := c.newMember(group, "a"), c.newStaticMember(group, "b")
	stabilise(dynamic, static)
	return func(c *client) {
		c.awaitCoordinator(group)
		dynamic.client = c
		c.wantOK("Heartbeat in the old generation", c.heartbeat(dynamic.identity))
		dynamic.sync()
		rejoinAs(static, dynamic, 9)
	}
}
