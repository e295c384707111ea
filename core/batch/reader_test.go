package batch_test

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
)

func TestReaderGivesLogOffsetsAcrossGaps(t *testing.T) {
	records := recordsAt(2, 4)
	records[1].Offset = 5
	b := batch.Batch(newDraft(snappyJava, records).encode())
	b.SetBaseOffset(100)
	b.SetLeaderEpoch(3)
	if !b.ChecksumOK() || b.LeaderEpoch() != 3 {
		t.Errorf("checksum ok %t, leader epoch %d", b.ChecksumOK(), b.LeaderEpoch())
	}
	records[0].Offset, records[1].Offset = 100, 105
	wantRecords(t, append(b, "the next batch"...), records)
}

func TestReaderStopsWhenTold(t *testing.T) {
	visits := 0
	err := new(batch.Reader).Each(twoRecords(plain).encode(), func(*batch.Record) bool {
		visits++
		return false
	})
	if err != nil || visits != 1 {
		t.Errorf("%d visits, error %v; want 1 and none", visits, err)
	}
}

func TestReaderRefusesBrokenBatches(t *testing.T) {
	each := func(b batch.Batch) error {
		return new(batch.Reader).Each(b, func(*batch.Record) bool { return true })
	}
	d := twoRecords(plain)
	whole := d.encode()
	for size := range whole {
		if err := each(whole[:size]); !errors.Is(err, kerr.CorruptMessage) {
			t.Errorf("cut to %d bytes: %v", size, err)
		}
	}
	for _, d.NumRecords = range []int32{-1, 1, 3} {
		if err := each(d.encode()); !errors.Is(err, kerr.InvalidRecord) {
			t.Errorf("2 records counted as %d: %v", d.NumRecords, err)
		}
	}
}
