package batch

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Reader decodes the records of stored batches. The zero value is ready; reusing one avoids allocation.
type Reader struct {
	decompressor decompressor
	record       Record
}

// Each calls visit with b's records in order until it returns false. The record and the bytes that it points
// to are valid only during the call. Each does not verify the checksum, but any bytes are safe to pass.
func (r *Reader) Each(b Batch, visit func(*Record) bool) error {
	if !b.isWhole() {
		return refuse(kerr.CorruptMessage, fmt.Sprintf("%d bytes do not hold a whole batch", len(b)))
	}
	defer r.release()
	data, err := r.decompressor.records(b, 0)
	if err != nil {
		return err
	}
	var raw rawRecord
	at := 0
	for i := range b.Count() {
		if at, err = raw.parse(data, at); err != nil {
			return invalidRecord(i, err)
		}
		r.record.Offset = b.BaseOffset() + int64(raw.offsetDelta)
		r.record.TimestampMs = raw.timestampMs(b)
		r.record.setFields(data, raw.keyAt)
		if !visit(&r.record) {
			return nil
		}
	}
	return checkNoneLeft(b, len(data)-at)
}

// release lets go of the batch, which may be large.
func (r *Reader) release() {
	clear(r.record.Headers[:cap(r.record.Headers)])
	r.record.Key, r.record.Value = nil, nil
	r.decompressor.trim()
}

// setFields takes the key, value and headers from a record whose framing has been checked.
func (r *Record) setFields(data []byte, at int) {
	r.Key, at = field(data, at)
	r.Value, at = field(data, at)
	count, at := varint32(data, at)
	r.Headers = r.Headers[:0]
	for range count {
		var h Header
		h.Key, at = field(data, at)
		h.Value, at = field(data, at)
		r.Headers = append(r.Headers, h)
	}
}

func field(data []byte, at int) ([]byte, int) {
	size, at := varint32(data, at)
	if size < 0 {
		return nil, at
	}
	end := at + int(size)
	return data[at:end:end], end
}

func checkNoneLeft(b Batch, leftBytes int) error {
	if leftBytes == 0 {
		return nil
	}
	return refuse(kerr.InvalidRecord, fmt.Sprintf("%d bytes follow the batch's %d records", leftBytes, b.Count()))
}
