package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// stableCommit asks for a committed offset with require_stable.
func (c *client) stableCommit(group string, t topic, partition int32) kmsg.OffsetFetchResponseGroupTopicPartition {
	c.Helper()
	req := offsetFetchRequest(group, t, partition)
	req.RequireStable = true
	return only(c, only(c, only(c, do[*kmsg.OffsetFetchResponse](c, req).Groups).Topics).Partitions)
}

func (c *client) wantStableCommit(group string, t topic, partition int32, want int64) {
	c.Helper()
	got := c.stableCommit(group, t, partition)
	c.wantOK("OffsetFetch with require_stable", got.ErrorCode)
	equal(c, "stable committed offset", got.Offset, want)
}

func (c *client) wantUnstableCommit(group string, t topic, partition int32) {
	c.Helper()
	got := c.stableCommit(group, t, partition)
	c.wantCode("OffsetFetch with require_stable", got.ErrorCode, kerr.UnstableOffsetCommit)
	equal(c, "offset", got.Offset, -1)
}

func TestOffsetsInATransactionAreUnstableUntilItEnds(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, tool, p := c.createTopic(2), outsider(c.newGroup()), c.newTransactor(protocol)
		for partition := range int32(2) {
			c.wantOK("OffsetCommit", c.commit(commitRequest(tool, topic, partition, 1)))
		}
		p.writeOffset(tool, topic, 0, 5)
		c.wantUnstableCommit(tool.group, topic, 0)
		c.wantStableCommit(tool.group, topic, 1, 1)
		equal(c, "without require_stable", c.committedOffset(tool.group, topic, 0), 1)
		p.end(abort)
		c.wantStableCommit(tool.group, topic, 0, 1)

		p.writeOffset(tool, topic, 0, 6)
		p.writeOffset(tool, topic, 0, 7)
		p.end(commit)
		c.wantStableCommit(tool.group, topic, 0, 7)
	})
}

func TestTxnOffsetCommitWorksAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, tool := c.createTopic(1), outsider(c.newGroup())
		c.atEachVersion(kmsg.TxnOffsetCommit, 0, func(c *client, version int16) {
			protocol := txnV1
			if version >= txnV2.txnOffsetCommit {
				protocol = txnV2
			}
			p := c.newTransactor(protocol)
			if protocol == txnV1 {
				c.wantOK("AddOffsetsToTxn", c.addOffsets(at(version, p.addOffsetsRequest(tool.group))))
			}
			c.wantOK("TxnOffsetCommit", p.tryOffset(at(version, p.offsetRequest(tool, topic, 0, int64(version)))))
			p.end(commit)
			c.wantStableCommit(tool.group, topic, 0, int64(version))
		})
	})
}

func TestOffsetWrittenLastWinsWheneverItsTransactionEnds(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, tool, p := c.createTopic(1), outsider(c.newGroup()), c.newTransactor(protocol)
		p.writeOffset(tool, topic, 0, 5)
		c.wantOK("OffsetCommit", c.commit(commitRequest(tool, topic, 0, 3)))
		p.end(commit)
		c.wantStableCommit(tool.group, topic, 0, 3)
	})
}

// Like the test of writes outside a transaction, this must run alone.
func TestOldProtocolRefusesOffsetsForAGroupOutsideTheTransaction(t *testing.T) {
	aloneOnEachBroker(t, func(c *client) {
		topic, tool, p := c.createTopic(1), outsider(c.newGroup()), c.newTransactor(txnV1)
		p.write(topic, 0, "k=v")
		c.wantCode("version 3", p.tryOffset(at(3, p.offsetRequest(tool, topic, 0, 1))), kerr.InvalidTxnState)
		c.wantCode("version 4", p.tryOffset(at(4, p.offsetRequest(tool, topic, 0, 1))), kerr.TransactionAbortable)
		c.wantStableCommit(tool.group, topic, 0, -1)
	})
}

// This is what fences a Streams instance that has lost its partitions.
func TestOffsetsInATransactionNeedTheGroupsCurrentGeneration(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, group, p := c.createTopic(1), c.newGroup(), c.newTransactor(protocol)
		m := c.newMember(group, "a")
		stabilise(m, c.newMember(group, "b"))
		p.writeOffset(m.identity, topic, 0, 1)
		stale, stranger := m.identity, m.identity
		stale.generation--
		stranger.memberID = "stranger"
		c.wantCode("an old generation", p.tryOffset(p.offsetRequest(stale, topic, 0, 2)), kerr.IllegalGeneration)
		c.wantCode("an unknown member", p.tryOffset(p.offsetRequest(stranger, topic, 0, 3)), kerr.UnknownMemberID)
		p.end(commit)
		c.wantStableCommit(group, topic, 0, 1)
	})
}

func TestFencingAProducerDropsItsPendingOffsets(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, tool, old := c.createTopic(1), outsider(c.newGroup()), c.newTransactor(protocol)
		old.writeOffset(tool, topic, 0, 5)
		c.startTransactor(protocol, old.id, foreverMs)
		c.wantStableCommit(tool.group, topic, 0, -1)
	})
}

func transactionalOffsetsSurvive(c *client) func(*client) {
	const committed, aborted, overwritten, pending = 0, 1, 2, 3 // partitions
	topic, tool, p := c.createTopic(4), outsider(c.newGroup()), c.newTransactor(txnV2)
	p.writeOffset(tool, topic, committed, 5)
	p.writeOffset(tool, topic, overwritten, 5)
	c.wantOK("OffsetCommit", c.commit(commitRequest(tool, topic, overwritten, 3)))
	p.end(commit)
	p.writeOffset(tool, topic, aborted, 5)
	p.end(abort)
	p.writeOffset(tool, topic, pending, 5)
	return func(c *client) {
		c.awaitCoordinator(tool.group)
		for partition, want := range map[int32]int64{committed: 5, aborted: -1, overwritten: 3} {
			c.wantStableCommit(tool.group, topic, partition, want)
		}
		c.wantUnstableCommit(tool.group, topic, pending)
		p.client = c
		p.end(commit)
		c.wantStableCommit(tool.group, topic, pending, 5)
	}
}
