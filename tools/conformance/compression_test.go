package conformance

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
)

// undecodable lists fair answers to bytes that a codec cannot read. Kafka has no
// code for it: the codec's exception surfaces as an unknown server error.
var undecodable = []*kerr.Error{kerr.UnknownServerError, kerr.CorruptMessage, kerr.InvalidRecord}

// wantServedAsSent produces records with the times +2, +4, +6 and +8 ms, and
// checks that the broker both keeps their bytes and can read inside them.
func wantServedAsSent(c *client, encode func([]batch.Record) []byte) {
	c.Helper()
	records := timed(recentMs+2, recentMs+4, recentMs+6, recentMs+8)
	records[0].Key, records[0].Value = []byte("tombstone"), nil
	records[1].Key, records[1].Value = []byte{}, []byte{}
	records[2].Headers = []batch.Header{{Key: []byte("a"), Value: []byte("1")}, {Key: []byte("a")}}
	topic, sent := c.createTopic(1), encode(records)
	c.produce(topic, 0, sent)
	c.wantLog(topic, 0, sent)
	equal(c, "lookup inside the batch", c.lookUp(topic, 0, recentMs+5), position{2, recentMs + 6, 0})
}

func TestBatchKeepsItsCodecAndItsBytes(t *testing.T) {
	onEachBroker(t, func(c *client) {
		for _, codec := range codecs {
			c.run(fmt.Sprint(codec), func(c *client) {
				wantServedAsSent(c, func(records []batch.Record) []byte { return compressed(codec, records) })
			})
		}
	})
}

func rawSnappy(src []byte) []byte { return snappy.Encode(nil, src) }

// xerialSnappy is Java's framing, with chunks so small that records span them.
func xerialSnappy(src []byte) []byte {
	frame := []byte("\x82SNAPPY\x00" + "\x00\x00\x00\x01" + "\x00\x00\x00\x01")
	for chunk := range slices.Chunk(src, 20) {
		frame = append(frame, framed(rawSnappy(chunk))...)
	}
	return frame
}

func TestSnappyIsReadInBothItsShapes(t *testing.T) {
	onEachBroker(t, func(c *client) {
		for name, compress := range map[string]func([]byte) []byte{"raw": rawSnappy, "xerial": xerialSnappy} {
			c.run(name, func(c *client) {
				wantServedAsSent(c, func(records []batch.Record) []byte { return compressedBy(batch.Snappy, records, compress) })
			})
		}
	})
}

// lz4Frame stores its input in literal blocks, after a frame descriptor of
// flags, block size and checksum.
func lz4Frame(descriptor string) func([]byte) []byte {
	const magic, literalBit = "\x04\x22\x4d\x18", 1 << 31
	return func(src []byte) []byte {
		frame := []byte(magic + descriptor)
		for block := range slices.Chunk(src, 20) {
			frame = append(binary.LittleEndian.AppendUint32(frame, uint32(len(block))|literalBit), block...)
		}
		return binary.LittleEndian.AppendUint32(frame, 0)
	}
}

// Java consumers cannot read linked blocks, so such a batch must never be stored.
func TestLZ4NeedsIndependentBlocks(t *testing.T) {
	independent, linked := lz4Frame("\x60\x40\x82"), lz4Frame("\x40\x40\xc0")
	onEachBroker(t, func(c *client) {
		wantServedAsSent(c, func(records []batch.Record) []byte { return compressedBy(batch.LZ4, records, independent) })
		c.wantRefused(c.createTopic(1), compressedBy(batch.LZ4, numbered(4), linked), undecodable...)
	})
}

func TestBatchThatDoesNotDecompressIsRefused(t *testing.T) {
	const unassignedCodec batch.Codec = 5
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		for _, codec := range []batch.Codec{batch.Gzip, batch.Snappy, batch.LZ4, batch.Zstd, unassignedCodec} {
			c.run(fmt.Sprint(codec), func(c *client) {
				c.wantRefused(topic, compressedBy(codec, numbered(3), slices.Clone), undecodable...)
			})
		}
	})
}

func TestZstdNeedsProduceVersionSeven(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, sent := c.createTopic(1), compressed(batch.Zstd, numbered(3))
		c.wantCode("Produce v6", c.tryProduce(at(6, produceRequest(topic, 0, sent))).ErrorCode, kerr.UnsupportedCompressionType)
		c.wantOK("Produce v7", c.tryProduce(at(7, produceRequest(topic, 0, sent))).ErrorCode)
		c.wantLog(topic, 0, sent)
	})
}
