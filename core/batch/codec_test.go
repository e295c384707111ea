package batch_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/core/batch"
)

func encodeWithPayload(d *draft, payload []byte) []byte {
	d.compress = func([]byte) []byte { return payload }
	return d.encode()
}

func TestUndecodablePayloadIsRefused(t *testing.T) {
	flip := func(at int, mask byte) func([]byte) []byte {
		return func(p []byte) []byte {
			p[(at+len(p))%len(p)] ^= mask
			return p
		}
	}
	cut := func(p []byte) []byte { return p[:len(p)-1] }
	tests := []struct {
		name   string
		shape  shape
		damage func([]byte) []byte
		reason string
	}{
		{"unknown codec", shape{codec: 5, compress: plain.compress}, plain.compress, "unknown codec 5"},
		{"gzip magic", gzipped, flip(0, 1), "invalid header"},
		{"gzip checksum", gzipped, flip(-5, 1), "invalid checksum"},
		{"gzip cut", gzipped, cut, "unexpected EOF"},
		{"snappy cut", snappyBare, cut, "corrupt"},
		{"xerial cut", snappyJava, cut, "cut short"},
		{"xerial version 0", snappyJava, flip(11, 1), "version"},
		{"lz4 magic", lz4Java, flip(0, 1), "unsupported header"},
		{"lz4 dictionary", lz4Java, flip(4, 0x01), "unsupported header"},
		{"lz4 block size code", lz4Java, flip(5, 0x40), "unsupported header"},
		{"lz4 linked blocks", lz4Java, func(p []byte) []byte { return slices.Concat(p[:4], []byte{0x40, 0x40, 0xc0}, p[7:]) }, "linked"},
		{"lz4 header checksum", lz4Java, flip(6, 1), "header checksum"},
		{"lz4 block checksum", lz4Summed, flip(-9, 1), "block's checksum"},
		{"lz4 block", lz4Java, flip(11, 0xf0), "lz4: invalid source"},
		{"lz4 without its end mark", lz4Java, cut, "cut short"},
		{"lz4 without its content checksum", lz4Summed, cut, "cut short"},
		{"lz4 oversized block", lz4Java, func(p []byte) []byte {
			return slices.Concat(p[:7], []byte{1, 0, 1, 0x80}, make([]byte, 64<<10+1+4))
		}, "larger than the frame allows"},
		{"zstd magic", zstdSized, flip(0, 1), "magic"},
		{"zstd cut", zstdStream, cut, "unexpected EOF"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			d := newDraft(test.shape, jsonRecords(20, 100))
			payload := encodeWithPayload(d, test.damage(d.compress(d.Records)))
			if refusal := wantRefusal(t, payload, defaultRules(), kerr.UnknownServerError); !strings.Contains(refusal.Reason, test.reason) {
				t.Errorf("refused with %q, want a mention of %q", refusal.Reason, test.reason)
			}
		})
	}
}

func TestSnappyRefusesS2Extensions(t *testing.T) {
	d := newDraft(snappyBare, []batch.Record{{TimestampMs: nowMs, Value: bytes.Repeat([]byte("abcdefgh"), 1000)}})
	wantRefusal(t, encodeWithPayload(d, s2.Encode(nil, d.Records)), defaultRules(), kerr.UnknownServerError)
}

func TestConcatenatedFrames(t *testing.T) {
	records := jsonRecords(20, 100)
	for _, s := range []shape{gzipped, zstdSized, zstdStream} {
		d := newDraft(s, records)
		payload := slices.Concat(s.compress(d.Records[:999]), s.compress(d.Records[999:]))
		wantRecords(t, accept(t, encodeWithPayload(d, payload), defaultRules()), records)
	}
}

// The decompression buffer starts at 256 KiB.
func TestBatchesAroundTheBufferSize(t *testing.T) {
	const framingBytes = 11
	value := jsonRecords(1, 300<<10)[0].Value
	for _, s := range shapes {
		for _, size := range []int{256<<10 - 1, 256 << 10, 256<<10 + 1, 300 << 10} {
			want := value[:size-framingBytes]
			d := newDraft(s, []batch.Record{{TimestampMs: nowMs, Value: want}})
			same := false
			err := new(batch.Reader).Each(accept(t, d.encode(), defaultRules()), func(r *batch.Record) bool {
				same = bytes.Equal(r.Value, want)
				return true
			})
			if err != nil || !same || len(d.Records) != size {
				t.Errorf("%s, %d bytes: same value %t, error %v", s.name, len(d.Records), same, err)
			}
		}
	}
}

func TestFranzGoReadsWhatAppendCompresses(t *testing.T) {
	records := jsonRecords(2000, 100)
	want := newDraft(plain, records).Records
	for _, codec := range []batch.Codec{batch.Gzip, batch.Snappy, batch.LZ4, batch.Zstd} {
		b := batch.Append(nil, batch.NoProducer, codec, records)
		got, err := kgo.DefaultDecompressor().Decompress(b[batch.HeaderSize:], kgo.CompressionCodecType(codec))
		if err != nil || !bytes.Equal(got, want) {
			t.Errorf("%v: decompressed %d bytes with error %v, want %d", codec, len(got), err, len(want))
		}
	}
}

func liveHeapBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestDecompressionBombIsRefusedAndForgotten(t *testing.T) {
	// Each bomb repeats one compressed MiB, between the head and tail that its format needs.
	repeat := func(s shape, headBytes, tailBytes int) []byte {
		p := s.compress(make([]byte, 1<<20))
		end := len(p) - tailBytes
		return slices.Concat(p[:headBytes], bytes.Repeat(p[headBytes:end], batch.MaxDecompressedBytes>>20+1), p[end:])
	}
	bombs := []struct {
		shape   shape
		payload []byte
	}{
		{gzipped, repeat(gzipped, 0, 0)},
		{snappyBare, binary.AppendUvarint(nil, 1<<31)},
		{snappyJava, repeat(snappyJava, 16, 0)},
		{lz4Java, repeat(lz4Java, 7, 4)},
		{zstdSized, repeat(zstdSized, 0, 0)},
		{zstdStream, repeat(zstdStream, 0, 0)},
	}
	rules := defaultRules()
	rules.MaxBytes = 8 << 20
	for _, bomb := range bombs {
		t.Run(bomb.shape.name, func(t *testing.T) {
			good, payload := twoRecords(bomb.shape).encode(), encodeWithPayload(twoRecords(bomb.shape), bomb.payload)
			var checker batch.Checker
			before := liveHeapBytes()
			if _, err := checker.Check(payload, rules); !errors.Is(err, kerr.MessageTooLarge) || !strings.Contains(err.Error(), "decompresses") {
				t.Fatalf("got %v, want the limit on decompressed size", err)
			}
			if kept := liveHeapBytes() - before; kept > 2<<20 {
				t.Errorf("the checker kept %d bytes", kept)
			}
			if _, err := checker.Check(good, rules); err != nil {
				t.Errorf("the next batch was refused: %v", err)
			}
		})
	}
}
