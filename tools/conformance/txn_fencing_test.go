package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// briefTimeoutMs leaves a loaded machine time for a transaction's first write.
const briefTimeoutMs = 3000

func TestTransactionalIDKeepsItsProducerIDAndRaisesItsEpochAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		p := c.newTransactor(txnV1)
		want := p.producer
		equal(c, "first epoch", want.Epoch, 0)
		c.atEachVersion(kmsg.InitProducerID, 0, func(c *client, version int16) {
			want.Epoch++
			p.client = c
			c.wantOK("InitProducerId", p.init(at(version, initTransactionsRequest(p.id, foreverMs))))
			equal(c, "producer", p.producer, want)
		})
	})
}

func TestTransactionTimeoutMustBePositiveAndAtMostFifteenMinutes(t *testing.T) {
	onEachBroker(t, func(c *client) {
		p := c.newTransactor(txnV1)
		for timeoutMs, wanted := range map[int32]*kerr.Error{0: kerr.InvalidTransactionTimeout, 900_000: nil, 900_001: kerr.InvalidTransactionTimeout} {
			c.wantCode("InitProducerId", p.init(initTransactionsRequest(p.id, timeoutMs)), wanted)
		}
	})
}

func TestSecondProducerAbortsTheOpenTransactionAndFencesTheFirst(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, group, old := c.createTopic(2), c.newGroup(), c.newTransactor(protocol)
		old.write(topic, 0, "k=old")
		takeover := do[*kmsg.InitProducerIDResponse](c, initTransactionsRequest(old.id, foreverMs))
		c.wantCode("InitProducerId in mid-transaction", takeover.ErrorCode, kerr.ConcurrentTransactions)
		successor := c.startTransactor(protocol, old.id, foreverMs)
		equal(c, "id and epoch", []int64{successor.producer.ID, int64(successor.producer.Epoch)}, []int64{old.producer.ID, 2})

		successor.write(topic, 0, "k=new")
		for partition := range int32(2) {
			c.wantCode("Produce", old.tryWrite(old.writeRequest(topic, partition, "k=zombie")), kerr.InvalidProducerEpoch)
		}
		c.wantCode("TxnOffsetCommit", old.tryOffset(old.offsetRequest(outsider(group), topic, 0, 1)), kerr.InvalidProducerEpoch)
		c.wantCode("EndTxn", c.tryEnd(old.endRequest(commit)).ErrorCode, kerr.ProducerFenced)

		successor.end(commit)
		c.wantCode("InitProducerId", old.init(old.resumeRequest()), kerr.ProducerFenced)
		equal(c, "contents", []string{c.contents(topic, 0), c.contents(topic, 1)}, []string{"0:k=old 1:ABORT 2:k=new 3:COMMIT", ""})
	})
}

func TestVersionsThatPredateProducerFencedAreToldOfAnInvalidEpoch(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, group, old := c.createTopic(1), c.newGroup(), c.newTransactor(txnV1)
		c.startTransactor(txnV1, old.id, foreverMs)
		for _, api := range []struct {
			key   kmsg.Key
			since int16
			try   func(version int16) int16
		}{
			{kmsg.InitProducerID, 4, func(v int16) int16 { return old.init(at(v, old.resumeRequest())) }},
			{kmsg.AddPartitionsToTxn, 2, func(v int16) int16 { return c.addPartition(at(v, old.addPartitionsRequest(topic, 0))) }},
			{kmsg.AddOffsetsToTxn, 2, func(v int16) int16 { return c.addOffsets(at(v, old.addOffsetsRequest(group))) }},
			{kmsg.EndTxn, 2, func(v int16) int16 { return c.tryEnd(at(v, old.endRequest(commit))).ErrorCode }},
		} {
			c.wantCode(api.key.Name()+", older", api.try(api.since-1), kerr.InvalidProducerEpoch)
			c.wantCode(api.key.Name(), api.try(api.since), kerr.ProducerFenced)
		}
	})
}

func TestProducerIDMustBeTheOneOfItsTransactionalID(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, p := c.createTopic(1), c.newTransactor(protocol)
		p.producer.ID = c.newProducer().ID
		c.wantCode("AddPartitionsToTxn", c.addPartition(p.addPartitionsRequest(topic, 0)), kerr.InvalidProducerIDMapping)
		c.wantCode("Produce", p.tryWrite(p.writeRequest(topic, 0, "k=v")), kerr.InvalidProducerIDMapping)
		c.wantCode("EndTxn", c.tryEnd(p.endRequest(abort)).ErrorCode, kerr.InvalidProducerIDMapping)
	})
}

func TestResentRequestForANewEpochGetsTheSameOne(t *testing.T) {
	onEachBroker(t, func(c *client) {
		p := c.newTransactor(txnV1)
		req := p.resumeRequest()
		for range 2 {
			c.wantOK("InitProducerId", p.init(req))
			equal(c, "epoch", p.producer.Epoch, 1)
		}
	})
}

func TestTransactionThatTimesOutIsAbortedAndItsProducerMayResume(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic := c.createTopic(1)
		p := c.startTransactor(protocol, uniqueName(), briefTimeoutMs)
		p.write(topic, 0, "k=slow")
		p.awaitComplete(abort)
		equal(c, "stable offset", c.stableOffset(topic, 0), 2)
		equal(c, "the marker's epoch", c.allBatches(topic, 0)[1].ProducerEpoch(), 1)
		c.wantCode("Produce", p.tryWrite(p.writeRequest(topic, 0, "k=late")), kerr.InvalidProducerEpoch)
		// To the new protocol it looks like a retry with the opposite decision.
		refusal := map[txnProtocol]*kerr.Error{txnV1: kerr.ProducerFenced, txnV2: kerr.InvalidTxnState}[protocol]
		c.wantCode("EndTxn", c.tryEnd(p.endRequest(commit)).ErrorCode, refusal)

		p.timeoutMs = foreverMs
		c.wantOK("InitProducerId with the old epoch", p.init(p.resumeRequest()))
		p.write(topic, 0, "k=again")
		p.end(commit)
		equal(c, "contents", c.contents(topic, 0), "0:k=slow 1:ABORT 2:k=again 3:COMMIT")
	})
}

func TestIdleProducerDoesNotTimeOut(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic := c.createTopic(1)
		idle, clock := c.startTransactor(protocol, uniqueName(), briefTimeoutMs), c.startTransactor(protocol, uniqueName(), briefTimeoutMs)
		idle.write(topic, 0, "k=1")
		idle.end(commit)
		clock.write(topic, 0, "_clock=")
		clock.awaitComplete(abort)
		idle.write(topic, 0, "k=2")
		idle.end(commit)
		equal(c, "delivered", c.committedContents(topic, 0), "0:k=1 4:k=2")
	})
}
