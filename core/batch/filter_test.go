package batch_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

var filteredProducer = batch.Producer{ID: 7, Epoch: 2, BaseSequence: 40}

// fourRecords are at offsets 100 to 103. Each has a header that names it.
func fourRecords(codec batch.Codec) batch.Batch {
	var records []batch.Record
	for i, ms := range []int64{5000, 9000, 4000, 7000} {
		name := []byte{byte('a' + i)}
		records = append(records, batch.Record{TimestampMs: ms, Key: name, Value: bytes.Repeat(name, 50<<10), Headers: []batch.Header{{Key: name}}})
	}
	b := batch.Batch(batch.Append(nil, filteredProducer, codec, records))
	b.SetBaseOffset(100)
	return b
}

// asClientSees describes the records that franz-go finds in b, and where it would fetch next.
func asClientSees(t *testing.T, b batch.Batch) string {
	t.Helper()
	response := kmsg.FetchResponseTopicPartition{RecordBatches: b}
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: 100}, &response, kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil {
		t.Fatal(fetched.Err)
	}
	var seen string
	for _, r := range fetched.Records {
		seen += fmt.Sprintf("%d:%s/%s/%d@%d ", r.Offset, r.Key, r.Headers[0].Key, bytes.Count(r.Value, r.Key)>>10, r.Timestamp.UnixMilli())
	}
	return fmt.Sprint(seen, "next ", next)
}

func TestFilterKeepsWhatAClientSeesOfEachRecord(t *testing.T) {
	const drop, keep, stamp, horizonMs = batch.Drop, batch.Keep, batch.KeepUntilHorizon, 86_400_000
	var filter batch.Filter
	for _, c := range []struct {
		verdicts         [4]batch.Verdict
		want             string
		maxMs            int64
		changed, horizon bool
	}{
		{[4]batch.Verdict{keep, keep, keep, keep}, "100:a/a/50@5000 101:b/b/50@9000 102:c/c/50@4000 103:d/d/50@7000 next 104", 9000, false, false},
		{[4]batch.Verdict{keep, drop, keep, drop}, "100:a/a/50@5000 102:c/c/50@4000 next 104", 5000, true, false},
		{[4]batch.Verdict{drop, drop, stamp, keep}, "102:c/c/50@4000 103:d/d/50@7000 next 104", 7000, true, true},
		{[4]batch.Verdict{drop, drop, drop, drop}, "next 104", 9000, true, false},
	} {
		for codec := batch.None; codec <= batch.Zstd; codec++ {
			out, changed, err := filter.Apply(fourRecords(codec), horizonMs, func(r *batch.Record) batch.Verdict { return c.verdicts[r.Offset-100] })
			if err != nil {
				t.Fatal(err)
			}
			if got := asClientSees(t, out); got != c.want || changed != c.changed || out.MaxTimestamp() != c.maxMs {
				t.Errorf("%v, %v: got %q up to %d ms, changed %t", codec, c.verdicts, got, out.MaxTimestamp(), changed)
			}
			if ms, ok := out.DeleteHorizon(); ok != c.horizon || ok && ms != horizonMs {
				t.Errorf("%v, %v: got the horizon %d, %t", codec, c.verdicts, ms, ok)
			}
			bare := len(out) == batch.HeaderSize && out.Codec() == batch.None
			if out.ProducerID() != 7 || out.LastSequence() != 43 || bare != (out.Count() == 0) || !bare && out.Codec() != codec {
				t.Errorf("%v, %v: got the header %x", codec, c.verdicts, out[:batch.HeaderSize])
			}
		}
	}
}

func TestFilterKeepsLogAppendTime(t *testing.T) {
	b := fourRecords(batch.None)
	b.SetLogAppendTime(123)
	out, _, err := new(batch.Filter).Apply(b, 999, func(r *batch.Record) batch.Verdict {
		if r.Offset == 101 {
			return batch.KeepUntilHorizon
		}
		return batch.Drop
	})
	if err != nil {
		t.Fatal(err)
	}
	if got := asClientSees(t, out); got != "101:b/b/50@123 next 104" {
		t.Errorf("got %q", got)
	}
}
