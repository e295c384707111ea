package wal

import (
	"testing"

	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

// damagedInMemory returns a log of three batches after a restart, with a byte of one header
// flipped in a page that is in memory. So it is when the kernel has read ahead of a warm-up.
func damagedInMemory(t *testing.T, index, within int) *partition {
	s := startOn(t, newCrashFS(t))
	p := s.create(0, Limits{})
	for range 3 {
		must(t, p.tryAppend(p.newBatch(100, 0)))
	}
	p.commit()
	s = s.afterPowerLoss(crashfs.LoseAll)
	p = s.reopen(p)
	must(t, s.fs.(*crashfs.FS).Flip(s.files(dataSuffix)[0], int64(index*len(p.batches[0])+within), 0x40))
	return p
}

const (
	baseOffsetLowByte      = 7
	lastOffsetDeltaLowByte = 26
)

func TestBatchIsNeverServedAtADamagedOffset(t *testing.T) {
	for index := range 3 {
		p := damagedInMemory(t, index, baseOffsetLowByte)
		_, err := p.Read(0, noLimit, 1<<20)
		wantErr(t, err, ErrCorrupt)
	}
}

// Such a batch seems to lie above the high watermark, where a consumer would wait for it for ever.
func TestBatchThatClaimsToEndBeyondTheLogIsDamage(t *testing.T) {
	for _, within := range []int{baseOffsetLowByte, lastOffsetDeltaLowByte} {
		p := damagedInMemory(t, 2, within)
		_, err := p.Read(2, p.EndOffset(), 1<<20)
		wantErr(t, err, ErrCorrupt)
	}
}
