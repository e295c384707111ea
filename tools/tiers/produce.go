package tiers

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var codecs = []kgo.CompressionCodec{
	kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
}

// fate is what became of a record's transaction.
type fate int

const (
	committed fate = iota // or it had none
	aborted
	undecided
)

type sent struct {
	*kgo.Record
	fate *fate
}

// describe gives equal records, and no others, the same text.
func describe(r *kgo.Record) string {
	quote := func(data []byte) string {
		if data == nil {
			return "null"
		}
		return fmt.Sprintf("%q", data)
	}
	text := fmt.Sprintf("%02d/%08d at %d: %s=%s", r.Partition, r.Offset, r.Timestamp.UnixMilli(), quote(r.Key), quote(r.Value))
	for _, header := range r.Headers {
		text += fmt.Sprintf(" %q:%s", header.Key, quote(header.Value))
	}
	return text
}

// Produce sends one batch of count records to each partition. Batches take the codecs in turn.
func (t *Topic) Produce(count int) {
	t.tb.Helper()
	t.produce(t.invent(count))
}

func (t *Topic) produce(records []*kgo.Record) {
	t.tb.Helper()
	if len(t.producers) < len(codecs) {
		t.producers = append(t.producers, t.newProducer(kgo.ProducerBatchCompression(codecs[len(t.producers)])))
	} else {
		t.producers = append(t.producers[1:], t.producers[0])
	}
	t.send(t.producers[len(t.producers)-1], new(committed), records)
}

func (t *Topic) newProducer(opts ...kgo.Opt) *kgo.Client {
	t.tb.Helper()
	producer, err := t.broker.newClient(append(opts, kgo.DefaultProduceTopic(t.Name), kgo.ManualFlushing())...)
	t.Must(err)
	t.tb.Cleanup(producer.Close)
	return producer
}

func (t *Topic) send(producer *kgo.Client, outcome *fate, records []*kgo.Record) {
	t.tb.Helper()
	answers := kgo.AbortingFirstErrPromise(producer)
	for _, r := range records {
		producer.Produce(t.tb.Context(), r, answers.Promise())
	}
	t.Must(producer.Flush(t.tb.Context()))
	t.Must(answers.Err())
	for _, r := range records {
		t.sent[r.Partition], t.ends[r.Partition] = append(t.sent[r.Partition], sent{r, outcome}), r.Offset+1
	}
}

// invent returns count records for each partition. Their times are in no order.
func (t *Topic) invent(count int) (records []*kgo.Record) {
	for partition := range int32(len(t.sent)) {
		for range count {
			r := &kgo.Record{Partition: partition, Key: t.inventBytes(), Value: t.inventBytes()}
			r.Timestamp = time.Now().Add(t.skew + time.Duration(t.random.Int64N(int64(20*time.Minute)))).Truncate(time.Millisecond)
			for range t.random.IntN(4) {
				r.Headers = append(r.Headers, kgo.RecordHeader{Key: []string{"", "a", "a", "b"}[t.random.IntN(4)], Value: t.inventBytes()})
			}
			records = append(records, r)
		}
	}
	return records
}

func (t *Topic) inventBytes() []byte {
	switch t.random.IntN(5) {
	case 0:
		return nil
	case 1:
		return []byte{}
	default:
		return fmt.Appendf(nil, "\x00\xff%d%s", t.random.Uint32(), strings.Repeat("-", t.random.IntN(40)))
	}
}

// Transactor is a transactional producer.
type Transactor struct {
	topic   *Topic
	client  *kgo.Client
	outcome *fate // nil between transactions
}

// Transactor returns a producer whose transactional id ends in name.
func (t *Topic) Transactor(name string) *Transactor {
	t.tb.Helper()
	return &Transactor{topic: t, client: t.newProducer(kgo.TransactionalID(t.Name+"-"+name), kgo.TransactionTimeout(5*Patience))}
}

// Produce sends count records to each partition, in a new transaction if none is open.
func (x *Transactor) Produce(count int) *Transactor {
	t := x.topic
	t.tb.Helper()
	if x.outcome == nil {
		t.Must(x.client.BeginTransaction())
		x.outcome = new(undecided)
	}
	t.send(x.client, x.outcome, t.invent(count))
	return x
}

// Commit returns once the partitions have their markers.
func (x *Transactor) Commit() { x.topic.tb.Helper(); x.end(committed) }

// Abort returns once the partitions have their markers.
func (x *Transactor) Abort() { x.topic.tb.Helper(); x.end(aborted) }

func (x *Transactor) end(outcome fate) {
	t := x.topic
	t.tb.Helper()
	t.Must(x.client.EndTransaction(t.tb.Context(), outcome == committed))
	*x.outcome, x.outcome = outcome, nil
	for partition := range t.ends {
		t.ends[partition]++
	}
	t.awaitOffsets(latest, t.ends)
}

// stable returns a partition's records below its last stable offset.
func (t *Topic) stable(partition int) []sent {
	all := t.sent[partition]
	if i := slices.IndexFunc(all, func(s sent) bool { return *s.fate == undecided }); i >= 0 {
		return all[:i]
	}
	return all
}

// Committed describes the committed records below the last stable offsets, in order.
func (t *Topic) Committed() []string { return t.committedFrom(make([]int64, len(t.sent))) }

func (t *Topic) committedFrom(starts []int64) (records []string) {
	for partition, start := range starts {
		for _, s := range t.stable(partition) {
			if *s.fate == committed && s.Offset >= start {
				records = append(records, describe(s.Record))
			}
		}
	}
	return records
}

// Compare returns the first difference between two lists of records.
func Compare(what string, got, want []string) error {
	for i := range max(len(got), len(want)) {
		if g, w := got[min(i, len(got)):min(i+1, len(got))], want[min(i, len(want)):min(i+1, len(want))]; !slices.Equal(g, w) {
			return fmt.Errorf("%s: got %d and want %d, which first differ at %d:\n got %s\nwant %s", what, len(got), len(want), i, g, w)
		}
	}
	return nil
}
