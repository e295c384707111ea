package protobuf

import (
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/penstock-io/penstock/core/schema/model"
)

// cut reads the field at the start of b, which is not empty, and returns its length in n. A number is in bits, and the
// content of anything else in payload. If the field is malformed, n is negative, and tag is zero unless it was read.
func cut(b []byte) (tag, bits uint64, payload []byte, n int) {
	// Most fields have a tag of one byte, and then a number or a length of one.
	if len(b) >= 2 && b[0]|b[1] < 0x80 && b[0] >= 1<<3 {
		switch end := 2 + int(b[1]); protowire.Type(b[0] & 7) {
		case protowire.VarintType:
			return uint64(b[0]), uint64(b[1]), nil, 2
		case protowire.BytesType:
			if end <= len(b) {
				return uint64(b[0]), 0, b[2:end], end
			}
		}
	}
	tag, tagBytes := protowire.ConsumeVarint(b)
	if tagBytes < 0 || tag>>3 == 0 || tag>>3 > uint64(protowire.MaxValidNumber) {
		return 0, 0, nil, -1
	}
	switch wireType := protowire.Type(tag & 7); wireType {
	case protowire.BytesType:
		payload, n = protowire.ConsumeBytes(b[tagBytes:])
	case protowire.StartGroupType:
		payload, n = protowire.ConsumeGroup(protowire.Number(tag>>3), b[tagBytes:])
	case protowire.VarintType, protowire.Fixed32Type, protowire.Fixed64Type:
		bits, n = cutNumber(wireType, b[tagBytes:])
	default:
		return 0, 0, nil, -1
	}
	if n < 0 {
		return tag, 0, nil, n
	}
	return tag, bits, payload, tagBytes + n
}

func cutNumber(wireType protowire.Type, b []byte) (bits uint64, n int) {
	switch wireType {
	case protowire.Fixed32Type:
		narrow, n := protowire.ConsumeFixed32(b)
		return uint64(narrow), n
	case protowire.Fixed64Type:
		return protowire.ConsumeFixed64(b)
	}
	return protowire.ConsumeVarint(b)
}

// wholeRun says whether b is a whole number of packed values.
func wholeRun(wireType protowire.Type, b []byte) bool {
	switch wireType {
	case protowire.Fixed32Type:
		return len(b)%4 == 0
	case protowire.Fixed64Type:
		return len(b)%8 == 0
	}
	continued := 0
	for _, c := range b {
		if continued == 9 && c > 1 { // the tenth byte holds the last of 64 bits
			return false
		}
		continued = (continued + 1) * int(c>>7)
	}
	return continued == 0
}

// malformed explains what cut refused.
func malformed(m *message, tag uint64, code int) *model.ViolationError {
	if tag == 0 {
		return &model.ViolationError{Cause: "bytes that are no field's tag, where " + string(m.descriptor.FullName()) + " should go on or end"}
	}
	cause := "is malformed"
	if errors.Is(protowire.ParseError(code), io.ErrUnexpectedEOF) {
		cause = "is cut short"
	}
	if f := m.find(tag); f != nil {
		return &model.ViolationError{Field: f.name(), Cause: cause}
	}
	return &model.ViolationError{Cause: fmt.Sprintf("the unknown field %d of %s %s", tag>>3, m.descriptor.FullName(), cause)}
}

// within puts a field's name before the path of a violation that was found inside it.
func within(f *field, v *model.ViolationError) *model.ViolationError {
	if v.Field == "" {
		v.Field = f.name()
	} else {
		v.Field = f.name() + "." + v.Field
	}
	return v
}
