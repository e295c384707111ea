package parquet

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"

	"pgregory.net/rapid"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/core/batch"
)

const ingestedMs = 1_750_000_000_000

func check(tb rapid.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func batchAt(offset int64, codec batch.Codec, records ...batch.Record) batch.Batch {
	b := batch.Batch(batch.Append(nil, batch.Producer{ID: 7, Transactional: true}, codec, records))
	b.SetBaseOffset(offset)
	return b
}

// oddBatches have a little of everything, at the offsets 7 to 9 and 12.
func oddBatches() []batch.Batch {
	stamped := batchAt(12, batch.None, batch.Record{Value: bytes.Repeat([]byte("again "), 20)})
	stamped.SetLogAppendTime(9000)
	return []batch.Batch{batchAt(7, batch.None,
		batch.Record{TimestampMs: noTimestamp},
		batch.Record{TimestampMs: maxColumnMs + 1, Key: []byte{}, Value: []byte{}, Headers: []batch.Header{
			{Key: []byte("a"), Value: []byte("1")}, {Key: []byte("b")}, {Key: []byte("a"), Value: []byte{}},
		}},
		batch.Record{TimestampMs: 4000, Key: []byte("k"), Headers: []batch.Header{{Key: []byte("x\xff")}}},
	), stamped}
}

var oddOptions = Options{Partition: 3, BaseOffset: 5, EndOffset: 20}

func write(tb rapid.TB, o Options, batches ...batch.Batch) []byte {
	tb.Helper()
	var file bytes.Buffer
	w := NewWriter(&file, o)
	for i, b := range batches {
		check(tb, w.Add(b, ingestedMs+int64(i)))
	}
	check(tb, w.Close())
	return file.Bytes()
}

func open(tb rapid.TB, file []byte) (Description, layout.Footer) {
	tb.Helper()
	d, err := Describe(bytes.NewReader(file), int64(len(file)))
	check(tb, err)
	stored := file[d.File.Size-d.File.FooterSize:]
	if sum := layout.Checksum(0, stored); sum != d.File.FooterChecksum {
		tb.Fatalf("the footer's checksum is %x, but described as %x", sum, d.File.FooterChecksum)
	}
	f, err := ParseFooter(stored)
	check(tb, err)
	return d, f
}

func storedBlock(file []byte, b layout.Block) []byte { return file[b.Position:][:b.Size:b.Size] }

// readBack returns a file's batches, having checked all that holds for any file.
func readBack(tb rapid.TB, file []byte) []batch.Batch {
	tb.Helper()
	d, f := open(tb, file)
	var all []batch.Batch
	next := d.File.BaseOffset
	for i, block := range f.Blocks() {
		stored := storedBlock(file, block)
		if block.BaseOffset != next || layout.Checksum(0, stored) != block.Checksum {
			tb.Fatalf("block %d is %+v after the offset %d", i, block, next)
		}
		rest, err := f.Batches(i, stored)
		check(tb, err)
		maxMs := int64(noTimestamp)
		for len(rest) > 0 {
			b := batch.Batch(rest[:batch.Batch(rest).Size()])
			if !b.ChecksumOK() || b.BaseOffset() < next || b.LastOffsetDelta() < 0 || b.Codec() != batch.None ||
				b.ProducerID() != -1 || b.LeaderEpoch() != -1 || b.IsTransactional() {
				tb.Fatalf("block %d has the batch %x after the offset %d", i, []byte(b[:batch.HeaderSize]), next)
			}
			all, rest, next, maxMs = append(all, b), rest[len(b):], b.NextOffset(), max(maxMs, b.MaxTimestamp())
		}
		if next != block.EndOffset || maxMs != block.MaxTimestampMs {
			tb.Fatalf("block %d is %+v, but its batches reach the offset %d and the time %d", i, block, next, maxMs)
		}
	}
	if next != d.File.EndOffset {
		tb.Fatalf("the blocks end at %d, and the file at %d", next, d.File.EndOffset)
	}
	return all
}

// seen renders each record as a consumer sees it.
func seen(tb rapid.TB, batches ...batch.Batch) []string {
	tb.Helper()
	var (
		reader batch.Reader
		lines  []string
	)
	for _, b := range batches {
		check(tb, reader.Each(b, func(r *batch.Record) bool {
			line := fmt.Sprint(r.Offset, r.TimestampMs, b.IsLogAppendTime(), render(r.Key), render(r.Value))
			for _, h := range r.Headers {
				line += render(h.Key) + render(h.Value)
			}
			lines = append(lines, line)
			return true
		}))
	}
	return lines
}

func render(field []byte) string {
	switch {
	case field == nil:
		return " null"
	case len(field) > 32:
		return fmt.Sprintf(" %d bytes %x", len(field), layout.Checksum(0, field))
	default:
		return fmt.Sprintf(" %q", field)
	}
}

func sameRecords(tb rapid.TB, got, want []batch.Batch) {
	tb.Helper()
	g, w := seen(tb, got...), seen(tb, want...)
	for i := range min(len(g), len(w)) {
		if g[i] != w[i] {
			tb.Fatalf("record %d is\n%s, want\n%s", i, g[i], w[i])
		}
	}
	if len(g) != len(w) {
		tb.Fatalf("%d records, want %d", len(g), len(w))
	}
}

func randomBytes(random *rand.Rand, size int) []byte {
	var value []byte
	for len(value) < size {
		value = append(value, byte(random.Uint32()))
	}
	return value
}

// jsonLike has fixed names and random values, like most events.
func jsonLike(random *rand.Rand, size int) []byte {
	states := []string{"created", "paid", "packed", "shipped", "returned"}
	value := []byte("[")
	for len(value) < size {
		value = fmt.Appendf(value, `{"item":%d,"sku":"%08x","state":%q,"price":%.2f,"warehouse":"eu-west-%d"},`,
			random.IntN(1e6), random.Uint32(), states[random.IntN(len(states))], 500*random.Float64(), random.IntN(4))
	}
	return slices.Clip(value[:size])
}
