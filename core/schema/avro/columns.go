package avro

import (
	"math/big"
	"slices"
	"strconv"

	"github.com/penstock-io/penstock/core/schema/internal/codec"
	"github.com/penstock-io/penstock/core/schema/model"
)

const (
	maxPrecision = 38 // Iceberg's
	uuidBytes    = 16
)

// column is a node at one place in the finite tree of types.
type column struct {
	node *node
	typ  *model.Type
	// raw says that the value is kept in its Avro encoding: it is recursive, has no fields or is past a limit.
	raw bool
	// parts are a record's fields, a union's branches, or the element of an array or a map.
	parts []*column
	// slot is the place of a branch in its union's struct, if the union is one.
	slot     int
	isStruct bool
	unit     timeUnit
	limit    uint128 // ten to the power of a decimal's precision
}

type timeUnit uint8

const (
	micros timeUnit = iota // or not a time at all
	millis
	nanos
)

var timeTypes = map[string]struct {
	carrier kind
	kind    model.Kind
	unit    timeUnit
}{
	"date":                   {kindInt, model.Date, micros},
	"time-millis":            {kindInt, model.Time, millis},
	"time-micros":            {kindLong, model.Time, micros},
	"timestamp-millis":       {kindLong, model.Timestamptz, millis},
	"timestamp-micros":       {kindLong, model.Timestamptz, micros},
	"timestamp-nanos":        {kindLong, model.Timestamptz, nanos},
	"local-timestamp-millis": {kindLong, model.Timestamp, millis},
	"local-timestamp-micros": {kindLong, model.Timestamp, micros},
	"local-timestamp-nanos":  {kindLong, model.Timestamp, nanos},
}

// Iceberg has no type for a value that is always null, so that is a String.
var plainKinds = [...]model.Kind{
	kindNull: model.String, kindBoolean: model.Boolean, kindInt: model.Int, kindLong: model.Long, kindFloat: model.Float,
	kindDouble: model.Double, kindBytes: model.Binary, kindString: model.String, kindFixed: model.Binary,
	kindEnum: model.String, kindArray: model.List, kindMap: model.Map, kindRecord: model.Struct, kindUnion: model.String,
}

type planner struct {
	enclosing []*node
	planned   int
}

func planColumns(root *node) *column { return new(planner).plan(root) }

func (p *planner) plan(n *node) *column {
	p.planned++
	c := &column{node: n, typ: &model.Type{Kind: plainKinds[n.kind]}}
	if n.kind < kindArray {
		c.applyLogicalType()
		return c
	}
	// A union is never cut, so that its null stays a null.
	pastLimit := p.planned > codec.MaxColumns || len(p.enclosing) >= model.MaxDepth-1
	if n.kind != kindUnion && pastLimit || n.kind == kindRecord && (len(n.fields) == 0 || slices.Contains(p.enclosing, n)) {
		c.raw, c.typ.Kind = true, model.Binary
		return c
	}
	p.enclosing = append(p.enclosing, n)
	switch n.kind {
	case kindRecord:
		for i, f := range n.fields {
			c.parts = append(c.parts, p.plan(f.node))
			c.typ.Fields = append(c.typ.Fields, model.Field{Name: f.name, Type: c.parts[i].typ})
		}
	case kindUnion:
		p.planUnion(c)
	default:
		c.parts = []*column{p.plan(n.element)}
		c.typ.Element = c.parts[0].typ
		if n.kind == kindMap {
			c.typ.Key = &model.Type{Kind: model.String}
		}
	}
	p.enclosing = p.enclosing[:len(p.enclosing)-1]
	return c
}

// planUnion makes a union the type of its one branch that is not null, or else a struct with a field for each.
func (p *planner) planUnion(c *column) {
	var fields []model.Field
	taken := map[string]bool{}
	for i, branch := range c.node.branches {
		part := p.plan(branch)
		c.parts = append(c.parts, part)
		if branch.kind == kindNull {
			continue
		}
		name := branch.name
		for taken[name] {
			name += "_" + strconv.Itoa(i)
		}
		taken[name] = true
		part.slot = len(fields)
		fields = append(fields, model.Field{Name: name, Type: part.typ})
	}
	if c.isStruct = len(fields) > 1; c.isStruct {
		c.typ = &model.Type{Kind: model.Struct, Fields: fields}
	} else if len(fields) == 1 {
		c.typ = fields[0].Type
	}
}

// applyLogicalType ignores one that is unknown or on the wrong type, as the specification says to.
func (c *column) applyLogicalType() {
	n := c.node
	switch logical, isTime := timeTypes[n.logical]; {
	case isTime && logical.carrier == n.kind:
		c.typ.Kind, c.unit = logical.kind, logical.unit
	case n.logical == "uuid" && (n.kind == kindString || n.kind == kindFixed && n.size == uuidBytes):
		c.typ.Kind = model.UUID
	case n.logical == "decimal" && c.typ.Kind == model.Binary && 0 < n.precision && n.precision <= maxPrecision:
		c.typ = &model.Type{Kind: model.Decimal, Precision: n.precision, Scale: n.scale}
		limit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n.precision)), nil)
		c.limit, _ = magnitude(limit.FillBytes(make([]byte, 16)))
	}
}
