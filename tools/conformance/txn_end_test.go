package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Java and franz-go choose a protocol by these.
func TestNewTransactionAndGroupProtocolsAreFinalizedFeatures(t *testing.T) {
	onEachBroker(t, func(c *client) {
		levels := map[string]int16{}
		for _, feature := range do[*kmsg.ApiVersionsResponse](c, apiVersionsRequest()).FinalizedFeatures {
			levels[feature.Name] = feature.MaxVersionLevel
		}
		equal(c, "levels", []int16{levels["transaction.version"], levels["group.version"]}, []int16{2, 1})
	})
}

func TestTransactionEndsOnAllItsPartitionsAndNoOthers(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		wide, other, p := c.createTopic(4), c.createTopic(1), c.newTransactor(protocol)
		for partition := range int32(3) {
			p.write(wide, partition, "k=1")
		}
		p.end(commit)
		p.write(wide, 1, "k=2")
		p.write(other, 0, "k=2")
		p.end(abort)
		for partition, want := range []string{"0:k=1 1:COMMIT", "0:k=1 1:COMMIT 2:k=2 3:ABORT", "0:k=1 1:COMMIT", ""} {
			equal(c, "contents", c.contents(wide, int32(partition)), want)
		}
		equal(c, "contents", c.contents(other, 0), "0:k=2 1:ABORT")
	})
}

func TestEndTxnRaisesTheEpochOnlyFromVersionFive(t *testing.T) {
	onEachBroker(t, func(c *client) {
		c.atEachVersion(kmsg.EndTxn, 0, func(c *client, version int16) {
			topic, p := c.createTopic(1), c.newTransactor(txnV1)
			p.write(topic, 0, "k=v")
			response := c.tryEnd(at(version, p.endRequest(commit)))
			c.wantOK("EndTxn", response.ErrorCode)
			p.awaitComplete(commit)
			want := int16(0)
			if version >= txnV2.endTxn {
				want = 1
				equal(c, "id and epoch", []int64{response.ProducerID, int64(response.ProducerEpoch)}, []int64{p.producer.ID, 1})
			}
			equal(c, "the marker's epoch", c.allBatches(topic, 0)[1].ProducerEpoch(), want)
		})
	})
}

// A client that is told of a failure does the committed work again.
func TestResentEndTxnSucceedsAndTheOppositeDecisionIsRefused(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		for decision, want := range map[bool]string{commit: "0:k=v 1:COMMIT", abort: "0:k=v 1:ABORT"} {
			topic, p := c.createTopic(1), c.newTransactor(protocol)
			p.write(topic, 0, "k=v")
			req, opposite := p.endRequest(decision), p.endRequest(!decision)
			c.pipeline(req, req, opposite)
			first := receive[*kmsg.EndTxnResponse](c)
			c.wantOK("EndTxn", first.ErrorCode)
			c.wantCode("resent at once", receive[*kmsg.EndTxnResponse](c).ErrorCode, nil, kerr.ConcurrentTransactions)
			c.wantCode("the opposite at once", receive[*kmsg.EndTxnResponse](c).ErrorCode, kerr.InvalidTxnState, kerr.ConcurrentTransactions)

			p.awaitComplete(decision)
			equal(c, "resent when complete", c.tryEnd(req), first)
			c.wantCode("the opposite when complete", c.tryEnd(opposite).ErrorCode, kerr.InvalidTxnState)
			equal(c, "contents", c.contents(topic, 0), want)
		}
	})
}

// Under the new protocol a client cannot know whether a failed write opened a transaction.
func TestOnlyTheNewProtocolMayAbortWithNoTransactionOpen(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		p := c.newTransactor(protocol)
		c.wantCode("commit", c.tryEnd(p.endRequest(commit)).ErrorCode, kerr.InvalidTxnState)
		if protocol == txnV1 {
			c.wantCode("abort", c.tryEnd(p.endRequest(abort)).ErrorCode, kerr.InvalidTxnState)
			return
		}
		p.end(abort)
		equal(c, "epoch", p.producer.Epoch, 1)
	})
}

// Kafka verifies writes in groups, and picks the error by the version of any one of them, so this runs alone.
func TestOldProtocolRefusesWritesToPartitionsOutsideTheTransaction(t *testing.T) {
	aloneOnEachBroker(t, func(c *client) {
		topic, p := c.createTopic(2), c.newTransactor(txnV1)
		c.wantCode("before any transaction", p.tryWrite(at(10, p.writeRequest(topic, 0, "k=early"))), kerr.InvalidTxnState)
		p.write(topic, 0, "k=1")
		c.wantCode("to another partition", p.tryWrite(at(10, p.writeRequest(topic, 1, "k=aside"))), kerr.InvalidTxnState)
		late := p.writeRequest(topic, 0, "k=late")
		p.end(commit)
		c.wantCode("after the end", p.tryWrite(at(10, late)), kerr.InvalidTxnState)
		c.wantCode("after the end, at version 11", p.tryWrite(at(11, late)), kerr.TransactionAbortable)
		equal(c, "contents", []string{c.contents(topic, 0), c.contents(topic, 1)}, []string{"0:k=1 1:COMMIT", ""})
		equal(c, "stable offset", c.stableOffset(topic, 0), 2)
	})
}

