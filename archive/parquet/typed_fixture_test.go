package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/schema/model"
)

func kind(k model.Kind) *model.Type { return &model.Type{Kind: k} }

func decimal(precision, scale int) *model.Type {
	return &model.Type{Kind: model.Decimal, Precision: precision, Scale: scale}
}

func listOf(element *model.Type) *model.Type { return &model.Type{Kind: model.List, Element: element} }

func mapOf(key, value *model.Type) *model.Type {
	return &model.Type{Kind: model.Map, Key: key, Element: value}
}

// structOf takes the fields' names, with commas between them.
func structOf(names string, types ...*model.Type) *model.Type {
	t := kind(model.Struct)
	for i, name := range strings.Split(names, ",") {
		t.Fields = append(t.Fields, model.Field{Name: name, Type: types[i]})
	}
	return t
}

func wideStruct(fields int) *model.Type {
	t := kind(model.Struct)
	for i := range fields {
		t.Fields = append(t.Fields, model.Field{Name: fmt.Sprint("f", i), Type: kind(model.Long)})
	}
	return t
}

func number(n int64) model.Value          { return model.Value{Present: true, Int: n} }
func text(s string) model.Value           { return model.Value{Present: true, Bytes: []byte(s)} }
func items(of ...model.Value) model.Value { return model.Value{Present: true, Items: of} }

// decoded is what one body stands for.
type decoded struct {
	t   *model.Type
	v   model.Value
	err error
}

// script decodes a body that starts with a position in it.
type script []decoded

func (s script) Decode(body []byte, _ *model.Arena) (*model.Type, *model.Value, error) {
	d := &s[binary.BigEndian.Uint32(body)]
	return d.t, &d.v, d.err
}

func scripted(position int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(position)) }

// writeValues stores a record for each line of the script.
func writeValues(t *testing.T, s script, versions ...*model.Type) []byte {
	records := make([]batch.Record, len(s))
	for i := range records {
		records[i].Value = scripted(i)
	}
	b := batchAt(0, batch.None, records...)
	file := write(t, Options{EndOffset: b.NextOffset(), Typed: Types{Val: versions}.Evolve(), ValDecoder: s}, b)
	sameRecords(t, readBack(t, file), []batch.Batch{b})
	return file
}

func randomType(random *rand.Rand, k model.Kind, depth int) *model.Type {
	inner := func() *model.Type {
		if depth > 0 && random.IntN(2) == 0 {
			return randomType(random, model.Struct+model.Kind(random.IntN(3)), depth-1)
		}
		return randomType(random, model.Boolean+model.Kind(random.IntN(int(model.Decimal))), 0)
	}
	t := kind(k)
	switch k {
	case model.Decimal:
		t.Precision, t.Scale = 1+random.IntN(maxPrecision), random.IntN(2)
	case model.Struct:
		for i := range 1 + random.IntN(5) {
			t.Fields = append(t.Fields, model.Field{Name: fmt.Sprint("f", i), Type: inner()})
		}
	case model.Map:
		t.Key, t.Element = kind([]model.Kind{model.String, model.Long, model.Boolean}[random.IntN(3)]), inner()
	case model.List:
		t.Element = inner()
	}
	return t
}

// randomVersion has some of t's fields, in any order, and some of them narrower.
func randomVersion(random *rand.Rand, t *model.Type) *model.Type {
	v, narrow := *t, random.IntN(2) == 0
	switch {
	case t.Kind == model.Long && narrow:
		v.Kind = model.Int
	case t.Kind == model.Double && narrow:
		v.Kind = model.Float
	case t.Kind == model.Decimal:
		v.Precision = 1 + random.IntN(t.Precision)
	case t.Kind == model.Struct:
		v.Fields = nil
		for _, i := range random.Perm(len(t.Fields))[random.IntN(len(t.Fields))/2:] {
			v.Fields = append(v.Fields, model.Field{Name: t.Fields[i].Name, Type: randomVersion(random, t.Fields[i].Type)})
		}
	case t.Element != nil:
		v.Element = randomVersion(random, t.Element)
	}
	return &v
}

func randomValue(random *rand.Rand, t *model.Type, nullable bool) model.Value {
	if nullable && random.IntN(6) == 0 {
		return model.Value{}
	}
	v := model.Value{Present: true}
	switch t.Kind {
	case model.Boolean:
		v.Int = random.Int64N(2)
	case model.Int, model.Date:
		v.Int = int64(int32(random.Uint32())) >> random.IntN(32)
	case model.Time:
		v.Int = random.Int64N(microsPerDay)
	case model.Long, model.Timestamp, model.Timestamptz:
		v.Int = int64(random.Uint64()) >> random.IntN(64)
	case model.Float:
		v.Float = float64(math.Float32frombits(random.Uint32()))
	case model.Double:
		v.Float = math.Float64frombits(random.Uint64())
	case model.String:
		v.Bytes = jsonLike(random, random.IntN(20))
	case model.Binary:
		v.Bytes = randomBytes(random, random.IntN(200))
	case model.UUID:
		v.Bytes = randomBytes(random, uuidSize)
	case model.Decimal:
		limit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Precision)), nil)
		n := new(big.Int).Rem(signed(randomBytes(random, 1+random.IntN(20))), limit)
		size := n.BitLen()/8 + 1 + random.IntN(3)
		v.Bytes = n.Mod(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size))).FillBytes(make([]byte, size))
	case model.Struct:
		for _, f := range t.Fields {
			v.Items = append(v.Items, randomValue(random, f.Type, true))
		}
	default:
		for range random.IntN(4) {
			if t.Key != nil {
				v.Items = append(v.Items, randomValue(random, t.Key, false))
			}
			v.Items = append(v.Items, randomValue(random, t.Element, true))
		}
	}
	return v
}

