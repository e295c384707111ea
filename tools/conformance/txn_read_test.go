package conformance

import (
	"cmp"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/tools/wire"
)

func TestReadCommittedStopsAtAnOpenTransactionUntilItsMarker(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, p := c.createTopic(1), c.newTransactor(protocol)
		c.put(topic, "a=1")
		p.write(topic, 0, "b=1")
		c.put(topic, "c=1")
		for offset, want := range [][]int64{{0}, nil, nil, nil} {
			fetched := c.fetch(isolated(readCommitted, fetchRequest(topic, from(0, int64(offset)))))
			c.wantOK("Fetch", fetched.ErrorCode)
			equal(c, "batches", baseOffsets(fetched.RecordBatches), want)
			equal(c, "stable offset and high watermark", []int64{fetched.LastStableOffset, fetched.HighWatermark}, []int64{1, 3})
		}
		equal(c, "stable offset", c.stableOffset(topic, 0), 1)
		equal(c, "read_uncommitted", c.contents(topic, 0), "0:a=1 1:b=1 2:c=1")

		p.end(commit)
		equal(c, "stable offset", c.stableOffset(topic, 0), 4)
		equal(c, "read_committed", c.committedContents(topic, 0), "0:a=1 1:b=1 2:c=1")
	})
}

func TestStableOffsetFollowsTheOldestOpenTransaction(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic := c.createTopic(1)
		first, second, third := c.newTransactor(protocol), c.newTransactor(protocol), c.newTransactor(protocol)
		for _, p := range []*transactor{first, second, third, first} {
			p.write(topic, 0, "k=v")
		}
		second.end(commit)
		equal(c, "with the middle one ended", c.stableOffset(topic, 0), 0)
		first.end(abort)
		equal(c, "with the oldest ended", c.stableOffset(topic, 0), 2)
		third.end(commit)
		equal(c, "with all ended", c.stableOffset(topic, 0), 7)
	})
}

func TestLookupByTimeUnderReadCommittedStopsAtTheStableOffset(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, p := c.createTopic(1), c.newTransactor(protocol)
		p.write(topic, 0, "k=v")
		c.produce(topic, 0, plain(timed(recentMs+5)))
		req := listOffsetsRequest(topic, 0, recentMs+1)
		req.IsolationLevel = readCommitted
		equal(c, "while it is open", positionOf(c.listOffsets(req)), nowhere)
		p.end(commit)
		equal(c, "once it has ended", positionOf(c.listOffsets(req)), position{1, recentMs + 5, 0})
	})
}

func TestReadCommittedLongPollWakesOnTheMarkerAndNotBefore(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, p, reader := c.createTopic(1), c.newTransactor(protocol), c.another()
		reader.send(isolated(readCommitted, waiting(foreverMs, fetchRequest(topic, from(0, 0)))))
		p.write(topic, 0, "k=v")
		reader.wantSilence()
		p.decide(commit)
		equal(c, "fetched", c.spellAll(wire.Batches(only(c, reader.receiveFetched()).RecordBatches)), "0:k=v 1:COMMIT")
	})
}

// Java's consumer drops a producer's records until it sees the abort marker.
func TestMarkersAndAbortedRecordsTakeOffsetsAndReachTheClient(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		const all = "0:a=1 1:b=1 2:ABORT 3:a=2 4:COMMIT"
		topic, p := c.createTopic(1), c.newTransactor(protocol)
		p.write(topic, 0, "a=1", "b=1")
		p.end(abort)
		p.write(topic, 0, "a=2")
		p.end(commit)

		c.atEachVersion(kmsg.Fetch, 4, func(c *client, version int16) {
			for isolation, want := range map[int8][]abortedRun{readUncommitted: nil, readCommitted: {{p.producer.ID, 0}}} {
				fetched := c.fetch(at(version, isolated(isolation, fetchRequest(topic, from(0, 0)))))
				equal(c, "sent", c.spellAll(wire.Batches(fetched.RecordBatches)), all)
				equal(c, "aborted", abortedRuns(fetched), want)
			}
		})
		equal(c, "delivered", c.committedContents(topic, 0), "3:a=2")

		marker := c.allBatches(topic, 0)[3]
		equal(c, "a marker is transactional, with a good CRC", marker.IsTransactional() && marker.ChecksumOK(), true)
		equal(c, "its producer, epoch and sequence",
			[]int64{marker.ProducerID(), int64(marker.ProducerEpoch()), int64(marker.BaseSequence())},
			[]int64{p.producer.ID, int64(p.producer.Epoch), -1})
	})
}

// overlappingAborts leaves three aborted transactions whose markers come in
// another order than their first records, and returns them by first offset.
func overlappingAborts(c *client, protocol txnProtocol, t topic, between func()) []abortedRun {
	c.Helper()
	var runs []abortedRun
	var open []*transactor
	for range 3 {
		p := c.newTransactor(protocol)
		runs, open = append(runs, abortedRun{p.producer.ID, c.endOffset(t, 0)}), append(open, p)
		p.write(t, 0, "k=first")
		between()
	}
	for _, p := range slices.Backward(open) {
		p.write(t, 0, "k=last")
		between()
		p.end(abort)
	}
	return runs
}

// Kafka may also list transactions that lie beyond what it returns.
func TestEveryFetchListsTheAbortedTransactionsItOverlapsWithTheirRealStarts(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic := c.createTopic(1, tinySegments)
		runs := overlappingAborts(c, protocol, topic, func() { c.seal(topic) })
		c.put(topic, "after=all")
		markers := map[int64]int64{}
		for _, b := range c.allBatches(topic, 0) {
			markers[b.ProducerID()] = b.LastOffset()
		}
		for offset := range c.endOffset(topic, 0) {
			listed := abortedRuns(c.fetch(isolated(readCommitted, fetchRequest(topic, limited(1, from(0, offset))))))
			for _, run := range runs {
				if ended := markers[run.producerID] < offset; run.firstOffset <= offset && slices.Contains(listed, run) == ended {
					c.Errorf("at offset %d the list is %v; %v has its marker at %d", offset, listed, run, markers[run.producerID])
				}
			}
		}
		equal(c, "delivered", c.committedContents(topic, 0), "15:after=all")
	})
}

// Kafka lists them in the order of their markers, which some clients have mistaken for this one.
func TestPenstockListsAbortedTransactionsByFirstOffset(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic := c.createTopic(1)
		runs := overlappingAborts(c, protocol, topic, func() {})
		equal(c, "aborted", abortedRuns(c.fetch(isolated(readCommitted, fetchRequest(topic, from(0, 2))))), runs)
	})
}

func TestEachAbortOfOneProducerIsListed(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, p := c.createTopic(1), c.newTransactor(protocol)
		for _, decision := range []bool{abort, commit, abort, abort, commit} {
			p.write(topic, 0, "k=v")
			p.decide(decision) // so the next write may find it still ending
		}
		p.awaitComplete(commit)
		listed := abortedRuns(c.fetch(isolated(readCommitted, fetchRequest(topic, from(0, 2)))))
		slices.SortFunc(listed, func(a, b abortedRun) int { return cmp.Compare(a.firstOffset, b.firstOffset) })
		equal(c, "aborted", listed, []abortedRun{{p.producer.ID, 4}, {p.producer.ID, 6}})
		equal(c, "delivered", c.committedContents(topic, 0), "2:k=v 8:k=v")
	})
}
