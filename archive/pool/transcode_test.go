package pool

import (
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/archive/flat"
	"github.com/penstock-io/penstock/archive/iceberg"
	"github.com/penstock-io/penstock/archive/objstore/fs"
	"github.com/penstock-io/penstock/archive/parquet"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/schema/model"
	"github.com/penstock-io/penstock/wal"
)

// transcodeJob returns a pool, and the job of archiving some values.
func transcodeJob(t *testing.T, values ...string) (*Pool, Transcode) {
	store, err := fs.Open(t.TempDir())
	check(t, err)
	p := New(Worker{Store: store, Catalogs: iceberg.Open(nil, store, slog.New(slog.DiscardHandler))}.InProcess)
	t.Cleanup(p.Close)
	var records []batch.Record
	for _, value := range values {
		records = append(records, batch.Record{Value: []byte(value)})
	}
	in := Intake{Span: wal.Span{EndOffset: int64(len(values))}}
	check(t, store.Create(t.Context(), "segment", func(w io.Writer) (err error) {
		in.Exported, err = flat.Write(w, 0, func(add func(batch.Batch, int64) error) error {
			return add(batch.Append(nil, batch.Producer{ID: -1}, batch.None, records), arrivals[0].UnixMilli())
		})
		return err
	}))
	in.Exported.Key = "segment"
	return p, Transcode{Key: "file", EndOffset: in.EndOffset, Granularity: config.Daily, Intake: []Intake{in}}
}

func bundleOf(format model.Format, texts ...string) (bundle model.Bundle) {
	for i, text := range texts {
		bundle.Versions = append(bundle.Versions, model.Version{ID: int32(i + 1), Definition: model.Definition{Format: format, Text: text}})
	}
	return bundle
}

// expectFilled runs a job, and compares the path of each of val's decoded columns, once for each value that it has.
func expectFilled(t *testing.T, p *Pool, job Transcode, want string) parquet.Description {
	t.Helper()
	described, err := p.Transcode(t.Context(), job)
	check(t, err)
	got := ""
	for _, c := range described.Columns {
		if name, ok := strings.CutPrefix(c.Path, "val."); ok && name != parquet.RawName {
			got += strings.Repeat(" "+name, int(c.Values-c.Nulls))
		}
	}
	if got = strings.TrimSpace(got); got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
	return described
}

const (
	firstAvro  = `{"type":"record","name":"R","fields":[{"name":"a","type":"int"}]}`
	secondAvro = `{"type":"record","name":"R","fields":[{"name":"a","type":"long"},{"name":"b","type":"string"}]}`
)

func TestEachRecordIsDecodedByItsVersion(t *testing.T) {
	p, job := transcodeJob(t, "\x00\x00\x00\x00\x01\x02", "\x00\x00\x00\x00\x02\x04\x02x", "\x06\x02y", "\xff")
	job.ValSchemas = bundleOf(model.Avro, firstAvro, secondAvro)
	expectFilled(t, p, job, "__err__ a a a b b")
}

func TestAFileOfAnOlderSchemaIsAdoptedAndCommitted(t *testing.T) {
	p, job := transcodeJob(t, "\x00\x00\x00\x00\x01\x02")
	job.Table, job.ValSchemas = &iceberg.Table{Catalog: config.LocalCatalog, Name: "a.b"}, bundleOf(model.Avro, firstAvro)
	expectFilled(t, p, job, "a")
	job.ValSchemas = bundleOf(model.Avro, firstAvro, secondAvro)
	file := iceberg.DataFile{Key: job.Key, Granularity: job.Granularity, Description: expectFilled(t, p, job, "a")}
	check(t, p.Append(t.Context(), Append{Table: *job.Table, Files: []iceberg.DataFile{file}}))
}

func TestAFrameMayNameAnotherMessage(t *testing.T) {
	p, job := transcodeJob(t, "\x00\x00\x00\x00\x01\x00\x08\x01", "\x00\x00\x00\x00\x01\x02\x02\x08\x01")
	job.ValSchemas = bundleOf(model.Protobuf, `syntax = "proto3"; message A { int32 a = 1; B inner = 2; } message B { int32 b = 1; }`)
	expectFilled(t, p, job, "a b")
}

func TestASchemaThatDoesNotCompileStopsNothing(t *testing.T) {
	p, job := transcodeJob(t, "x", "y")
	job.ValSchemas = bundleOf(model.Avro, "{")
	expectFilled(t, p, job, "__err__ __err__")
}
