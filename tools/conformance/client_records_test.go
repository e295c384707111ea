package conformance

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/tools/wire"
)

// Tests of transactions and compaction spell a partition as one line, such as
// "0:a=1 1:b 2:COMMIT": each record's offset, key and value. A key alone is a
// tombstone. Keys that start with scaffoldPrefix are left out.
const scaffoldPrefix = "_"

func spell(b batch.Batch, r *batch.Record) string {
	switch {
	case b.IsControl():
		return fmt.Sprintf("%d:%v", r.Offset, kmsg.ControlRecordKeyType(r.Key[3]))
	case r.Value == nil:
		return fmt.Sprintf("%d:%s", r.Offset, r.Key)
	default:
		return fmt.Sprintf("%d:%s=%s", r.Offset, r.Key, r.Value)
	}
}

func (c *client) spellAll(batches []batch.Batch) string {
	c.Helper()
	var reader batch.Reader
	var words []string
	for _, b := range batches {
		c.must(reader.Each(b, func(r *batch.Record) bool {
			if !strings.HasPrefix(string(r.Key), scaffoldPrefix) {
				words = append(words, spell(b, r))
			}
			return true
		}))
	}
	return strings.Join(words, " ")
}

// put appends a batch of "key=value" pairs to partition 0, outside any transaction.
func (c *client) put(t topic, pairs ...string) int64 {
	c.Helper()
	return c.produce(t, 0, plain(keyed(pairs...)))
}

func (c *client) stableOffset(t topic, partition int32) int64 {
	c.Helper()
	req := listOffsetsRequest(t, partition, latestOffset)
	req.IsolationLevel = readCommitted
	listed := c.listOffsets(req)
	c.wantOK("ListOffsets", listed.ErrorCode)
	return listed.Offset
}

// fetchUpTo reads from the log start, and fails if a fetch below end brings no
// batch that moves a consumer on. Unlike readLog it allows gaps.
func (c *client) fetchUpTo(end int64, t topic, partition int32, isolation int8, visit func(kmsg.FetchResponseTopicPartition)) {
	c.Helper()
	for next := c.startOffset(t, partition); next < end; {
		fetched := c.fetch(isolated(isolation, fetchRequest(t, from(partition, next))))
		c.wantOK("Fetch", fetched.ErrorCode)
		batches := wire.Batches(fetched.RecordBatches)
		if len(batches) == 0 || batches[0].NextOffset() <= next {
			c.Fatalf("a consumer is stuck at offset %d, below the end at %d", next, end)
		}
		visit(fetched)
		next = batches[len(batches)-1].NextOffset()
	}
}

// allBatches is what a read_uncommitted consumer is sent.
func (c *client) allBatches(t topic, partition int32) (batches []batch.Batch) {
	c.Helper()
	c.fetchUpTo(c.endOffset(t, partition), t, partition, readUncommitted, func(fetched kmsg.FetchResponseTopicPartition) {
		batches = append(batches, wire.Batches(fetched.RecordBatches)...)
	})
	return batches
}

// contents spells every record of a partition, with markers and aborted records.
func (c *client) contents(t topic, partition int32) string {
	c.Helper()
	return c.spellAll(c.allBatches(t, partition))
}

// committedContents spells what a read_committed consumer delivers.
func (c *client) committedContents(t topic, partition int32) string {
	c.Helper()
	var delivered []batch.Batch
	c.fetchUpTo(c.stableOffset(t, partition), t, partition, readCommitted, func(fetched kmsg.FetchResponseTopicPartition) {
		delivered = append(delivered, c.withoutAborted(fetched)...)
	})
	return c.spellAll(delivered)
}

// withoutAborted filters one answer as clients do: a producer's batches are
// dropped from the first offset of a listed transaction to its abort marker.
func (c *client) withoutAborted(fetched kmsg.FetchResponseTopicPartition) (kept []batch.Batch) {
	c.Helper()
	listed, aborting := slices.Clone(fetched.AbortedTransactions), map[int64]bool{}
	for _, b := range wire.Batches(fetched.RecordBatches) {
		listed = slices.DeleteFunc(listed, func(a kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
			if a.FirstOffset <= b.LastOffset() {
				aborting[a.ProducerID] = true
			}
			return a.FirstOffset <= b.LastOffset()
		})
		switch {
		case b.IsControl() && strings.HasSuffix(c.spellAll([]batch.Batch{b}), "ABORT"):
			delete(aborting, b.ProducerID())
		case !b.IsControl() && (!b.IsTransactional() || !aborting[b.ProducerID()]):
			kept = append(kept, b)
		}
	}
	return kept
}

// abortedRun is an entry of a Fetch answer's list of aborted transactions.
type abortedRun struct{ producerID, firstOffset int64 }

func abortedRuns(fetched kmsg.FetchResponseTopicPartition) (runs []abortedRun) {
	for _, a := range fetched.AbortedTransactions {
		runs = append(runs, abortedRun{a.ProducerID, a.FirstOffset})
	}
	return runs
}
