package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// wantEpochCheck checks the answer of every API that takes the client's idea of
// the current leader epoch.
func wantEpochCheck(c *client, t topic, claimed int32, wanted *kerr.Error) {
	c.Helper()
	p := from(0, 0)
	p.CurrentLeaderEpoch = claimed
	c.wantCode("Fetch", c.fetch(fetchRequest(t, p)).ErrorCode, wanted)

	list := listOffsetsRequest(t, 0, latestOffset)
	list.Topics[0].Partitions[0].CurrentLeaderEpoch = claimed
	c.wantCode("ListOffsets", c.listOffsets(list).ErrorCode, wanted)

	end := epochEndRequest(t, 0, 0)
	end.Topics[0].Partitions[0].CurrentLeaderEpoch = claimed
	c.wantCode("OffsetForLeaderEpoch", c.epochEnd(end).code, wanted)
}

func TestLeaderEpochAgreesAcrossMetadataBatchesAndListOffsets(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		c.produce(topic, 0, stored(plain(numbered(2)), 0, 42)) // the producer's own claim is overwritten
		equal(c, "epoch in Metadata", c.leaderEpoch(topic), 0)
		equal(c, "epoch in the batch", only(c, c.readLog(topic, 0, 1<<20)).LeaderEpoch(), 0)
		equal(c, "epoch in ListOffsets", c.lookUp(topic, 0, latestOffset).leaderEpoch, 0)
		wantEpochCheck(c, topic, 0, nil)
	})
}

func TestFutureLeaderEpochIsUnknown(t *testing.T) {
	onEachBroker(t, func(c *client) {
		wantEpochCheck(c, c.createTopic(1), 1, kerr.UnknownLeaderEpoch)
	})
}

func TestCurrentEpochEndsAtTheLogEndAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(2)
		c.produce(topic, 0, plain(numbered(4)))
		c.atEachVersion(kmsg.OffsetForLeaderEpoch, 0, func(c *client, version int16) {
			ask := func(partition, epoch int32) epochEnd {
				return c.epochEnd(at(version, epochEndRequest(topic, partition, epoch)))
			}
			equal(c, "the current epoch", ask(0, 0), epochEnd{0, 0, 4})
			equal(c, "the current epoch of an empty log", ask(1, 0), epochEnd{0, 0, 0})
			equal(c, "a future epoch", ask(0, 1), epochEnd{0, noEpoch, -1})
			equal(c, "no epoch", ask(0, noEpoch), epochEnd{0, noEpoch, -1})
			equal(c, "an unknown partition", ask(2, 0), epochEnd{kerr.UnknownTopicOrPartition.Code, noEpoch, -1})
		})
	})
}

func TestFetchPastTheEndOfItsLastEpochIsToldWhereItDiverged(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		c.produce(topic, 0, plain(numbered(4)))
		ahead := from(0, 9)
		ahead.LastFetchedEpoch = 0
		p := c.fetch(waiting(foreverMs, fetchRequest(topic, ahead)))
		c.wantOK("Fetch", p.ErrorCode)
		equal(c, "diverging epoch", p.DivergingEpoch, kmsg.FetchResponseTopicPartitionDivergingEpoch{Epoch: 0, EndOffset: 4})
		wantNoRecords(c, p)
	})
}

func TestUncleanStartRaisesTheLeaderEpochAndRemembersWhereTheOldOneEnded(t *testing.T) {
	aloneOnEachBroker(t, func(c *client) {
		topic, untouched := c.createTopic(1), c.createTopic(1)
		c.produce(topic, 0, plain(timed(recentMs, recentMs+1, recentMs+2)))
		c = c.restarted(c.broker.Kill)
		c.awaitTopic(topic, 1)
		c.awaitTopic(untouched, 1)

		raised := c.leaderEpoch(topic)
		if raised <= 0 || c.leaderEpoch(untouched) <= 0 {
			c.Fatalf("epochs are %d and %d, want both above 0", raised, c.leaderEpoch(untouched))
		}
		equal(c, "end of the old epoch before a write", c.epochEnd(epochEndRequest(topic, 0, 0)), epochEnd{0, 0, 3})
		equal(c, "end of the new epoch before a write", c.epochEnd(epochEndRequest(topic, 0, raised)), epochEnd{0, raised, 3})
		c.produce(topic, 0, plain(timed(recentMs+3, recentMs+4)))
		equal(c, "end of the old epoch", c.epochEnd(epochEndRequest(topic, 0, 0)), epochEnd{0, 0, 3})
		equal(c, "end of the new epoch", c.epochEnd(epochEndRequest(topic, 0, raised)), epochEnd{0, raised, 5})

		var epochs []int32
		for _, b := range c.readLog(topic, 0, 1<<20) {
			epochs = append(epochs, b.LeaderEpoch())
		}
		equal(c, "epochs of the batches", epochs, []int32{0, raised})
		equal(c, "earliest", c.lookUp(topic, 0, earliestOffset), position{0, -1, 0})
		equal(c, "an old record", c.lookUp(topic, 0, recentMs+2), position{2, recentMs + 2, 0})
		equal(c, "a new record", c.lookUp(topic, 0, recentMs+3), position{3, recentMs + 3, raised})
		equal(c, "latest", c.lookUp(topic, 0, latestOffset), position{5, -1, raised})

		wantEpochCheck(c, topic, 0, kerr.FencedLeaderEpoch)
		wantEpochCheck(c, topic, raised, nil)
		wantEpochCheck(c, topic, raised+1, kerr.UnknownLeaderEpoch)
	})
}
