package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/schema/model"
)

// randomSide returns the versions of a schema, and values of them with how each must read.
func randomSide(random *rand.Rand, rows int) (versions []*model.Type, s script, want []string) {
	whole := randomType(random, model.Struct, 3)
	for range 1 + random.IntN(3) {
		versions = append(versions, randomVersion(random, whole))
	}
	for range rows {
		version := versions[random.IntN(len(versions))]
		d := decoded{t: version, v: randomValue(random, version, false)}
		shown := show(d.t, d.v)
		if random.IntN(20) == 0 {
			d.err, shown = errors.New("bad"), `{__err__:"bad"}`
		}
		s, want = append(s, d), append(want, shown)
	}
	return versions, s, want
}

func TestTypedColumnsReadBackAsTheValues(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 6))
			rows, padding := 1+random.IntN(40), 0
			if seed%50 == 0 { // many pages, in several blocks
				rows, padding = 3000, 4<<10
			}
			keyTypes, keys, wantKeys := randomSide(random, rows)
			valTypes, vals, wantVals := randomSide(random, rows)
			records := make([]batch.Record, rows)
			for i := range records {
				records[i] = batch.Record{Key: scripted(i), Value: append(scripted(i), make([]byte, padding)...)}
				if random.IntN(10) == 0 {
					records[i].Value, wantVals[i] = nil, "{}"
				}
			}
			b := batchAt(0, batch.None, records...)
			file := write(t, Options{EndOffset: int64(rows), Typed: Types{keyTypes, valTypes}.Evolve(), KeyDecoder: keys, ValDecoder: vals}, b)
			sameLines(t, readSide(t, file, "key"), wantKeys...)
			sameLines(t, readSide(t, file, "val"), wantVals...)
			sameRecords(t, readBack(t, file), []batch.Batch{b})
		})
	}
}

func TestARecordThatDoesNotFitSaysWhy(t *testing.T) {
	row := structOf("ok,n,at,id,price,tags", kind(model.Long), kind(model.Int), kind(model.Time), kind(model.UUID), decimal(2, 0),
		mapOf(kind(model.String), kind(model.Long)))
	with := func(field int, v model.Value) decoded {
		d := decoded{t: row, v: items(number(1), model.Value{}, model.Value{}, model.Value{}, model.Value{}, model.Value{})}
		d.v.Items[field] = v
		return d
	}
	file := writeValues(t, script{
		with(1, number(math.MaxInt32+1)),
		with(2, number(microsPerDay)),
		with(3, text("short")),
		with(4, text("\x64")),
		with(4, text("\x9c")),
		with(4, text("\x01"+strings.Repeat("\x00", 16))),
		with(5, items(model.Value{}, number(1))),
		{err: errors.New("\xff" + strings.Repeat("é", 2*maxErrorBytes))},
		{t: row, v: items()},
		{},
		with(4, text("\x9d")),
	}, row)
	const digits = `{__err__:"field \"price\": the decimal has more digits than its precision"}`
	sameLines(t, readSide(t, file, "val"),
		`{__err__:"field \"n\": the value is out of its type's range"}`,
		`{__err__:"field \"at\": the value is out of its type's range"}`,
		`{__err__:"field \"id\": a UUID has 16 bytes"}`,
		digits, digits, digits,
		`{__err__:"field \"tags.key\": a map's key is null"}`,
		`{__err__:"?`+strings.Repeat("é", maxErrorBytes-1)+`"}`,
		`{__err__:"the decoder failed: runtime error: index out of range [0] with length 0"}`,
		`{}`,
		`{ok:1 price:-99}`)
}

func TestAHugeExpansionIsOnlyThatRecordsError(t *testing.T) {
	rows := listOf(wideStruct(500))
	file := writeValues(t, script{{t: rows, v: items(make([]model.Value, 1<<16)...)}, {t: rows, v: items(model.Value{})}}, rows)
	sameLines(t, readSide(t, file, "val"), `{__err__:"field \"value\": the record is too large as columns"}`, "{value:[null]}")
}

func TestLargeFieldsEndABlockThatConsumersReadWithoutThem(t *testing.T) {
	blob := kind(model.Binary)
	large := decoded{t: blob, v: model.Value{Present: true, Bytes: randomBytes(rand.New(rand.NewPCG(1, 2)), typedBlockBytes/2)}}
	_, f := open(t, writeValues(t, script{large, large, large}, blob))
	if blocks := f.Blocks(); len(blocks) != 2 || blocks[0].EndOffset != 2 || blocks[0].Size > 1<<10 {
		t.Fatalf("got %+v", blocks)
	}
}

func TestASchemaWithoutFieldsStillReportsErrors(t *testing.T) {
	sameLines(t, readSide(t, writeValues(t, script{{}, {err: errors.New("bad")}}, nil), "val"), "{}", `{__err__:"bad"}`)
}

