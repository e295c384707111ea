package kafka

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/penstock-io/penstock/netpoll"
)

// Produce and Fetch are coded by hand, with the decoder and encoder here, because
// kmsg allocates for every element and would copy the records. Tests hold both
// equal to kmsg at every version.

// decoder reads fields in place. After a fault every field reads as zero, and err
// reports it.
type decoder struct {
	kbin.Reader
	flexible bool
	elements int
}

func newDecoder(src []byte, flexible bool) decoder {
	return decoder{Reader: kbin.Reader{Src: src}, flexible: flexible}
}

func (d *decoder) fail() { d.Span(-1) }

// count reads the length of an array.
func (d *decoder) count() int {
	var n int32
	if d.flexible {
		n = d.CompactArrayLen()
	} else {
		n = d.ArrayLen()
	}
	if d.elements += int(n); n < 0 || d.elements > 2*maxPartitionsPerRequest {
		d.fail()
		return 0
	}
	return int(n)
}

// nullableString returns a string that shares the input's memory.
func (d *decoder) nullableString() (s string, present bool) {
	var size int
	if d.flexible {
		size = int(d.Uvarint()) - 1
	} else {
		size = int(d.Int16())
	}
	if size < 0 {
		return "", false
	}
	return kbin.UnsafeString(d.Span(size)), true
}

func (d *decoder) string() string {
	s, present := d.nullableString()
	if !present {
		d.fail()
	}
	return s
}

func (d *decoder) nullableBytes() []byte {
	if d.flexible {
		return d.CompactNullableBytes()
	}
	return d.NullableBytes()
}

func (d *decoder) skipTags() {
	if !d.flexible {
		return
	}
	for tags := d.Uvarint(); tags > 0 && d.Ok(); tags-- {
		d.Uvarint()
		d.Span(int(d.Uvarint()))
	}
}

func (d *decoder) err(h header) error {
	switch {
	case d.elements > 2*maxPartitionsPerRequest:
		return fmt.Errorf("%s request names more than %d partitions", h.api.key.Name(), maxPartitionsPerRequest)
	case !d.Ok():
		return fmt.Errorf("malformed %s request, version %d", h.api.key.Name(), h.version)
	}
	return nil
}

// encoder appends fields to a connection's output.
type encoder struct {
	out      *netpoll.Output
	flexible bool
}

func (e encoder) int16(v int16)   { e.out.Bytes = kbin.AppendInt16(e.out.Bytes, v) }
func (e encoder) int32(v int32)   { e.out.Bytes = kbin.AppendInt32(e.out.Bytes, v) }
func (e encoder) int64(v int64)   { e.out.Bytes = kbin.AppendInt64(e.out.Bytes, v) }
func (e encoder) uvarint(v int)   { e.out.Bytes = kbin.AppendUvarint(e.out.Bytes, uint32(v)) }
func (e encoder) uuid(v [16]byte) { e.out.Bytes = append(e.out.Bytes, v[:]...) }

// null is the length of an absent array.
const null = -1

// length writes that of an array or of bytes.
func (e encoder) length(n int) {
	if e.flexible {
		e.uvarint(n + 1)
	} else {
		e.int32(int32(n))
	}
}

func (e encoder) nullableString(s *string) {
	if e.flexible {
		e.out.Bytes = kbin.AppendCompactNullableString(e.out.Bytes, s)
	} else {
		e.out.Bytes = kbin.AppendNullableString(e.out.Bytes, s)
	}
}

func (e encoder) noTags() {
	if e.flexible {
		e.out.Bytes = append(e.out.Bytes, 0)
	}
}

// onlyTag begins tagged fields of which there is one. The caller writes its bytes.
func (e encoder) onlyTag(tag, size int) {
	e.uvarint(1)
	e.uvarint(tag)
	e.uvarint(size)
}
