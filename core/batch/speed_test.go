package batch_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/core/batch"
)

func TestSteadyStateAllocatesNothing(t *testing.T) {
	records := jsonRecords(2000, 200)
	records[0].Headers = []batch.Header{{Key: []byte("trace"), Value: []byte("1")}}
	var (
		checker batch.Checker
		reader  batch.Reader
		rules   = defaultRules()
	)
	for _, s := range shapes {
		payload := newDraft(s, records).encode()
		if allocs := testing.AllocsPerRun(5, func() {
			b, err := checker.Check(payload, rules)
			must(err)
			must(reader.Each(b, func(*batch.Record) bool { return true }))
		}); allocs != 0 {
			t.Errorf("%s: Check and Each made %v allocations", s.name, allocs)
		}
	}
	var dst []byte
	if allocs := testing.AllocsPerRun(5, func() { dst = batch.Append(dst[:0], batch.NoProducer, batch.None, records) }); allocs != 0 {
		t.Errorf("Append made %v allocations", allocs)
	}
}

func benchmarkCheck(b *testing.B, d *draft) {
	var checker batch.Checker
	payload, rules := d.encode(), defaultRules()
	b.SetBytes(int64(len(d.Records)))
	b.ReportAllocs()
	for b.Loop() {
		_, err := checker.Check(payload, rules)
		must(err)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/float64(d.NumRecords), "ns/record")
}

func BenchmarkCheck(b *testing.B) {
	for _, size := range []struct{ count, valueBytes int }{{1, 100}, {1000, 10}, {150, 100}, {16, 1024}, {512, 1024}} {
		b.Run(fmt.Sprintf("%dx%dB", size.count, size.valueBytes), func(b *testing.B) {
			benchmarkCheck(b, newDraft(plain, jsonRecords(size.count, size.valueBytes)))
		})
	}
}

// reusedBuffer spares franz-go's decompressor its allocation.
type reusedBuffer []byte

func (r reusedBuffer) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte { return r }
func (reusedBuffer) PutDecompressBytes([]byte)                                    {}

// BenchmarkCompressed sets a full check beside franz-go merely decompressing the same bytes.
func BenchmarkCompressed(b *testing.B) {
	for _, s := range shapes[1:] {
		d := newDraft(s, jsonRecords(300, 200))
		b.Run(s.name+"/check", func(b *testing.B) { benchmarkCheck(b, d) })
		b.Run(s.name+"/decompress", func(b *testing.B) {
			decompressor, payload := kgo.DefaultDecompressor(make(reusedBuffer, 0, 256<<10)), s.compress(d.Records)
			b.SetBytes(int64(len(d.Records)))
			for b.Loop() {
				_, err := decompressor.Decompress(payload, kgo.CompressionCodecType(s.codec))
				must(err)
			}
		})
	}
}
