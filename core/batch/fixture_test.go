package batch_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

// The fixtures encode with kmsg and the compression libraries' own writers, never with this package.

const nowMs = 1_800_000_000_000

// TestMain fixes the property tests' seed. -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	must(flag.Set("rapid.seed", "1"))
	os.Exit(m.Run())
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func defaultRules() *batch.Rules {
	return &batch.Rules{MaxBytes: 1 << 20, AllowZstd: true, NowMs: nowMs, BeforeMaxMs: math.MaxInt64, AfterMaxMs: 3_600_000}
}

// shape is one way in which clients compress records.
type shape struct {
	name     string
	codec    batch.Codec
	compress func([]byte) []byte
}

var (
	plain      = shape{"none", batch.None, slices.Clone[[]byte]}
	gzipped    = shape{"gzip", batch.Gzip, func(d []byte) []byte { return stream(d, gzip.NewWriter) }}
	snappyBare = shape{"snappy", batch.Snappy, func(d []byte) []byte { return snappy.Encode(nil, d) }}
	snappyJava = shape{"snappy-xerial", batch.Snappy, func(d []byte) []byte { return xerial.Encode(nil, d) }}
	lz4Java    = shape{"lz4", batch.LZ4, func(d []byte) []byte { return lz4Frame(d, lz4.ChecksumOption(false)) }}
	lz4Summed  = shape{"lz4-checksums", batch.LZ4, func(d []byte) []byte {
		return lz4Frame(d, lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(d))))
	}}
	zstdSized  = shape{"zstd", batch.Zstd, func(d []byte) []byte { return zstdWriter.EncodeAll(d, nil) }}
	zstdStream = shape{"zstd-stream", batch.Zstd, zstdWithoutSize}

	shapes = []shape{plain, gzipped, snappyBare, snappyJava, lz4Java, lz4Summed, zstdSized, zstdStream}
)

var zstdWriter = func() *zstd.Encoder {
	w, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false))
	must(err)
	return w
}()

func stream[W io.WriteCloser](data []byte, open func(io.Writer) W) []byte {
	var out bytes.Buffer
	w := open(&out)
	_, err := w.Write(data)
	must(errors.Join(err, w.Close()))
	return out.Bytes()
}

func lz4Frame(data []byte, options ...lz4.Option) []byte {
	return stream(data, func(out io.Writer) *lz4.Writer {
		w := lz4.NewWriter(out)
		must(w.Apply(append(options, lz4.BlockSizeOption(lz4.Block64Kb))...))
		return w
	})
}

// zstdWithoutSize flushes before it closes, so that the frame does not state its size, like Java's.
func zstdWithoutSize(data []byte) []byte {
	var out bytes.Buffer
	zstdWriter.Reset(&out)
	_, err := zstdWriter.Write(data)
	must(errors.Join(err, zstdWriter.Flush(), zstdWriter.Close()))
	return out.Bytes()
}

// draft is a batch that a test can damage before encoding it. Its Records are uncompressed.
type draft struct {
	kmsg.RecordBatch
	compress func([]byte) []byte
}

// newDraft numbers the records by their Offset fields.
func newDraft(s shape, records []batch.Record) *draft {
	d := &draft{compress: s.compress, RecordBatch: kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, Attributes: int16(s.codec), ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: int32(len(records)), LastOffsetDelta: int32(len(records) - 1),
		FirstTimestamp: records[0].TimestampMs, MaxTimestamp: -1,
	}}
	for _, r := range records {
		d.MaxTimestamp = max(d.MaxTimestamp, r.TimestampMs)
		k := kmsg.Record{TimestampDelta64: r.TimestampMs - d.FirstTimestamp, OffsetDelta: int32(r.Offset), Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			k.Headers = append(k.Headers, kmsg.Header{Key: string(h.Key), Value: h.Value})
		}
		k.Length = int32(len(k.AppendTo(nil)) - 1)
		d.Records = k.AppendTo(d.Records)
	}
	return d
}

func (d *draft) encode() []byte {
	k := d.RecordBatch
	k.Records = d.compress(k.Records)
	k.Length = int32(batch.HeaderSize - 12 + len(k.Records))
	return reseal(k.AppendTo(nil))
}

func reseal(b []byte) []byte {
	binary.BigEndian.PutUint32(b[17:], crc32.Checksum(b[21:], crc32.MakeTable(crc32.Castagnoli)))
	return b
}

// recordsAt returns one keyed record for each time.
func recordsAt(timesMs ...int64) []batch.Record {
	records := make([]batch.Record, len(timesMs))
	for i, ms := range timesMs {
		records[i] = batch.Record{Offset: int64(i), TimestampMs: ms, Key: []byte("key"), Value: []byte("value")}
	}
	return records
}

// jsonRecords returns records of valueBytes each that compress about as well as real events.
func jsonRecords(count, valueBytes int) []batch.Record {
	random := rand.New(rand.NewPCG(1, 2))
	records := make([]batch.Record, count)
	for i := range records {
		var value []byte
		for len(value) < valueBytes {
			value = fmt.Appendf(value, `{"user":%d,"page":"/items/%d","status":"viewed","session":"%x"}`,
				random.IntN(1e6), random.IntN(1e3), random.Uint32())
		}
		records[i] = batch.Record{Offset: int64(i), TimestampMs: nowMs + int64(i/100), Value: value[:valueBytes]}
	}
	return records
}

// describe prints a record so that null and empty differ.
func describe(r *batch.Record) string {
	text := fmt.Sprintf("%d@%d %#v=%#v", r.Offset, r.TimestampMs, r.Key, r.Value)
	for _, h := range r.Headers {
		text += fmt.Sprintf(" %#v:%#v", h.Key, h.Value)
	}
	return text
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func wantRecords(t failer, b batch.Batch, want []batch.Record) {
	t.Helper()
	seen := 0
	err := new(batch.Reader).Each(b, func(r *batch.Record) bool {
		if seen < len(want) && describe(r) != describe(&want[seen]) {
			t.Fatalf("read %s, want %s", describe(r), describe(&want[seen]))
		}
		seen++
		return true
	})
	if err != nil || seen != len(want) {
		t.Fatalf("read %d records with error %v, want %d", seen, err, len(want))
	}
}

func accept(t failer, payload []byte, rules *batch.Rules) batch.Batch {
	t.Helper()
	b, err := new(batch.Checker).Check(payload, rules)
	if err != nil {
		t.Fatalf("refused: %v", err)
	}
	if !b.ChecksumOK() || b.Size() != len(b) {
		t.Fatalf("the accepted batch has a bad checksum or length: %x", b)
	}
	return b
}

func wantRefusal(t failer, payload []byte, rules *batch.Rules, code *kerr.Error) batch.Error {
	t.Helper()
	before := slices.Clone(payload)
	b, err := new(batch.Checker).Check(payload, rules)
	var refusal *batch.Error
	if b != nil || !errors.As(err, &refusal) || !errors.Is(err, code) {
		t.Fatalf("got error %v (%v), want %s", err, errors.Unwrap(err), code.Message)
	}
	if !bytes.Equal(payload, before) {
		t.Fatalf("the refused payload was changed")
	}
	return *refusal
}