func signed(bigEndian []byte) *big.Int {
	n := new(big.Int).SetBytes(bigEndian)
	if bigEndian[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bigEndian))))
	}
	return n
}

const null = "null"

// showStruct sorts the fields and leaves out the nulls, so that it does not matter which others a version has.
func showStruct(fields []string) string {
	fields = slices.DeleteFunc(fields, func(f string) bool { return strings.HasSuffix(f, ":"+null) })
	slices.Sort(fields)
	return "{" + strings.Join(fields, " ") + "}"
}

func show(t *model.Type, v model.Value) string {
	var parts []string
	switch {
	case !v.Present:
		return null
	case t.Kind < model.Float:
		return fmt.Sprint(v.Int)
	case t.Kind < model.String:
		return fmt.Sprint(v.Float)
	case t.Kind == model.Decimal:
		return signed(v.Bytes).String()
	case t.Kind < model.Struct:
		return fmt.Sprintf("%q", v.Bytes)
	case t.Kind == model.Struct:
		for i, f := range t.Fields {
			parts = append(parts, f.Name+":"+show(f.Type, v.Items[i]))
		}
		return showStruct(parts)
	}
	types := partsOf(t)
	for i, item := range v.Items {
		parts = append(parts, show(types[i%len(types)].Type, item))
	}
	return fmt.Sprint(parts)
}

// readSide shows each row's key or val, without its raw bytes, as parquet-go reads it.
func readSide(t *testing.T, file []byte, side string) (shown []string) {
	t.Helper()
	opened, err := library.OpenFile(bytes.NewReader(file), int64(len(file)))
	check(t, err)
	for _, group := range opened.RowGroups() {
		reader, rows := group.Rows(), make([]library.Row, 1)
		for range group.NumRows() {
			if count, err := reader.ReadRows(rows); count != 1 || err != nil && !errors.Is(err, io.EOF) {
				t.Fatalf("read %d rows: %v", count, err)
			}
			unread := assembly{}
			for _, value := range rows[0] {
				unread[value.Column()] = append(unread[value.Column()], value)
			}
			shown = append(shown, unread.show(opened.Root().Column(side)))
		}
		check(t, reader.Close())
	}
	return shown
}

// assembly has what is left of one row in each leaf.
type assembly map[int][]library.Value

func (a assembly) next(c *library.Column) []library.Value {
	for !c.Leaf() {
		c = c.Columns()[0]
	}
	return a[c.Index()]
}

// skipNull reports whether c has no value here, and then takes the entry that says so from each of its leaves.
func (a assembly) skipNull(c *library.Column) bool {
	if a.next(c)[0].DefinitionLevel() >= c.MaxDefinitionLevel() {
		return false
	}
	if c.Leaf() {
		a[c.Index()] = a[c.Index()][1:]
	}
	for _, child := range c.Columns() {
		if !a.skipNull(child) {
			panic("the leaves disagree on a null in " + c.Name())
		}
	}
	return true
}

func (a assembly) show(c *library.Column) string {
	var parts []string
	switch {
	case a.skipNull(c):
		return null
	case c.Leaf():
		value := a.next(c)[0]
		a[c.Index()] = a[c.Index()][1:]
		return showLeaf(c, value)
	case !c.Columns()[0].Repeated():
		for _, child := range c.Columns() {
			if child.Name() != RawName {
				parts = append(parts, child.Name()+":"+a.show(child))
			}
		}
		return showStruct(parts)
	}
	group := c.Columns()[0]
	for more := !a.skipNull(group); more; {
		for _, child := range group.Columns() {
			parts = append(parts, a.show(child))
		}
		rest := a.next(group)
		more = len(rest) > 0 && rest[0].RepetitionLevel() == group.MaxRepetitionLevel()
	}
	return fmt.Sprint(parts)
}

func showLeaf(c *library.Column, v library.Value) string {
	switch v.Kind() {
	case library.Boolean:
		return fmt.Sprint(v.Byte())
	case library.Int32:
		return fmt.Sprint(v.Int32())
	case library.Int64:
		return fmt.Sprint(v.Int64())
	case library.Float:
		return fmt.Sprint(float64(v.Float()))
	case library.Double:
		return fmt.Sprint(v.Double())
	}
	if strings.HasPrefix(c.Type().String(), "DECIMAL") {
		return signed(v.ByteArray()).String()
	}
	return fmt.Sprintf("%q", v.ByteArray())
}

func sameLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("line %d is\n%.2000s, want\n%.2000s", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%d lines, want %d", len(got), len(want))
	}
}
