package protobuf

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/penstock-io/penstock/core/schema/internal/codec"
	"github.com/penstock-io/penstock/core/schema/model"
)

// uint64Bytes holds an unsigned 64-bit number in two's complement.
const uint64Bytes = 9

// decoder only notices that a body is bad. A scan then says why.
type decoder struct {
	arena      *model.Arena
	valuesLeft int
}

func decode(l *layout, body []byte, arena *model.Arena) (*model.Value, error) {
	d := decoder{arena: arena, valuesLeft: codec.MaxValues(body)}
	root := &arena.Values(1)[0]
	decoded := d.message(l, root, body, 1)
	if !decoded || l.hasRequired {
		if _, violation := check(l.message, body); violation != nil {
			return nil, violation
		}
	}
	if !decoded {
		return nil, &model.ViolationError{Cause: codec.TooManyValues}
	}
	if l.hasMap {
		d.settleMaps(l, root.Items)
	}
	return root, nil
}

// message merges b into v.
func (d *decoder) message(l *layout, v *model.Value, b []byte, depth int) bool {
	if v.Items == nil {
		if d.valuesLeft -= len(l.defaults); d.valuesLeft < 0 {
			return false
		}
		v.Items = d.arena.Values(len(l.defaults))
		copy(v.Items, l.defaults)
	}
	v.Present = true
	ok := d.fields(l, v.Items, b, depth)
	if l.convert != nil {
		l.convert(v)
	}
	return ok
}

func (d *decoder) fields(l *layout, slots []model.Value, b []byte, depth int) bool {
	for len(b) > 0 {
		tag, number, payload, n := cut(b)
		if n < 0 {
			return false
		}
		b = b[n:]
		f := l.message.find(tag)
		if f == nil {
			continue
		}
		slot := &slots[f.index]
		if f.oneof != nil {
			for _, rival := range l.rivals[f.index] {
				if rival != f.index {
					slots[rival] = model.Value{}
				}
			}
		}
		var ok bool
		switch {
		case f.repeated:
			ok = d.repeated(f, l.nested[f.index], slot, tag, number, payload, depth)
		case f.message != nil:
			ok = d.nested(f, l.nested[f.index], slot, payload, depth+1)
		default:
			ok = d.scalar(f, slot, number, payload)
		}
		if !ok {
			return false
		}
	}
	return true
}

// grow adds a null to a list or a map.
func (d *decoder) grow(list *model.Value) *model.Value {
	d.valuesLeft--
	list.Items = d.arena.Append(list.Items)
	return &list.Items[len(list.Items)-1]
}

func (d *decoder) repeated(f *field, l *layout, list *model.Value, tag, number uint64, payload []byte, depth int) bool {
	switch {
	case d.valuesLeft < 0:
		return false
	case f.isMap:
		return d.entry(l, list, payload, depth+1)
	case f.message != nil:
		return d.nested(f, l, d.grow(list), payload, depth+1)
	case !f.packedIn(tag):
		return d.scalar(f, d.grow(list), number, payload)
	}
	for len(payload) > 0 {
		number, n := cutNumber(f.wireType, payload)
		if n < 0 || d.valuesLeft < 0 {
			return false
		}
		payload = payload[n:]
		d.scalar(f, d.grow(list), number, nil)
	}
	return true
}

func (d *decoder) entry(l *layout, entries *model.Value, payload []byte, depth int) bool {
	*d.grow(entries) = l.defaults[0]
	*d.grow(entries) = l.defaults[1]
	pair := entries.Items[len(entries.Items)-2:]
	if value := &l.message.fields[1]; value.message != nil && !d.nested(value, l.nested[1], &pair[1], nil, depth+1) {
		return false
	}
	return d.fields(l, pair, payload, depth)
}

// nested merges a message into v. Without a layout it stays in its wire format, where to merge is to append.
func (d *decoder) nested(f *field, l *layout, v *model.Value, payload []byte, depth int) bool {
	if l != nil {
		return d.message(l, v, payload, depth)
	}
	if !v.Present {
		v.Present, v.Bytes = true, payload[:len(payload):len(payload)]
	} else {
		if size := len(v.Bytes) + len(payload); size > cap(v.Bytes) {
			v.Bytes = append(d.arena.Bytes(2 * size)[:0], v.Bytes...)
		}
		v.Bytes = append(v.Bytes, payload...)
	}
	var s scan
	return s.message(f.message, payload, depth) == nil
}

func (d *decoder) scalar(f *field, v *model.Value, number uint64, payload []byte) bool {
	v.Present = true
	switch f.kind {
	case protoreflect.StringKind:
		if !utf8.Valid(payload) {
			if f.checksUTF8 {
				return false
			}
			payload = bytes.ToValidUTF8(payload, []byte(string(utf8.RuneError)))
		}
		v.Bytes = payload
	case protoreflect.BytesKind:
		v.Bytes = payload
	case protoreflect.FloatKind:
		v.Float = float64(math.Float32frombits(uint32(number)))
	case protoreflect.DoubleKind:
		v.Float = math.Float64frombits(number)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		v.Bytes = d.arena.Bytes(uint64Bytes)
		binary.BigEndian.PutUint64(v.Bytes[1:], number)
	case protoreflect.EnumKind:
		if v.Bytes = f.enumNames[protoreflect.EnumNumber(number)]; v.Bytes == nil {
			v.Bytes = strconv.AppendInt(d.arena.Bytes(len("-2147483648"))[:0], int64(int32(number)), 10)
		}
	default:
		v.Int = integer(f.kind, number)
	}
	return true
}

func integer(kind protoreflect.Kind, number uint64) int64 {
	switch kind {
	case protoreflect.BoolKind:
		return int64(min(number, 1))
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		return int64(int32(number))
	case protoreflect.Uint32Kind:
		return int64(uint32(number))
	case protoreflect.Sint32Kind:
		return protowire.DecodeZigZag(number & math.MaxUint32)
	case protoreflect.Sint64Kind:
		return protowire.DecodeZigZag(number)
	}
	return int64(number)
}

// settleMaps leaves each key its last value. It waits for the end of the record, because until then a map may grow.
func (d *decoder) settleMaps(l *layout, slots []model.Value) {
	for i := range slots {
		f, nested, slot := &l.message.fields[i], l.nested[i], &slots[i]
		if f.isMap && len(slot.Items) > 2 {
			slot.Items = d.distinct(nested, slot.Items)
		}
		switch {
		case nested == nil || !nested.hasMap:
		case f.isMap:
			for at := 0; at < len(slot.Items); at += 2 {
				d.settleMaps(nested, slot.Items[at:at+2])
			}
		case f.repeated:
			for at := range slot.Items {
				d.settleMaps(nested, slot.Items[at].Items)
			}
		default:
			d.settleMaps(nested, slot.Items)
		}
	}
}

// distinct gives each key that is a number bytes to be compared by.
func (d *decoder) distinct(entry *layout, pairs []model.Value) []model.Value {
	if kind := entry.valueType.Fields[0].Type.Kind; kind != model.String && kind != model.Decimal {
		for at := 0; at < len(pairs); at += 2 {
			pairs[at].Bytes = binary.LittleEndian.AppendUint64(d.arena.Bytes(8)[:0], uint64(pairs[at].Int))
		}
	}
	return codec.UniqueKeys(pairs, d.arena)
}
