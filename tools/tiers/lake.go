package tiers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/parquet-go/parquet-go"
	"github.com/twmb/franz-go/pkg/kgo"
)

type raw struct {
	Bytes *string `parquet:"__raw__,optional"`
}

type row struct {
	Key     raw `parquet:"key"`
	Value   raw `parquet:"val"`
	Headers []struct {
		Key   string  `parquet:"key"`
		Value *string `parquet:"value,optional"`
	} `parquet:"headers,list"`
	Kafka struct {
		Partition   int32 `parquet:"partition"`
		Offset      int64 `parquet:"offset"`
		EventMicros int64 `parquet:"event_timestamp,optional"`
	} `parquet:"kafka"`
}

func (r *row) record() *kgo.Record {
	nullable := func(text *string) []byte {
		if text == nil {
			return nil
		}
		return []byte(*text)
	}
	record := &kgo.Record{
		Partition: r.Kafka.Partition, Offset: r.Kafka.Offset, Timestamp: time.UnixMicro(r.Kafka.EventMicros),
		Key: nullable(r.Key.Bytes), Value: nullable(r.Value.Bytes),
	}
	for _, header := range r.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: header.Key, Value: nullable(header.Value)})
	}
	return record
}

// Segments returns the keys of the topic's exported segments, live or not, in order.
func (t *Topic) Segments() []string {
	t.tb.Helper()
	return slices.DeleteFunc(t.keys("log/"), func(key string) bool { return !strings.HasSuffix(key, ".segment") })
}

// ParquetFiles returns the keys that a query engine's path pattern finds, in order.
func (t *Topic) ParquetFiles() []string {
	t.tb.Helper()
	return append(t.keys("iceberg/"), t.keys("parquet/")...)
}

// CheckNoOrphan compares the size of the topic's segments and Parquet files with that of the live ones.
func (t *Topic) CheckNoOrphan() error {
	t.tb.Helper()
	keys, unclaimed := append(t.Segments(), t.ParquetFiles()...), -t.Status().StoredBytes
	for _, key := range keys {
		size, err := t.broker.Store.Size(t.tb.Context(), key)
		if err != nil {
			return err
		}
		unclaimed += size
	}
	if unclaimed != 0 {
		return fmt.Errorf("%d bytes of %q are not live", unclaimed, keys)
	}
	return nil
}

func (t *Topic) keys(area string) (keys []string) {
	t.tb.Helper()
	for key, err := range t.broker.Store.List(t.tb.Context(), area+t.ID+"/") {
		t.Must(err)
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

// Rows describes the rows of Parquet files, in order and with any repeats.
func (t *Topic) Rows(keys []string) (described []string) {
	t.tb.Helper()
	for _, key := range keys {
		data := t.download(key)
		rows, err := parquet.Read[row](data, data.Size())
		t.Must(err)
		for _, r := range rows {
			described = append(described, describe(r.record()))
		}
	}
	slices.Sort(described)
	return described
}

func (t *Topic) download(key string) *bytes.Reader {
	t.tb.Helper()
	size, err := t.broker.Store.Size(t.tb.Context(), key)
	t.Must(err)
	data := make([]byte, size)
	t.Must(t.broker.Store.ReadAt(t.tb.Context(), key, data, 0))
	return bytes.NewReader(data)
}

func (t *Topic) keyOf(url string) string { return strings.TrimPrefix(url, t.broker.Store.URL("")) }

// table asks the built-in catalog for the table that is named after the topic.
func (t *Topic) table() table.Metadata {
	t.tb.Helper()
	answer, err := get[struct{ Metadata json.RawMessage }](t.broker, "/iceberg/v1/namespaces/lake/tables/"+t.Name)
	t.Must(err)
	metadata, err := table.ParseMetadataBytes(answer.Metadata)
	t.Must(err)
	return metadata
}

// TableFiles returns the keys of the data files that a query of the table reads, in order and with any repeats.
func (t *Topic) TableFiles() (keys []string) {
	t.tb.Helper()
	snapshot := t.table().CurrentSnapshot()
	if snapshot == nil {
		return nil
	}
	manifests, err := iceberg.ReadManifestList(t.download(t.keyOf(snapshot.ManifestList)))
	t.Must(err)
	for _, manifest := range manifests {
		entries, err := iceberg.ReadManifest(manifest, t.download(t.keyOf(manifest.FilePath())), true)
		t.Must(err)
		for _, entry := range entries {
			keys = append(keys, t.keyOf(entry.DataFile().FilePath()))
		}
	}
	slices.Sort(keys)
	return keys
}
