package parquet

import (
	"fmt"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/core/schema/model"
)

func showColumns(columns []Column) string {
	var shown []string
	for _, c := range columns {
		s := c.Name + ":" + string(c.Type)
		if c.Type == Decimal {
			s += fmt.Sprintf("(%d,%d)", c.Precision, c.Scale)
		}
		if len(c.Children) > 0 {
			s += "<" + showColumns(c.Children) + ">"
		}
		shown = append(shown, s)
	}
	return strings.Join(shown, " ")
}

func TestEvolve(t *testing.T) {
	integer, long, word := kind(model.Int), kind(model.Long), kind(model.String)
	for want, versions := range map[string][]*model.Type{
		"a:long b:string c:int":                     {structOf("a,b", integer, word), structOf("c,a", integer, long), structOf("a", integer)},
		"a:double":                                  {structOf("a", kind(model.Float)), structOf("a", kind(model.Double))},
		"a:string a__2:long a__3:date":              {structOf("a", word), structOf("a", integer), structOf("a", long), structOf("a", kind(model.Date))},
		"a:string a__2:int a__3:long":               {structOf("a,a__2", word, integer), structOf("a,a__2", long, integer)},
		"a:string a__3:long a__2:int":               {structOf("a", word), structOf("a,a__2", long, integer)},
		"id:int ID__2:int":                          {structOf("id", integer), structOf("ID,id", integer, integer)},
		"__raw____2:int __ERR____2:int":             {structOf("__raw__,__ERR__", integer, integer)},
		"a_x2Eb:int _:int a b:int":                  {structOf("a.b,,a b", integer, integer, integer)},
		"value:string value__2:binary":              {word, nil, decimal(39, 0)},
		"value:decimal(20,2) value__2:decimal(5,3)": {decimal(20, 2), decimal(9, 2), decimal(5, 3)},
		"value:list<element:struct<a:long b:int>> value__2:list<element:string>": {
			listOf(structOf("a", integer)), listOf(structOf("b,a", integer, long)), listOf(word),
		},
		"value:map<key:string value:long> value__2:map<key:int value:int>": {mapOf(word, integer), mapOf(word, long), mapOf(integer, integer)},
	} {
		columns := evolveAll(versions)
		sameLines(t, []string{showColumns(columns)}, want)
		for _, version := range versions {
			sameLines(t, []string{showColumns(Evolve(columns, version))}, want)
		}
		sameLines(t, []string{showColumns(Types{Val: versions}.Select(Typed{Val: columns}).Val)}, want)
	}
}

func TestEachVersionFillsItsOwnColumn(t *testing.T) {
	old, changed := structOf("id,ID", kind(model.String), kind(model.String)), structOf("ID,id", kind(model.String), kind(model.Int))
	file := writeValues(t, script{{t: old, v: items(text("a"), text("b"))}, {t: changed, v: items(text("c"), number(4))}}, old, changed)
	sameLines(t, readSide(t, file, "val"), `{ID__2:"b" id:"a"}`, `{ID__2:"c" id__3:4}`)
}

func TestSelectLeavesOutWhatNoFieldFills(t *testing.T) {
	versions := []*model.Type{structOf("a,b", kind(model.Int), listOf(structOf("x", kind(model.Int))))}
	have := Evolve([]Column{{Name: "a", Type: Foreign}}, structOf("b,note", listOf(structOf("y", kind(model.Int))), kind(model.String)))
	selected := Types{Val: versions}.Select(Typed{Key: have, Val: Evolve(have, versions[0])})
	sameLines(t, []string{showColumns(selected.Key), showColumns(selected.Val)}, "", "b:list<element:struct<x:int>> a__2:int")
}

func TestTooManyColumnsAreCutShort(t *testing.T) {
	wide, doubling := wideStruct(MaxColumns+5), kind(model.Long)
	for range 30 {
		doubling = structOf("left,right", doubling, mapOf(kind(model.String), doubling))
	}
	for _, version := range []*model.Type{wide, doubling} {
		columns := Evolve(nil, version)
		count := countColumns(columns)
		if count < MaxColumns || count > MaxColumns+2*model.MaxDepth || countColumns(Evolve(columns, version)) != count {
			t.Errorf("%d columns", count)
		}
	}
	v := items(make([]model.Value, len(wide.Fields))...)
	v.Items[MaxColumns-1], v.Items[MaxColumns] = number(1), number(2)
	sameLines(t, readSide(t, writeValues(t, script{{t: wide, v: v}}, wide), "val"), "{f999:1}")
}