func TestTypedColumnsAreAnnotatedAndMeasured(t *testing.T) {
	row := structOf("day,at,price,ratio,odd,tags", kind(model.Date), kind(model.Timestamp), decimal(20, 2), kind(model.Double),
		kind(model.Float), mapOf(kind(model.String), listOf(kind(model.Int))))
	float := func(f float64) model.Value { return model.Value{Present: true, Float: f} }
	file := writeValues(t, script{
		{t: row, v: items(number(-3), number(8), text("\x01"), float(0), float(1), items(text("k"), items(number(4))))},
		{t: row, v: items(number(9), model.Value{}, text("\x02"), float(2.5), float(math.NaN()), items())},
	}, row)
	opened, err := library.OpenFile(bytes.NewReader(file), int64(len(file)))
	check(t, err)
	var got []string
	for _, e := range opened.Metadata().Schema[6:17] {
		got = append(got, fmt.Sprint(e.Name, " ", e.RepetitionType.V, " ", e.LogicalType.Value, " ", e.TypeLength.V, " #", e.FieldID))
	}
	sameLines(t, got,
		"day OPTIONAL DATE 0 #8", "at OPTIONAL TIMESTAMP(isAdjustedToUTC=false,unit=MICROS) 0 #9", "price OPTIONAL DECIMAL(20,2) 9 #10",
		"ratio OPTIONAL <nil> 0 #11", "odd OPTIONAL <nil> 0 #12", "tags OPTIONAL MAP 0 #13", "key_value REPEATED <nil> 0 #0",
		"key REQUIRED STRING 0 #14", "value OPTIONAL LIST 0 #15", "list REPEATED <nil> 0 #0", "element OPTIONAL <nil> 0 #16")

	group := opened.Metadata().RowGroups[0]
	ratio, odd := group.Columns[6].MetaData.Statistics, group.Columns[7].MetaData.Statistics
	if !bytes.Equal(ratio.MinValue, appendDouble(nil, math.Copysign(0, -1))) || !bytes.Equal(ratio.MaxValue, appendDouble(nil, 2.5)) || odd.MinValue != nil {
		t.Errorf("bounds: %+v and %+v", ratio, odd)
	}
	if sorted := group.Columns[group.SortingColumns[0].ColumnIdx].MetaData.PathInSchema; !slices.Equal(sorted, []string{"kafka", "offset"}) {
		t.Errorf("sorted by %v", sorted)
	}

	d, _ := open(t, file)
	got = nil
	for _, c := range d.Columns[3:10] {
		got = append(got, fmt.Sprintln(c.Path, c.FieldID, c.Type, c.Values, c.Nulls, c.Bounded, c.Min, c.Max, c.Repeated))
	}
	sameLines(t, got,
		"val.day 8 date 2 0 true -3 9 false\n", "val.at 9 timestamp 2 1 true 8 8 false\n", "val.price 10 decimal 2 0 false 0 0 false\n",
		"val.ratio 11 double 2 0 false 0 0 false\n", "val.odd 12 float 2 0 false 0 0 false\n", "val.tags.key 14 string 2 1 false 0 0 true\n",
		"val.tags.value.element 16 int 2 1 true 4 4 true\n")
}

// orders returns a writer's options, and a batch of events of a usual shape that are decoded already.
func orders(rows int) (Options, batch.Batch) {
	random, long, word := rand.New(rand.NewPCG(1, 2)), kind(model.Long), kind(model.String)
	order := structOf("id,at,state,price,customer,items,labels", long, kind(model.Timestamptz), word, decimal(9, 2),
		structOf("id,name,city", long, word, word), listOf(structOf("sku,count,price", word, kind(model.Int), kind(model.Double))), mapOf(word, word))
	s, records := make(script, rows), make([]batch.Record, rows)
	for i := range rows {
		s[i], records[i].Value = decoded{t: order, v: randomValue(random, order, false)}, append(scripted(i), jsonLike(random, 150)...)
	}
	return Options{EndOffset: 1 << 40, Typed: Types{Val: []*model.Type{order}}.Evolve(), ValDecoder: s}, batchAt(0, batch.None, records...)
}

func TestShreddingAllocatesNothingForARecord(t *testing.T) {
	const rows = 1000
	o, b := orders(rows)
	w := NewWriter(io.Discard, o)
	perBatch := testing.AllocsPerRun(100, func() {
		check(t, w.Add(b, ingestedMs))
		b.SetBaseOffset(b.NextOffset())
	})
	if perBatch > rows/5 { // the pages' headers take some
		t.Errorf("%v allocations for %d records", perBatch, rows)
	}
	check(t, w.Close())
}

func BenchmarkWriteTyped(b *testing.B) {
	const rows, batches = 500, 400
	o, each := orders(rows)
	perCPUSecond(b, rows*batches, func() {
		w := NewWriter(io.Discard, o)
		for n := range int64(batches) {
			each.SetBaseOffset(n * rows)
			check(b, w.Add(each, ingestedMs))
		}
		check(b, w.Close())
	})
}
