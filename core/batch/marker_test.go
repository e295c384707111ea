package batch_test

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

func TestMarkerIsKafkasControlBatch(t *testing.T) {
	for markerType, commit := range []bool{false, true} {
		want := batch.Marker{ProducerID: 7, ProducerEpoch: 3, Commit: commit, CoordinatorEpoch: 0x01020304}
		b := batch.Batch(batch.AppendMarker([]byte("prefix"), want, 1000)[len("prefix"):])
		if got, ok := b.Marker(); got != want || !ok || !b.ChecksumOK() {
			t.Errorf("got %+v, %t, checksum %t; want %+v", got, ok, b.ChecksumOK(), want)
		}

		var header kmsg.RecordBatch
		if err := header.ReadFrom(b); err != nil {
			t.Fatal(err)
		}
		if header.Attributes != 0x30 || header.FirstSequence != -1 || header.NumRecords != 1 || header.MaxTimestamp != 1000 {
			t.Errorf("the header is %+v", header)
		}
		var record kmsg.Record
		if err := record.ReadFrom(header.Records); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(record.Key, []byte{0, 0, 0, byte(markerType)}) || !bytes.Equal(record.Value, []byte{0, 0, 1, 2, 3, 4}) {
			t.Errorf("the key is %x and the value %x", record.Key, record.Value)
		}
	}
}

func TestOnlyAWholeControlBatchIsAMarker(t *testing.T) {
	marker := batch.Batch(batch.AppendMarker(nil, batch.Marker{Commit: true}, 1000))
	for size := range marker {
		if _, ok := marker[:size].Marker(); ok {
			t.Errorf("its first %d bytes are a marker", size)
		}
	}
	lookalike := []batch.Record{{Key: []byte{0, 0, 0, 1}, Value: make([]byte, 6)}}
	if _, ok := batch.Batch(batch.Append(nil, batch.Producer{Transactional: true}, batch.None, lookalike)).Marker(); ok {
		t.Error("a producer's record is a marker")
	}
}

func TestMarkersAllocateNothing(t *testing.T) {
	buffer := make([]byte, 0, 128)
	allocs := testing.AllocsPerRun(10, func() {
		if _, ok := batch.Batch(batch.AppendMarker(buffer, batch.Marker{}, 1000)).Marker(); !ok {
			t.Error("not a marker")
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations, want none", allocs)
	}
}
