package group

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/fuzz/fuzztest"
)

// seedLogs has a classic group, a consumer group, and one that goes from the first protocol to the second and empties.
func seedLogs(f *testing.F) (logs [][]batch.Record) {
	w := newWorld(f)
	a := w.consumer("a")
	w.settle(a, w.static("b"))
	a.commit(1, 10)
	logs = append(logs, w.records())

	w = newWorld(f)
	matcher := w.staticPeer("b", "instance")
	matcher.regex, matcher.assignor = new("pay.*"), new("range")
	w.converge(w.peer("a", orders.Name, payments.Name), matcher)
	logs = append(logs, w.recordsOf(w.compacted()...))

	w = newWorld(f)
	old := w.veteran(orders.Name)
	w.converge(old)
	w.converge(old, w.peer("a", orders.Name))
	logs = append(logs, w.recordsOf(w.compacted()...))
	w.advance(time.Hour)
	return append(logs, w.records())
}

// FuzzGroupRecords checks that a log is either refused, or loads as its newest records say and can be run from.
func FuzzGroupRecords(f *testing.F) {
	for _, log := range seedLogs(f) {
		f.Add(fuzztest.Pack(log))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		w, records := newWorld(t), fuzztest.Unpack(input)
		b := batch.Batch(batch.Append(nil, batch.NoProducer, batch.None, records))
		c := New(w.config, w.log, w.topics)
		var err error
		if fuzztest.Within(t, 64<<10*len(input), func() { err = c.Replay(slices.Clone(b)) }); err != nil { // a pattern compiles to much
			return
		}
		w.log.batches = []batch.Batch{b}
		loaded := w.load(w.log.batches) // from bytes that are then cleared
		wantEqual(t, offsetsOf(loaded), newestOffsets(t, records))
		wantEqual(t, snapshot(loaded.consumerGroups[testGroup]), snapshot(c.consumerGroups[testGroup]))

		w.restart()
		w.c.DescribeGroup(w.now, 5, testGroup, func(kmsg.DescribeGroupsResponseGroup) {})
		w.c.DescribeConsumerGroup(w.now, 1, testGroup, func(kmsg.ConsumerGroupDescribeResponseGroup) {})
		w.list(&kmsg.ListGroupsRequest{})
		w.peer("new", orders.Name).beat()
		w.veteran(orders.Name).act()
		w.advance(time.Hour)
		wantEqual(t, offsetsOf(w.load(w.log.batches)), offsetsOf(w.c))
	})
}

func offsetsOf(c *Coordinator) map[offsetKey]int64 {
	offsets := map[offsetKey]int64{}
	for group, topics := range c.offsets.byGroup {
		for topic, partitions := range topics {
			for index, committed := range partitions {
				offsets[offsetKey{group, topic, index}] = committed.offset
			}
		}
	}
	return offsets
}

// newestOffsets is the model of a log's commits.
func newestOffsets(t *testing.T, records []batch.Record) map[offsetKey]int64 {
	offsets := map[offsetKey]int64{}
	for _, r := range records {
		if binary.BigEndian.Uint16(r.Key) > offsetKeyType {
			continue
		}
		var key kmsg.OffsetCommitKey
		var value kmsg.OffsetCommitValue
		wantEqual(t, key.ReadFrom(r.Key), nil)
		at := offsetKey{key.Group, key.Topic, key.Partition}
		if delete(offsets, at); r.Value != nil {
			wantEqual(t, value.ReadFrom(r.Value), nil)
			offsets[at] = value.Offset
		}
	}
	return offsets
}
