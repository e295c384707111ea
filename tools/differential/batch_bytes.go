package differential

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/tools/wire"
)

// Where a batch's header has the fields that are edited in place.
const (
	lengthAt         = 8
	lengthEnd        = 12
	magicAt          = 16
	checksumAt       = 17
	checksumEnd      = 21
	firstTimestampAt = 27
	maxTimestampAt   = 35
	producerIDAt     = 43
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// wholeBytes is the size of the batches that wire.Batches finds.
func wholeBytes(records []byte) (size int) {
	for _, b := range wire.Batches(records) {
		size += len(b)
	}
	return size
}

func checksum(b batch.Batch) uint32 { return crc32.Checksum(b[checksumEnd:], castagnoli) }

// setInt64 changes a header field. A right checksum stays right, and a wrong
// one stays wrong.
func setInt64(b batch.Batch, at int, value int64) {
	damage := binary.BigEndian.Uint32(b[checksumAt:]) ^ checksum(b)
	binary.BigEndian.PutUint64(b[at:], uint64(value))
	binary.BigEndian.PutUint32(b[checksumAt:], checksum(b)^damage)
}

func setProducerID(b batch.Batch, id int64) { setInt64(b, producerIDAt, id) }

// seal makes b's length and checksum right.
func seal(b batch.Batch) batch.Batch {
	binary.BigEndian.PutUint32(b[lengthAt:], uint32(len(b)-lengthEnd))
	binary.BigEndian.PutUint32(b[checksumAt:], checksum(b))
	return b
}
