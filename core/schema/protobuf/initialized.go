package protobuf

import (
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/penstock-io/penstock/core/schema/model"
)

// uninitialized finds a field that the schema itself requires, and that the merger of parts lacks. The parts are well
// formed. This is the slow path, for a body in which a scan met a partial message.
func uninitialized(m *message, parts [][]byte) *model.ViolationError {
	held := holdings(m, parts)
	for i := range m.fields {
		f := &m.fields[i]
		payloads, present := held[f]
		var violation *model.ViolationError
		switch {
		case !present && f.descriptor.Cardinality() == protoreflect.Required:
			violation = &model.ViolationError{Cause: causeMissing}
		case f.message == nil || !present && !m.descriptor.IsMapEntry():
		case f.isMap:
			violation = firstUninitialized(f.message, lastByKey(f.message, payloads))
		case f.repeated:
			violation = firstUninitialized(f.message, payloads)
		default:
			violation = uninitialized(f.message, payloads)
		}
		if violation != nil {
			return within(f, violation)
		}
	}
	return nil
}

func firstUninitialized(m *message, elements [][]byte) *model.ViolationError {
	for i := range elements {
		if violation := uninitialized(m, elements[i:i+1]); violation != nil {
			return violation
		}
	}
	return nil
}

// holdings returns the fields that are set once parts are merged, and the payloads of those that are messages.
func holdings(m *message, parts [][]byte) map[*field][][]byte {
	held := map[*field][][]byte{}
	chosen := map[protoreflect.OneofDescriptor]*field{}
	for _, b := range parts {
		for len(b) > 0 {
			tag, _, payload, n := cut(b)
			b = b[n:]
			f := m.find(tag)
			if f == nil {
				continue
			}
			if f.oneof != nil && chosen[f.oneof] != f {
				delete(held, chosen[f.oneof])
				chosen[f.oneof] = f
			}
			if f.message == nil {
				held[f] = nil
			} else {
				held[f] = append(held[f], payload)
			}
		}
	}
	return held
}

// lastByKey drops the entries of a map that later ones replace.
func lastByKey(entry *message, entries [][]byte) [][]byte {
	type key struct {
		number int64
		text   string
	}
	var kept [][]byte
	positions := map[key]int{}
	for _, whole := range entries {
		var k key
		for b := whole; len(b) > 0; {
			tag, bits, payload, n := cut(b)
			b = b[n:]
			if f := entry.find(tag); f == &entry.fields[0] {
				k = key{integer(f.kind, bits), string(payload)}
			}
		}
		if at, ok := positions[k]; ok {
			kept[at] = whole
		} else {
			positions[k], kept = len(kept), append(kept, whole)
		}
	}
	return kept
}
