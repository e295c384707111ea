package conformance

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/tools/servers"
)

// The first abort and the start of the open transaction are in sealed segments.
func transactionsSurvive(c *client, protocol txnProtocol) func(*client) {
	topic, done, open, fenced := c.createTopic(1, tinySegments), c.newTransactor(protocol), c.newTransactor(protocol), c.newTransactor(protocol)
	done.write(topic, 0, "a=aborted")
	done.end(abort)
	c.seal(topic)
	done.write(topic, 0, "a=committed")
	lastEnd := done.endRequest(commit)
	done.end(commit)
	open.write(topic, 0, "b=open")
	c.seal(topic)
	c.put(topic, "c=plain")
	c.startTransactor(protocol, fenced.id, foreverMs)
	return func(c *client) {
		c.awaitTopic(topic, 1)
		equal(c, "stable offset", c.stableOffset(topic, 0), 5)
		equal(c, "delivered", c.committedContents(topic, 0), "3:a=committed")
		c.wantOK("EndTxn, resent", c.tryEnd(lastEnd).ErrorCode)
		c.wantCode("a fenced producer", c.addPartition(fenced.addPartitionsRequest(topic, 0)), kerr.ProducerFenced)

		open.client = c
		c.awaitTxnCoordinator(open.id)
		open.write(topic, 0, "b=resumed")
		open.end(commit)
		equal(c, "delivered", c.committedContents(topic, 0), "3:a=committed 5:b=open 7:c=plain 8:b=resumed")
	}
}

func transactionTimeoutsSurvive(c *client) func(*client) {
	topic := c.createTopic(1)
	c.startTransactor(txnV2, uniqueName(), 2*briefTimeoutMs).write(topic, 0, "k=v")
	return func(c *client) {
		c.awaitTopic(topic, 1)
		eventually(c, "stable offset", func() int64 { return c.stableOffset(topic, 0) }, 2)
		equal(c, "delivered", c.committedContents(topic, 0), "")
	}
}

// wideTransaction has written a record to every partition of a topic, and an offset.
type wideTransaction struct {
	*transactor
	topic topic
	group string
}

const widePartitions = 8

func (c *client) openWideTransaction(protocol txnProtocol) wideTransaction {
	c.Helper()
	w := wideTransaction{c.newTransactor(protocol), c.createTopic(widePartitions), c.newGroup()}
	for partition := range int32(widePartitions) {
		w.write(w.topic, partition, "k=v")
	}
	w.writeOffset(outsider(w.group), w.topic, 0, 1)
	return w
}

// wantOutcome allows a marker to have been written twice.
func (w wideTransaction) wantOutcome(decision bool) {
	w.Helper()
	delivered, offset := "0:k=v", int64(1)
	if decision == abort {
		delivered, offset = "", -1
	}
	w.awaitTopic(w.topic, widePartitions)
	for partition := range int32(widePartitions) {
		equal(w.client, "stable offset", w.stableOffset(w.topic, partition), w.endOffset(w.topic, partition))
		equal(w.client, "delivered", w.committedContents(w.topic, partition), delivered)
	}
	w.awaitCoordinator(w.group)
	w.wantStableCommit(w.group, w.topic, 0, offset)
}

// Kafka means to, but a lone broker may drop the markers: see penstockSurvivals.
func TestPenstockCompletesADecidedTransactionAfterAKillWithNoHelpFromItsProducer(t *testing.T) {
	aloneOnEachBroker(t, func(c *client) {
		decisions := map[wideTransaction]bool{}
		for _, protocol := range txnProtocols {
			decisions[c.openWideTransaction(protocol)], decisions[c.openWideTransaction(protocol)] = commit, abort
		}
		for w, decision := range decisions {
			w.decide(decision)
		}
		c = c.restarted(c.broker.Kill)
		for w, decision := range decisions {
			w.client = c
			w.awaitComplete(decision)
			w.wantOutcome(decision)
		}
	})
}

// The pause aims each kill at another step of the commit; any outcome that is whole passes.
func TestPenstockKilledDuringACommitEndsItEverywhereOrNowhere(t *testing.T) {
	const rounds, longestPause = 10, 3 * time.Millisecond
	t.Parallel()
	for shards := 1; shards <= 2; shards++ {
		t.Run(fmt.Sprintf("%d-shard", shards), func(t *testing.T) {
			t.Parallel()
			c, random := startOwnPenstock(t, servers.PenstockOptions{Dir: t.TempDir(), Shards: shards}), rand.New(rand.NewPCG(1, uint64(shards)))
			for round := range rounds {
				w := c.openWideTransaction(txnProtocols[round%len(txnProtocols)])
				c.send(w.endRequest(commit))
				time.Sleep(time.Duration(random.Int64N(int64(longestPause))))
				c = c.restarted(c.broker.Kill)
				w.client = c
				c.awaitTxnCoordinator(w.id)
				decided := strings.HasSuffix(c.describeTransaction(w.id).State, "Commit")
				c.startTransactor(w.protocol, w.id, foreverMs) // aborts it unless it was decided
				w.wantOutcome(decided)
			}
		})
	}
}
