package wal

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/penstock-io/penstock/wal/vfs"
)

func processCPU(tb testing.TB) time.Duration {
	var usage syscall.Rusage
	must(tb, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkAppend reports the CPU time of the whole process, through to a clean close.
func BenchmarkAppend(b *testing.B) {
	for _, load := range []struct {
		logs, valueBytes int
		inFlight         int // appends between waits for the safe offset; 0 for acks=1
	}{{16, 100, 0}, {16, 4 << 10, 0}, {16, 16 << 10, 0}, {16, 512 << 10, 0}, {256, 1 << 10, 0}, {256, 1 << 10, 256}, {16, 16 << 10, 80}} {
		b.Run(fmt.Sprintf("logs=%d/bytes=%d/inflight=%d", load.logs, load.valueBytes, load.inFlight), func(b *testing.B) {
			s := start(b, vfs.OS, b.TempDir())
			partitions := make([]*partition, load.logs)
			for i := range partitions {
				partitions[i] = s.create(i, Limits{SegmentBytes: 512 << 20})
			}
			payload := partitions[0].newBatch(load.valueBytes, 0)
			caughtUp := func() bool { return !s.writer.Behind() && (load.inFlight == 0 || s.writer.unsafeBytes == 0) }
			turnEvery := max(load.inFlight, 64)
			b.SetBytes(int64(len(payload)))
			b.ResetTimer()
			began := processCPU(b)
			for i := range b.N {
				p := partitions[i%len(partitions)]
				payload.SetBaseOffset(p.EndOffset())
				if err := p.Append(payload, s.now.UnixMilli()); err != nil {
					b.Fatal(err)
				}
				if load.inFlight > 0 {
					p.RequestCommit()
				}
				if i%turnEvery == 0 {
					s.now = time.Now()
					s.until(caughtUp)
				}
			}
			must(b, s.close())
			b.ReportMetric(float64(processCPU(b)-began)/float64(b.N), "cpu-ns/op")
		})
	}
}