func TestNewProtocolKeepsLateRequestsOutOfTheNextTransaction(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, p := c.createTopic(2), c.newTransactor(txnV2)
		p.write(topic, 0, "k=1")
		lateWrites, lateEnd := []*kmsg.ProduceRequest{p.writeRequest(topic, 0, "k=late"), p.writeRequest(topic, 1, "k=late")}, p.endRequest(abort)
		wantWritesRefused := func(when string) {
			for _, req := range lateWrites {
				c.wantCode("Produce "+when, p.tryWrite(req), kerr.InvalidProducerEpoch)
			}
		}
		p.end(abort)
		wantWritesRefused("between transactions")
		p.write(topic, 0, "k=2")
		wantWritesRefused("during the next transaction")
		c.wantCode("EndTxn during the next transaction", c.tryEnd(lateEnd).ErrorCode, kerr.ProducerFenced)
		p.end(commit)
		equal(c, "contents", []string{c.contents(topic, 0), c.contents(topic, 1)}, []string{"0:k=1 1:ABORT 2:k=2 3:COMMIT", ""})
	})
}

func TestTransactionalBatchesKeepTheirSequenceRules(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, p := c.createTopic(1), c.newTransactor(protocol)
		first := p.writeRequest(topic, 0, "k=1")
		p.write(topic, 0, "k=1")
		c.wantOK("a resent batch", p.tryWrite(first))
		outside := p.producer
		outside.Transactional = false
		c.wantRefused(topic, sequenced(outside, 1, 1), kerr.InvalidTxnState)
		p.sequences[slot{topic.id, 0}]++
		c.wantCode("a gap", p.tryWrite(p.writeRequest(topic, 0, "k=2")), kerr.OutOfOrderSequenceNumber)
		p.end(commit)
		equal(c, "contents", c.contents(topic, 0), "0:k=1 1:COMMIT")
	})
}

// The first write of a transaction waits for the coordinator, and those behind it must not overtake it.
func TestPipelinedWritesThatOpenATransactionKeepTheirOrder(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, p := c.createTopic(1), c.newTransactor(protocol)
		if protocol == txnV1 {
			c.wantOK("AddPartitionsToTxn", c.addPartition(p.addPartitionsRequest(topic, 0)))
		}
		var requests []kmsg.Request
		for _, pair := range []string{"k=1", "k=2", "k=3"} {
			requests = append(requests, p.writeRequest(topic, 0, pair))
			p.sequences[slot{topic.id, 0}]++
		}
		c.pipeline(requests...)
		for range requests {
			c.wantOK("Produce", c.receiveProduced().ErrorCode)
		}
		p.end(commit)
		equal(c, "contents", c.contents(topic, 0), "0:k=1 1:k=2 2:k=3 3:COMMIT")
	})
}

func TestAddPartitionsToTxnAddsAllOrNone(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		for version := range int16(4) { // later ones are for Kafka's brokers
			p, codes := c.newTransactor(txnV1), make([]int16, 2)
			for _, answer := range only(c, do[*kmsg.AddPartitionsToTxnResponse](c, at(version, p.addPartitionsRequest(topic, 0, 1))).Topics).Partitions {
				codes[answer.Partition] = answer.ErrorCode
			}
			equal(c, "errors", codes, []int16{kerr.OperationNotAttempted.Code, kerr.UnknownTopicOrPartition.Code})
			equal(c, "state", c.describeTransaction(p.id).State, "Empty")
			c.wantOK("AddPartitionsToTxn", c.addPartition(at(version, p.addPartitionsRequest(topic, 0))))
			p.end(commit)
		}
		equal(c, "contents", c.contents(topic, 0), "0:COMMIT 1:COMMIT 2:COMMIT 3:COMMIT")
	})
}

func TestTransactionCompletesThoughOneOfItsTopicsIsDeleted(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topics, p := []topic{c.createTopic(1), c.createTopic(1)}, c.newTransactor(protocol)
		for _, t := range topics {
			p.write(t, 0, "k=v")
		}
		c.deleteTopic(topics[0])
		p.end(commit)
		equal(c, "delivered", c.committedContents(topics[1], 0), "0:k=v")
	})
}
