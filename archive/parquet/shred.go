package parquet

import (
	"encoding/binary"
	"math"

	"github.com/penstock-io/penstock/core/schema/model"
)

// typedColumn is a leaf of a side's decoded fields.
type typedColumn struct {
	columnWriter
	repeated bool
	leaf     node
}

func (c *typedColumn) addLevels(repetition, definition uint8) {
	c.definitions = append(c.definitions, definition)
	if c.repeated {
		c.repetitions = append(c.repetitions, repetition)
	}
}

// action is how a step stores a value.
type action uint8

const (
	storeNothing action = iota // the record's type has no such field
	storeLong
	storeRanged // an integer of which not every int64 is valid
	storeFloat
	storeDouble
	storeBytes
	storeUUID
	storeShortDecimal
	storeLongDecimal
	storeStruct
	storeItems // of a list or a map
)

// step takes values of one type into one column. A tree of them is the plan for a type.
type step struct {
	action     action
	definition uint8 // the level of a value that is there
	repetition uint8 // that of every item but the first
	required   bool
	part       int           // its value's position among those of the struct, or of each item
	columns    []typedColumn // all the leaves below it
	children   []step

	least, greatest int64  // for storeRanged
	limit           int128 // of a decimal's magnitude
	size            int    // for storeLongDecimal
	path            string
}

const microsPerDay = 24 * 60 * 60 * 1_000_000

// newStep plans the column n, whose leaves are the first of columns, for t: a type that suits it, or nil.
func newStep(n node, t *model.Type, columns []typedColumn) step {
	s := step{definition: n.maxDefinition, repetition: n.maxRepetition + 1, required: !n.Optional, path: n.path}
	s.columns = columns[:countLeaves(&n.Column)]
	if t == nil {
		return s
	}
	s.choose(&n.Column)
	parts := partsOf(t)
	for i, part := range bind(&n.Column, t) {
		var partType *model.Type
		if part != unbound {
			partType = parts[part].Type
		}
		child := newStep(n.child(n.Children[i]), partType, columns)
		child.part, columns = part, columns[len(child.columns):]
		s.children = append(s.children, child)
	}
	return s
}

func countLeaves(c *Column) (count int) {
	if c.Type != Struct && len(c.Children) == 0 {
		return 1
	}
	for i := range c.Children {
		count += countLeaves(&c.Children[i])
	}
	return count
}

func (s *step) choose(c *Column) {
	switch c.Type {
	case Boolean:
		s.action, s.greatest = storeRanged, 1
	case Int, Date:
		s.action, s.least, s.greatest = storeRanged, math.MinInt32, math.MaxInt32
	case Time:
		s.action, s.greatest = storeRanged, microsPerDay-1
	case Long, Timestamp, Timestamptz:
		s.action = storeLong
	case Float:
		s.action = storeFloat
	case Double:
		s.action = storeDouble
	case String, Binary:
		s.action = storeBytes
	case UUID:
		s.action = storeUUID
	case Decimal:
		s.action, s.limit, s.size = storeLongDecimal, powerOfTen(c.Precision), c.fixedSize()
		if c.isNumber() {
			s.action = storeShortDecimal
		}
	case Struct:
		s.action = storeStruct
	case List, Map:
		s.action = storeItems
	}
}

// What an entry takes in an open page at most, beside its bytes.
const (
	levelsCost = 2
	valueCost  = levelsCost + 8
)

// fitting decides whether a value can be stored, before any of it is, so that no row has to be taken back.
type fitting struct {
	room   int // in bytes of open pages
	misfit *step
	cause  string
}

func (f *fitting) refuse(s *step, cause string) bool {
	f.misfit, f.cause = s, cause
	return false
}

func (f *fitting) fits(s *step, v *model.Value) bool {
	if !v.Present {
		f.room -= levelsCost * len(s.columns)
		return !s.required || f.refuse(s, "a map's key is null")
	}
	f.room -= valueCost
	switch s.action {
	case storeRanged:
		return s.least <= v.Int && v.Int <= s.greatest || f.refuse(s, "the value is out of its type's range")
	case storeBytes:
		f.room -= len(v.Bytes)
	case storeUUID:
		f.room -= uuidSize
		return len(v.Bytes) == uuidSize || f.refuse(s, "a UUID has 16 bytes")
	case storeShortDecimal, storeLongDecimal:
		f.room -= s.size
		n, ok := parseInt128(v.Bytes)
		return ok && n.within(s.limit) || f.refuse(s, "the decimal has more digits than its precision")
	case storeStruct:
		return f.allFit(s, v.Items)
	case storeItems:
		f.room -= levelsCost * len(s.columns)
		for items := v.Items; len(items) > 0; items = items[len(s.children):] {
			if !f.allFit(s, items) {
				return false
			}
		}
	}
	return true
}

func (f *fitting) allFit(s *step, parts []model.Value) bool {
	for i := range s.children {
		if child := &s.children[i]; child.action == storeNothing {
			f.room -= levelsCost * len(child.columns)
		} else if !f.fits(child, &parts[child.part]) {
			return false
		}
	}
	return f.room >= 0 || f.refuse(s, "the record is too large as columns")
}

// store adds a value that fits.
func (s *step) store(v *model.Value, repetition uint8) {
	switch {
	case !v.Present:
		s.storeNulls(repetition, s.definition-1)
	case s.action == storeStruct:
		s.storeParts(v.Items, repetition)
	case s.action != storeItems:
		s.storeLeaf(v, repetition)
	case len(v.Items) == 0:
		s.storeNulls(repetition, s.definition)
	default:
		for items := v.Items; len(items) > 0; items = items[len(s.children):] {
			s.storeParts(items, repetition)
			repetition = s.repetition
		}
	}
}

func (s *step) storeParts(parts []model.Value, repetition uint8) {
	for i := range s.children {
		if child := &s.children[i]; child.action == storeNothing {
			child.storeNulls(repetition, child.definition-1)
		} else {
			child.store(&parts[child.part], repetition)
		}
	}
}

func (s *step) storeNulls(repetition, definition uint8) {
	for i := range s.columns {
		s.columns[i].addLevels(repetition, definition)
	}
}

func (s *step) storeLeaf(v *model.Value, repetition uint8) {
	c := &s.columns[0]
	c.addLevels(repetition, s.definition)
	switch s.action {
	case storeLong, storeRanged:
		c.addNumber(v.Int)
	case storeFloat:
		c.plain = appendFloat(c.plain, v.Float)
	case storeDouble:
		c.plain = appendDouble(c.plain, v.Float)
	case storeBytes:
		c.plain = binary.LittleEndian.AppendUint32(c.plain, uint32(len(v.Bytes)))
		c.plain = append(c.plain, v.Bytes...)
	case storeUUID:
		c.plain = append(c.plain, v.Bytes...)
	case storeShortDecimal:
		n, _ := parseInt128(v.Bytes)
		c.addNumber(int64(n.low))
	case storeLongDecimal:
		n, _ := parseInt128(v.Bytes)
		c.plain = n.appendTo(c.plain, s.size)
	}
}
