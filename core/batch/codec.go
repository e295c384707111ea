package batch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Codec is the compression of a batch's records.
type Codec int8

// The codecs, numbered as on the wire.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

var codecNames = [...]string{"none", "gzip", "snappy", "lz4", "zstd"}

// String returns the name that a producer's compression.type gives the codec.
func (c Codec) String() string {
	if !c.known() {
		return fmt.Sprintf("codec %d", int8(c))
	}
	return codecNames[c]
}

func (c Codec) known() bool { return None <= c && c <= Zstd }

// zstdEncoder is shared because it is costly to build. EncodeAll is safe for concurrent use.
var zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderCRC(false))
	if err != nil {
		panic(fmt.Sprintf("batch: zstd encoder options: %v", err))
	}
	return encoder
})

// appendCompressed writes each codec in a shape that every Kafka client reads.
func appendCompressed(dst []byte, codec Codec, data []byte) []byte {
	out := bytes.NewBuffer(dst)
	var err error
	switch codec {
	case Gzip:
		err = writeAndClose(gzip.NewWriter(out), data)
	case Snappy:
		out.Write(snappy.Encode(nil, data))
	case LZ4:
		w := lz4.NewWriter(out)
		err = errors.Join(w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)), writeAndClose(w, data))
	case Zstd:
		return zstdEncoder().EncodeAll(data, dst)
	default:
		err = errors.ErrUnsupported
	}
	if err != nil {
		panic(fmt.Sprintf("batch: compressing with %v in memory: %v", codec, err))
	}
	return out.Bytes()
}

func writeAndClose(w io.WriteCloser, data []byte) error {
	_, err := w.Write(data)
	return errors.Join(err, w.Close())
}
