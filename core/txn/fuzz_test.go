package txn

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/fuzz/fuzztest"
)

func statuses(c *Coordinator) map[string]status {
	all := map[string]status{}
	for id, t := range c.transactions {
		all[id] = t.status
	}
	return all
}

// FuzzTransactionRecords checks that a log is either refused, or loads as its newest records say and can be run from.
func FuzzTransactionRecords(f *testing.F) {
	for _, version := range []int16{v1, v2} {
		w := newWorld(f)
		w.end(version, "done", w.open(version, "done", a0, a1, b0), commit).want(nil)
		w.init("again", w.open(version, "again", a0))
		w.advance(30 * 24 * time.Hour)
		records := w.records()
		f.Add(fuzztest.Pack(records))
		for i := range records {
			f.Add(fuzztest.Pack(records[i : i+1]))
		}
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		w, records := newWorld(t), fuzztest.Unpack(input)
		clear(w.data) // so that no partition judges the markers
		b := batch.Batch(batch.Append(nil, batch.NoProducer, batch.None, records))
		c, scratch := New(w.config, w, w, 0), slices.Clone(b)
		var err error
		if fuzztest.Within(t, 1024*len(input), func() { err = c.Replay(scratch) }); err != nil {
			return
		}
		clear(scratch) // the Coordinator must have copied what it keeps
		if got, want := statuses(c), newestStatuses(t, records); !reflect.DeepEqual(got, want) {
			t.Fatalf("loaded %+v, want %+v", got, want)
		}

		w.batches, w.safeBatches = []batch.Batch{b}, 1
		w.crash()
		w.advance(time.Hour)
		live := statuses(w.c)
		if reloaded := statuses(w.load(w.batches)); !slices.Equal(slices.Sorted(maps.Keys(reloaded)), slices.Sorted(maps.Keys(live))) {
			t.Fatalf("a restart gives %+v, want %+v", reloaded, live)
		}
		for id, s := range live {
			if s.prepared() {
				t.Fatalf("%q still owes its markers: %+v", id, s)
			}
		}
	})
}

// newestStatuses is the model of a log. It also checks that each status survives being written again.
func newestStatuses(t *testing.T, records []batch.Record) map[string]status {
	newest := map[string]status{}
	for _, r := range records {
		var key kmsg.TxnMetadataKey
		if err := key.ReadFrom(r.Key); err != nil {
			t.Fatalf("the key %x was accepted: %v", r.Key, err)
		}
		if delete(newest, key.TransactionalID); r.Value == nil {
			continue
		}
		s, err := decodeValue(r.Value)
		written := appendValue(nil, &s)
		again, againErr := decodeValue(written)
		if err != nil || againErr != nil || again.producer != s.producer || !bytes.Equal(appendValue(nil, &again), written) {
			t.Fatalf("%+v (%v) is read back as %+v (%v)", s, err, again, againErr)
		}
		newest[key.TransactionalID] = s
	}
	return newest
}
