package parquet

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/batch"
)

type workload struct {
	name      string
	value     func(*rand.Rand, int) []byte
	valueSize int
}

var workloads = []workload{{"json-1KiB", jsonLike, 1024}, {"json-100B", jsonLike, 100}, {"random-1KiB", randomBytes, 1024}}

// batches returns about totalBytes of keyed records, in batches of 64 KiB, and how many records they are.
func (w workload) batches(totalBytes int) (batches []batch.Batch, rows int64) {
	random := rand.New(rand.NewPCG(1, 2))
	records := make([]batch.Record, 64<<10/w.valueSize)
	for range totalBytes / (64 << 10) {
		for i := range records {
			records[i] = batch.Record{
				TimestampMs: ingestedMs + (rows+int64(i))/100,
				Key:         fmt.Appendf(nil, "user-%d", random.IntN(1e6)),
				Value:       w.value(random, w.valueSize),
			}
		}
		batches, rows = append(batches, batchAt(rows, batch.None, records...)), rows+int64(len(records))
	}
	return batches, rows
}

// perCPUSecond runs work, which handles rows, as the benchmark's loop. CPU time is steadier than the clock.
func perCPUSecond(b *testing.B, rows int64, work func()) {
	used := func() time.Duration {
		var usage syscall.Rusage
		check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	b.ReportAllocs()
	runtime.GC()
	before := used()
	for b.Loop() {
		work()
	}
	b.ReportMetric(float64(rows)*float64(b.N)/(used()-before).Seconds(), "rows/cpu-s")
}

func BenchmarkWrite(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			batches, rows := w.batches(32 << 20)
			perCPUSecond(b, rows, func() {
				writer := NewWriter(io.Discard, Options{EndOffset: rows})
				for _, each := range batches {
					check(b, writer.Add(each, ingestedMs))
				}
				check(b, writer.Close())
			})
			b.ReportMetric(float64(len(write(b, Options{EndOffset: rows}, batches...)))/float64(rows), "stored-B/row")
		})
	}
}

func BenchmarkBatches(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			batches, rows := w.batches(32 << 20)
			file := write(b, Options{EndOffset: rows}, batches...)
			_, f := open(b, file)
			perCPUSecond(b, rows, func() {
				for i, block := range f.Blocks() {
					_, err := f.Batches(i, storedBlock(file, block))
					check(b, err)
				}
			})
		})
	}
}
