package model

// Kind is a type of column, as Iceberg has them.
type Kind uint8

// The kinds, by the part of a Value that holds them.
const (
	// Int holds these: 0 or 1; a number; days since 1970; microseconds since midnight; microseconds since 1970.
	Boolean Kind = iota + 1
	Int
	Long
	Date
	Time
	Timestamp
	Timestamptz

	// Float holds these.
	Float
	Double

	// Bytes holds these: valid UTF-8; any bytes; 16 bytes; the unscaled number, big-endian in two's complement.
	String
	Binary
	UUID
	Decimal

	// Items holds these: one for each field, in order; the elements; each key and then its value.
	Struct
	List
	Map
)

// Type is a finite tree. A format turns what does not fit one, such as a recursive type, into a String or Binary.
type Type struct {
	Kind             Kind
	Precision, Scale int     // of a Decimal
	Fields           []Field // of a Struct, which has at least one
	Key, Element     *Type   // a Map has both, and a List the Element
}

// Field is a named part of a Struct.
type Field struct {
	Name string
	Type *Type
}

// Value is a decoded datum, whose Type its holder knows. The zero value is null, which anything but a map's key may be.
type Value struct {
	Present bool
	Int     int64
	Float   float64
	Bytes   []byte
	Items   []Value
}

// Arena is the memory of decoded values, reused from one record to the next. It belongs to one goroutine.
type Arena struct {
	values []Value
	bytes  []byte
}

// Reset ends the life of all that the arena has given out.
func (a *Arena) Reset() { a.values, a.bytes = a.values[:0], a.bytes[:0] }

// Values returns count nulls.
func (a *Arena) Values(count int) []Value { return carve(&a.values, count) }

// Bytes returns count zeros.
func (a *Arena) Bytes(count int) []byte { return carve(&a.bytes, count) }

// Append adds a null to items, which came from the arena or is nil.
func (a *Arena) Append(items []Value) []Value {
	if len(items) == cap(items) {
		grown := a.Values(max(2*len(items), 4))
		items = grown[:copy(grown, items)]
	}
	return items[:len(items)+1]
}

// carve starts a larger slab when one is full, and leaves the old one to those who point into it.
func carve[T any](slab *[]T, count int) []T {
	if len(*slab)+count > cap(*slab) {
		*slab = make([]T, 0, max(2*cap(*slab), count, 256))
	}
	start := len(*slab)
	*slab = (*slab)[:start+count]
	part := (*slab)[start : start+count : start+count]
	clear(part)
	return part
}
