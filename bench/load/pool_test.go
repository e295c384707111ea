package load

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"slices"
	"testing"

	"github.com/penstock-io/penstock/bench/events"
	"github.com/penstock-io/penstock/core/batch"
)

func compressedShape(codec batch.Codec) Shape {
	return Shape{Partitions: 1, Producers: 1, InFlight: 1, BatchesPerRequest: 1, RecordsPerBatch: 128, Codec: codec}
}

// compressedLog sends one batch more than the pool holds, so that the first and the last have the same records.
func compressedLog(t *testing.T, codec batch.Codec) (topic *Topic, log []batch.Batch) {
	t.Helper()
	topic = topicAt("", compressedShape(codec))
	for _, req := range takeRequests(t, offlineProducer(topic), len(topic.pool)+1) {
		log = append(log, req.Topics[0].Partitions[0].Records)
	}
	return topic, log
}

func TestCompressedBatchesHoldValidJSON(t *testing.T) {
	for _, codec := range []batch.Codec{batch.LZ4, batch.Zstd} {
		topic, log := compressedLog(t, codec)
		var checker batch.Checker
		var reader batch.Reader
		var records, payloadBytes int64
		rules := batch.Rules{MaxBytes: 1 << 20, AllowZstd: true, NowMs: log[0].MaxTimestamp()}
		for _, sent := range log {
			if b, err := checker.Check(bytes.Clone(sent), &rules); err != nil || !bytes.Equal(b, sent) || b.Codec() != codec {
				t.Fatalf("%v: a broker would refuse or correct a batch: %v", codec, err)
			}
			wantError(t, reader.Each(sent, func(r *batch.Record) bool {
				if !json.Valid(r.Value) || !bytes.Equal(r.Value, events.All()[records%events.Count]) {
					t.Fatalf("%v: record %d is %q", codec, records, r.Value)
				}
				records, payloadBytes = records+1, payloadBytes+int64(len(r.Value))
				return true
			}), "")
		}
		if records != topic.Written() || payloadBytes != topic.WrittenBytes() || payloadBytes/records != 475 {
			t.Errorf("%v: sent %d records of %d bytes and counted %d of %d; want 475 bytes each",
				codec, records, payloadBytes, topic.Written(), topic.WrittenBytes())
		}
	}
}

func TestReadBackAcceptsOnlyTheCompressedBatchesWritten(t *testing.T) {
	topic, log := compressedLog(t, batch.LZ4)
	renumbered := bytes.Clone(log[1])
	binary.BigEndian.PutUint32(renumbered[batchSequenceAt:], 0)
	new(template).stamp(renumbered, 0, 0, 1)

	wantError(t, readLog(topic, log), "")
	wantError(t, readLog(topic, log[1:]), "record 0 of 16512 was acknowledged but is lost")
	wantError(t, readLog(topic, log[:128]), "record 16384 of 16512 was acknowledged but is lost")
	wantError(t, readLog(topic, slices.Concat(log[:128], log[:1])), "record 0 is repeated at offset 16384")
	wantError(t, readLog(topic, slices.Concat([]batch.Batch{renumbered}, log[1:])), "the batch at offset 0 was never written")
}
