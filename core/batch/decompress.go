package batch

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kerr"
)

// A batch may decompress to MaxDecompressedBytes or to MaxExpansion times its own size, whichever is more.
// The limit depends on the batch alone, and Rules can only lower it, so a Reader accepts whatever a Checker has accepted.
const (
	MaxDecompressedBytes = 64 << 20
	MaxExpansion         = 8
)

const (
	firstBufferBytes = 256 << 10
	keptBufferBytes  = 16 << 20
	bufferGrowth     = 4 // so the attempts that run out of room cost about a third of the last buffer's

	zstdMaxWindowBytes = 128 << 20 // the most that libzstd, and so most consumers, accept by default
)

// decompressor decodes whole payloads into one reused buffer.
//
// Each codec's decoder fills dst and returns the decompressed size. If dst is too short it returns instead a
// size above len(dst), the least that it knows it needs, and is run again with more room.
type decompressor struct {
	buffer     []byte
	zstd       *zstd.Decoder
	gzip       *gzip.Reader
	gzipSource bytes.Reader
}

// records returns b's uncompressed records, which are valid until the next call. A positive maxBytes lowers the limit.
func (d *decompressor) records(b Batch, maxBytes int) ([]byte, error) {
	codec, payload := b.Codec(), b.payload()
	if codec == None {
		return payload, nil
	}
	limit := max(MaxDecompressedBytes, MaxExpansion*b.Size())
	if maxBytes > 0 {
		limit = min(limit, maxBytes)
	}
	for {
		size, err := d.decode(codec, d.buffer, payload)
		switch {
		case err != nil:
			// Kafka has no code of its own for this. CORRUPT_MESSAGE would make producers retry in vain.
			return nil, refuse(kerr.UnknownServerError, fmt.Sprintf("cannot decompress the batch (%v): %v", codec, err))
		case size > limit:
			return nil, refuse(kerr.MessageTooLarge, fmt.Sprintf("the batch decompresses to more than %d bytes (limits.decompressed_bytes)", limit))
		case size <= len(d.buffer):
			return d.buffer[:size], nil
		}
		room := firstBufferBytes
		for room < size {
			room *= bufferGrowth
		}
		d.buffer = make([]byte, min(room, limit))
	}
}

// trim ends a use of records. It gives up a buffer too large to keep.
func (d *decompressor) trim() {
	if len(d.buffer) > keptBufferBytes {
		d.buffer = nil
	}
}

func (d *decompressor) decode(codec Codec, dst, src []byte) (int, error) {
	switch codec {
	case Gzip:
		return d.decodeGzip(dst, src)
	case Snappy:
		return decodeSnappy(dst, src)
	case LZ4:
		return decodeLZ4(dst, src)
	case Zstd:
		return d.decodeZstd(dst, src)
	default:
		return 0, errors.New("no such codec")
	}
}

func (d *decompressor) decodeGzip(dst, src []byte) (int, error) {
	if d.gzip == nil {
		d.gzip = new(gzip.Reader)
	}
	d.gzipSource.Reset(src)
	defer d.gzipSource.Reset(nil)
	if err := d.gzip.Reset(&d.gzipSource); err != nil {
		return 0, err
	}
	for size := 0; size < len(dst); {
		n, err := d.gzip.Read(dst[size:])
		size += n
		if errors.Is(err, io.EOF) {
			return size, nil
		}
		if err != nil {
			return 0, err
		}
	}
	return len(dst) + 1, nil
}

func (d *decompressor) decodeZstd(dst, src []byte) (int, error) {
	if d.zstd == nil {
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false),
			zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(zstdMaxWindowBytes))
		if err != nil {
			panic(fmt.Sprintf("batch: zstd decoder options: %v", err))
		}
		d.zstd = decoder
	}
	out, err := d.zstd.DecodeAll(src, dst[:0])
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return len(dst) + 1, nil
	}
	return len(out), err
}
