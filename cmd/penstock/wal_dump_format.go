package main

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal"
)

type dumpedFinding struct {
	Finding wal.Finding `json:"finding"`
}

type dumpedBatch struct {
	File           string         `json:"file"`
	Position       int64          `json:"position"`
	Bytes          int            `json:"bytes"`
	BaseOffset     int64          `json:"base_offset"`
	LastOffset     int64          `json:"last_offset"`
	Count          int32          `json:"count"`
	LeaderEpoch    int32          `json:"leader_epoch"`
	Codec          string         `json:"codec"`
	MaxTimestampMs int64          `json:"max_timestamp_ms"`
	ProducerID     int64          `json:"producer_id"`
	ProducerEpoch  int16          `json:"producer_epoch"`
	BaseSequence   int32          `json:"base_sequence"`
	Transactional  bool           `json:"transactional"`
	Marker         string         `json:"marker,omitempty"`
	Records        []dumpedRecord `json:"records,omitempty"`
}

type dumpedRecord struct {
	Offset      int64          `json:"offset"`
	TimestampMs int64          `json:"timestamp_ms"`
	Key         show.Bytes     `json:"key"`
	Value       show.Bytes     `json:"value"`
	Headers     []dumpedHeader `json:"headers,omitempty"`
}

type dumpedHeader struct {
	Key   show.Bytes `json:"key"`
	Value show.Bytes `json:"value"`
}

func describeBatch(b wal.Located) *dumpedBatch {
	described := &dumpedBatch{
		File: b.File, Position: b.Position, Bytes: len(b.Batch), BaseOffset: b.BaseOffset(), LastOffset: b.LastOffset(), Count: b.Count(),
		LeaderEpoch: b.LeaderEpoch(), Codec: b.Codec().String(), MaxTimestampMs: b.MaxTimestamp(),
		ProducerID: b.ProducerID(), ProducerEpoch: b.ProducerEpoch(), BaseSequence: b.BaseSequence(), Transactional: b.IsTransactional(),
	}
	if marker, ok := b.Marker(); ok && marker.Commit {
		described.Marker = "commit"
	} else if ok {
		described.Marker = "abort"
	}
	return described
}

func describeRecord(r *batch.Record) dumpedRecord {
	described := dumpedRecord{Offset: r.Offset, TimestampMs: r.TimestampMs, Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)}
	for _, h := range r.Headers {
		described.Headers = append(described.Headers, dumpedHeader{append([]byte{}, h.Key...), bytes.Clone(h.Value)})
	}
	return described
}

func (b *dumpedBatch) text() string {
	var text strings.Builder
	fmt.Fprintf(&text, "batch offsets=%d-%d count=%d position=%d bytes=%d epoch=%d codec=%s time=%s",
		b.BaseOffset, b.LastOffset, b.Count, b.Position, b.Bytes, b.LeaderEpoch, b.Codec, show.Time(b.MaxTimestampMs))
	if b.ProducerID >= 0 {
		fmt.Fprintf(&text, " producer=%d/%d sequence=%d", b.ProducerID, b.ProducerEpoch, b.BaseSequence)
	}
	if b.Marker != "" {
		text.WriteString(" marker=" + b.Marker)
	} else if b.Transactional {
		text.WriteString(" transactional")
	}
	for _, r := range b.Records {
		fmt.Fprintf(&text, "\n  offset=%d time=%s key=%v value=%v", r.Offset, show.Time(r.TimestampMs), r.Key, r.Value)
		for _, h := range r.Headers {
			fmt.Fprintf(&text, " header=%v:%v", h.Key, h.Value)
		}
	}
	return text.String() + "\n"
}
