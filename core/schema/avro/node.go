package avro

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	library "github.com/twmb/avro"

	"github.com/penstock-io/penstock/core/schema/internal/codec"
	"github.com/penstock-io/penstock/core/schema/model"
)

// kind is how a value is laid out in a body.
type kind uint8

const (
	kindNull kind = iota
	kindBoolean
	kindInt
	kindLong
	kindFloat
	kindDouble
	kindBytes
	kindString
	kindFixed
	kindEnum
	kindArray
	kindMap
	kindRecord
	kindUnion
	// kindMissing stands, in a validator, for a value that lacks a required field.
	kindMissing
)

var kindsByName = map[string]kind{
	"null": kindNull, "boolean": kindBoolean, "int": kindInt, "long": kindLong, "float": kindFloat, "double": kindDouble,
	"bytes": kindBytes, "string": kindString, "fixed": kindFixed, "enum": kindEnum, "array": kindArray, "map": kindMap,
	"record": kindRecord, "error": kindRecord, "union": kindUnion,
}

// node is a type with its names resolved, so a recursive type is a cycle.
type node struct {
	kind             kind
	name             string // without its namespace, or the name of the kind; of kindMissing, the rest of the path
	logical          string
	precision, scale int
	size             int // of a fixed
	symbols          [][]byte
	element          *node
	branches         []*node
	fields           []field
	// encoded are the fields that take up bytes. Only they are walked, so a body's length bounds the work.
	encoded []field
	empty   bool // every value takes no bytes
}

type field struct {
	name string
	node *node
}

func (n *node) setFields(fields []field) {
	n.fields = fields
	n.encoded = slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return f.node.empty })
	n.empty = len(n.encoded) == 0
}

// namedTypes has the types defined so far, by full name.
type namedTypes map[string]*node

func (named namedTypes) build(source *library.SchemaNode, namespace string, depth int) (*node, error) {
	layout, defined := kindsByName[source.Type]
	if !defined {
		return named.find(source.Type, namespace)
	}
	if depth > model.MaxDepth {
		return nil, errors.New(codec.TooDeep)
	}
	n := &node{
		kind: layout, name: source.Type, logical: source.LogicalType,
		precision: source.Precision, scale: source.Scale, size: source.Size,
		empty: layout == kindNull || layout == kindFixed && source.Size == 0,
	}
	if layout == kindRecord || layout == kindEnum || layout == kindFixed {
		n.name, namespace = source.Name, source.Namespace
		if dot := strings.LastIndexByte(n.name, '.'); dot >= 0 {
			namespace, n.name = n.name[:dot], n.name[dot+1:]
		}
		named[namespace+"."+n.name] = n
	}
	return n, named.buildParts(n, source, namespace, depth)
}

func (named namedTypes) buildParts(n *node, source *library.SchemaNode, namespace string, depth int) (err error) {
	switch n.kind {
	case kindEnum:
		for _, symbol := range source.Symbols {
			n.symbols = append(n.symbols, []byte(symbol))
		}
	case kindArray:
		n.element, err = named.build(source.Items, namespace, depth+1)
	case kindMap:
		n.element, err = named.build(source.Values, namespace, depth+1)
	case kindUnion:
		n.branches = make([]*node, len(source.Branches))
		for i := 0; i < len(n.branches) && err == nil; i++ {
			n.branches[i], err = named.build(&source.Branches[i], namespace, depth)
		}
	case kindRecord:
		fields := make([]field, len(source.Fields))
		for i := range fields {
			fields[i].name = source.Fields[i].Name
			if fields[i].node, err = named.build(&source.Fields[i].Type, namespace, depth+1); err != nil {
				return err
			}
		}
		n.setFields(fields)
	}
	return err
}

func (named namedTypes) find(name, namespace string) (*node, error) {
	candidates := []string{namespace + "." + name, "." + name}
	if strings.Contains(name, ".") {
		candidates = []string{name}
	}
	for _, candidate := range candidates {
		if n := named[candidate]; n != nil {
			return n, nil
		}
	}
	return nil, fmt.Errorf("type %q is used before it is defined", name)
}

// require returns a copy of n in which every value that lacks the field at path is a kindMissing, so that the walk
// itself finds required fields. It also reports whether any value has the field.
func (n *node) require(path []string) (*node, bool) {
	changed := *n
	switch {
	case n.kind == kindUnion:
		changed.branches = make([]*node, len(n.branches))
		possible := false
		for i, branch := range n.branches {
			var has bool
			changed.branches[i], has = branch.require(path)
			possible = possible || has
		}
		return &changed, possible
	case n.kind == kindMissing:
		return n, false
	case len(path) == 0 && n.kind != kindNull:
		return n, true
	case n.kind == kindRecord:
		if i := slices.IndexFunc(n.fields, func(f field) bool { return f.name == path[0] }); i >= 0 {
			fields := slices.Clone(n.fields)
			var has bool
			fields[i].node, has = fields[i].node.require(path[1:])
			changed.setFields(fields)
			return &changed, has
		}
	}
	return &node{kind: kindMissing, name: strings.Join(path, ".")}, false
}
