package conformance

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestInitProducerIDGivesAFreshIDAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		previous := c.newProducer()
		issued := map[int64]bool{previous.ID: true}
		c.atEachVersion(kmsg.InitProducerID, 0, func(c *client, version int16) {
			// Without a transactional id, naming the old id changes nothing.
			req := at(version, initProducerIDRequest())
			req.ProducerID, req.ProducerEpoch = previous.ID, previous.Epoch
			response := do[*kmsg.InitProducerIDResponse](c, req)
			c.wantOK("InitProducerId", response.ErrorCode)
			equal(c, "epoch", response.ProducerEpoch, 0)
			if response.ProducerID < 0 || issued[response.ProducerID] {
				c.Fatalf("got id %d after %v", response.ProducerID, issued)
			}
			issued[response.ProducerID] = true
		})
	})
}

func TestInvalidInitProducerIDIsRefused(t *testing.T) {
	onEachBroker(t, func(c *client) {
		for name, edit := range map[string]func(*kmsg.InitProducerIDRequest){
			"id with no epoch":       func(req *kmsg.InitProducerIDRequest) { req.ProducerID = 0 },
			"epoch with no id":       func(req *kmsg.InitProducerIDRequest) { req.ProducerEpoch = 0 },
			"empty transactional id": func(req *kmsg.InitProducerIDRequest) { req.TransactionalID = kmsg.StringPtr("") },
		} {
			c.run(name, func(c *client) {
				req := initProducerIDRequest()
				edit(req)
				response := do[*kmsg.InitProducerIDResponse](c, req)
				c.wantCode("InitProducerId", response.ErrorCode, kerr.InvalidRequest)
				equal(c, "id and epoch", []int64{response.ProducerID, int64(response.ProducerEpoch)}, []int64{-1, -1})
			})
		}
	})
}

func TestResentBatchSucceedsWithItsOriginalOffset(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, producer := c.createTopic(1), c.newProducer()
		other, first, second := plain(numbered(2)), sequenced(producer, 0, 5), sequenced(producer, 5, 5)
		for _, sent := range [][]byte{other, first, second} {
			c.produce(topic, 0, sent)
		}
		retrier := c.another()
		equal(c, "offset of the first, resent", retrier.produce(topic, 0, first), 2)
		equal(c, "offset of the second, resent", retrier.produce(topic, 0, second), 7)
		c.wantLog(topic, 0, other, first, second)
	})
}

func TestBatchResentWhileInFlightIsStoredOnce(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, producer := c.createTopic(1), c.newProducer()
		first, second := sequenced(producer, 0, 5), sequenced(producer, 5, 5)
		c.pipeline(produceRequest(topic, 0, first), produceRequest(topic, 0, first), produceRequest(topic, 0, second))
		for _, want := range []int64{0, 0, 5} {
			equal(c, "offset", c.receiveProduced().BaseOffset, want)
		}
		c.wantLog(topic, 0, first, second)
	})
}

func TestOnlyTheLastFiveBatchesCountAsDuplicates(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, producer := c.createTopic(1), c.newProducer()
		for sequence := range int32(6) {
			c.produce(topic, 0, sequenced(producer, sequence, 1))
		}
		equal(c, "offset of the fifth last", c.produce(topic, 0, sequenced(producer, 1, 1)), 1)
		c.wantRefused(topic, sequenced(producer, 0, 1), kerr.OutOfOrderSequenceNumber)
	})
}

func TestSequenceGapOrOverlapIsOutOfOrder(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, producer := c.createTopic(1), c.newProducer()
		c.produce(topic, 0, sequenced(producer, 0, 5))
		for _, sent := range [][]byte{sequenced(producer, 6, 1), sequenced(producer, 4, 2), sequenced(producer, 0, 4)} {
			refusal := c.wantRefused(topic, sent, kerr.OutOfOrderSequenceNumber)
			// Java's producer tells lost records from expired ones by this.
			equal(c, "log start offset", refusal.LogStartOffset, 0)
		}
		equal(c, "offset of the right successor", c.produce(topic, 0, sequenced(producer, 5, 1)), 5)
	})
}

func TestRefusedBatchDoesNotUseUpItsSequence(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, producer := c.createTopic(1), c.newProducer()
		first, second := sequenced(producer, 0, 2), sequenced(producer, 2, 2)
		c.produce(topic, 0, first)
		c.wantRefused(topic, withBadCRC(second), kerr.CorruptMessage)
		c.wantRefused(topic, sequenced(producer, 4, 1), kerr.OutOfOrderSequenceNumber)
		c.produce(topic, 0, second)
		c.wantLog(topic, 0, first, second)
	})
}

func TestHigherProducerEpochStartsAtZeroAndFencesTheLower(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, old := c.createTopic(1), c.newProducer()
		bumped := old
		bumped.Epoch++
		c.produce(topic, 0, sequenced(old, 0, 5))
		c.wantRefused(topic, sequenced(bumped, 5, 1), kerr.OutOfOrderSequenceNumber)
		equal(c, "offset of the same sequences in a new epoch", c.produce(topic, 0, sequenced(bumped, 0, 5)), 5)
		c.wantRefused(topic, sequenced(old, 5, 1), kerr.InvalidProducerEpoch)
		c.wantRefused(topic, sequenced(old, 0, 5), kerr.InvalidProducerEpoch)
	})
}

func TestProducerWithNoStateMayStartAtAnySequence(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, producer := c.createTopic(1), c.newProducer()
		c.produce(topic, 0, sequenced(producer, 70, 2))
		c.wantRefused(topic, sequenced(producer, 0, 1), kerr.OutOfOrderSequenceNumber)
		equal(c, "offset", c.produce(topic, 0, sequenced(producer, 72, 1)), 2)
	})
}

func TestSequencesWrapAfterMaxInt32(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, between, inside := c.createTopic(1), c.newProducer(), c.newProducer()
		c.produce(topic, 0, sequenced(between, math.MaxInt32-1, 2))
		equal(c, "offset after wrapping between batches", c.produce(topic, 0, sequenced(between, 0, 1)), 2)

		wrapping := sequenced(inside, math.MaxInt32, 3)
		c.produce(topic, 0, wrapping)
		equal(c, "offset after wrapping inside a batch", c.produce(topic, 0, sequenced(inside, 2, 1)), 6)
		equal(c, "offset of that batch, resent", c.produce(topic, 0, wrapping), 3)
	})
}

func TestSequencesAreKeptPerProducerAndPartition(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, first, second := c.createTopic(2), sequenced(c.newProducer(), 0, 3), sequenced(c.newProducer(), 0, 3)
		for partition := range int32(2) {
			c.produce(topic, partition, first)
			c.produce(topic, partition, second)
			c.wantLog(topic, partition, first, second)
		}
	})
}

func TestProducerWithNoMaxTimestampKeepsItsSequenceState(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, producer := c.createTopic(1), c.newProducer()
		sent := edited(sequenced(producer, 0, 2), func(b *kmsg.RecordBatch) { b.MaxTimestamp = -1 })
		c.produce(topic, 0, sent)
		c.awaitRetentionPass()
		equal(c, "offset when resent", c.produce(topic, 0, sent), 0)
		c.wantRefused(topic, sequenced(producer, 9, 1), kerr.OutOfOrderSequenceNumber)
	})
}
