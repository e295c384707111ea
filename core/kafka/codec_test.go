package kafka

import (
	"bytes"
	"flag"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/netpoll"
)

var noTopics = new(cluster.Directory)

// atEveryVersion checks a seeded property of each version of an API.
func atEveryVersion(t *testing.T, key kmsg.Key, property func(*rapid.T, header)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	a := newAPITable()[key]
	for version := a.min; version <= a.max; version++ {
		rapid.Check(t, func(t *rapid.T) { property(t, header{api: a, version: version, correlationID: 7}) })
	}
}

func drawRef(t *rapid.T, h header, index int) topicRef {
	if h.version >= topicIDsFrom {
		return topicRef{byID: true, id: [16]byte{byte(index), rapid.Byte().Draw(t, "id")}}
	}
	return topicRef{name: string(rune('a'+index)) + rapid.StringN(0, 200, 200).Draw(t, "name")}
}

func drawTags(t *rapid.T) (tags kmsg.Tags) {
	if rapid.Bool().Draw(t, "tagged") {
		tags.Set(99, rapid.SliceOfN(rapid.Byte(), 0, 5).Draw(t, "tag"))
	}
	return tags
}

func few(t *rapid.T) int { return rapid.IntRange(1, 3).Draw(t, "count") }

// checkFrame compares a written response with kmsg's encoding of want.
func checkFrame(t *rapid.T, h header, out *netpoll.Output, want kmsg.Response) {
	var expected netpoll.Output
	k := kmsgCall{call: call{header: h}}
	k.encode(want)
	k.writeTo(&expected)
	if !bytes.Equal(out.Bytes, expected.Bytes) {
		t.Fatalf("version %d:\n got %x\nwant %x", h.version, out.Bytes, expected.Bytes)
	}
}

func TestProduceRequestsDecodeAsKmsgEncodesThem(t *testing.T) {
	atEveryVersion(t, kmsg.Produce, func(t *rapid.T, h header) {
		req := kmsg.ProduceRequest{Version: h.version, Acks: rapid.Int16().Draw(t, "acks"), UnknownTags: drawTags(t)}
		req.TransactionID = rapid.Ptr(rapid.StringN(0, 9, 9), true).Draw(t, "transactional id")
		var refs []topicRef
		for i := range few(t) {
			ref := drawRef(t, h, i)
			topic := kmsg.ProduceRequestTopic{Topic: ref.name, TopicID: ref.id, UnknownTags: drawTags(t)}
			for range few(t) {
				topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{
					Partition: rapid.Int32().Draw(t, "index"), UnknownTags: drawTags(t),
					Records: rapid.SliceOfN(rapid.Byte(), 0, 300).Draw(t, "records"),
				})
			}
			refs, req.Topics = append(refs, ref), append(req.Topics, topic)
		}
		body := req.AppendTo(nil)

		var p produceCall
		if err := p.decode(request{header: h, body: body}, noTopics); err != nil {
			t.Fatal(err)
		}
		if p.acks != req.Acks || p.transactional != (req.TransactionID != nil) || len(p.topics) != len(req.Topics) {
			t.Fatalf("decoded %+v from %+v", p, req)
		}
		rest := p.partitions
		for i, topic := range req.Topics {
			for _, want := range topic.Partitions {
				if p.topics[i].ref != refs[i] || rest[0].index != want.Partition || !bytes.Equal(rest[0].Batch, want.Records) {
					t.Fatalf("decoded %+v of %+v, want %+v", rest[0], p.topics[i], want)
				}
				rest = rest[1:]
			}
		}
		cut := body[:rapid.IntRange(0, len(body)-1).Draw(t, "cut")]
		if new(produceCall).decode(request{header: h, body: cut}, noTopics) == nil {
			t.Fatalf("accepted %d of %d bytes", len(cut), len(body))
		}
	})
}

func TestProduceResponsesEncodeAsKmsgDoes(t *testing.T) {
	rejection := &batch.Error{Code: kerr.InvalidRecord, Reason: "bad", Records: []batch.RecordError{{Index: 3, Reason: "no key"}}}
	atEveryVersion(t, kmsg.Produce, func(t *rapid.T, h header) {
		p, want := produceCall{call: call{header: h, conn: new(conn)}, acks: acksAll}, kmsg.NewPtrProduceResponse()
		for i := range few(t) {
			topic := produceTopic{ref: drawRef(t, h, i), partitions: few(t)}
			wantTopic := kmsg.ProduceResponseTopic{Topic: topic.ref.name, TopicID: topic.ref.id}
			for range topic.partitions {
				w := kmsg.NewProduceResponseTopicPartition()
				w.Partition, w.LogStartOffset, w.BaseOffset = rapid.Int32().Draw(t, "index"), rapid.Int64().Draw(t, "start"), -1
				err := rapid.SampledFrom([]error{nil, errAcks, rejection}).Draw(t, "error")
				w.ErrorCode, w.ErrorMessage = errcode.Of(err), errcode.Message(err)
				switch w.ErrorCode {
				case 0:
					w.BaseOffset, w.LogAppendTime = rapid.Int64().Draw(t, "offset"), rapid.Int64().Draw(t, "time")
				case kerr.InvalidRecord.Code:
					w.ErrorRecords = []kmsg.ProduceResponseTopicPartitionErrorRecord{{RelativeOffset: 3, ErrorMessage: new("no key")}}
				}
				wantTopic.Partitions = append(wantTopic.Partitions, w)
				p.partitions = append(p.partitions, producePartition{index: w.Partition, Append: shard.Append{
					Err: err, BaseOffset: w.BaseOffset, TimestampMs: w.LogAppendTime, StartOffset: w.LogStartOffset,
				}})
			}
			p.topics, want.Topics = append(p.topics, topic), append(want.Topics, wantTopic)
		}
		var out netpoll.Output
		p.writeTo(&out)
		checkFrame(t, h, &out, want)
	})
}

func TestFetchRequestsDecodeAsKmsgEncodesThem(t *testing.T) {
	atEveryVersion(t, kmsg.Fetch, func(t *rapid.T, h header) {
		req := kmsg.NewPtrFetchRequest()
		req.Version, req.Rack, req.UnknownTags = h.version, "rack", drawTags(t)
		req.MaxWaitMillis, req.MinBytes, req.MaxBytes = rapid.Int32().Draw(t, "wait"), rapid.Int32().Draw(t, "min"), rapid.Int32().Draw(t, "max")
		req.IsolationLevel, req.SessionID, req.SessionEpoch = rapid.Int8Range(0, 1).Draw(t, "isolation"), 5, 6
		for i := range few(t) {
			ref := drawRef(t, h, i)
			topic := kmsg.FetchRequestTopic{Topic: ref.name, TopicID: ref.id, UnknownTags: drawTags(t)}
			for index := range int32(few(t)) {
				topic.Partitions = append(topic.Partitions, kmsg.FetchRequestTopicPartition{
					Partition: index, FetchOffset: rapid.Int64().Draw(t, "offset"), LastFetchedEpoch: rapid.Int32().Draw(t, "last"),
					CurrentLeaderEpoch: rapid.Int32Min(-1).Draw(t, "epoch"), PartitionMaxBytes: rapid.Int32Range(0, maxFetchBytes).Draw(t, "bytes"),
				})
			}
			req.Topics = append(req.Topics, topic)
		}
		forgotten := drawRef(t, h, 9)
		req.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: forgotten.name, TopicID: forgotten.id, Partitions: []int32{4}}}
		body := req.AppendTo(nil)
		want := kmsg.FetchRequest{Version: h.version}
		if err := want.ReadFrom(body); err != nil {
			t.Fatal(err)
		}

		var set fetchSet
		if h.version >= fetchSessionsFrom {
			set.entry(fetchKey{ref: forgotten, index: 4})
		}
		d := newDecoder(body, h.flexible())
		opts := d.fetchOptions(h.version)
		d.fetchPartitions(h.version, &set, true, noTopics)
		wantOpts := fetchOptions{want.MaxWaitMillis, want.MinBytes, want.MaxBytes, want.IsolationLevel == 1, want.SessionID, want.SessionEpoch}
		if err := d.Complete(); err != nil || opts != wantOpts {
			t.Fatalf("decoded %+v (%v), want %+v", opts, err, wantOpts)
		}
		rest := set.partitions
		for _, topic := range want.Topics {
			for _, w := range topic.Partitions {
				got := rest[0]
				if got.ref.name != topic.Topic || got.ref.id != topic.TopicID || got.index != w.Partition || got.Offset != w.FetchOffset ||
					got.Epoch != w.CurrentLeaderEpoch || got.LastEpoch != w.LastFetchedEpoch || got.MaxBytes != int(w.PartitionMaxBytes) {
					t.Fatalf("decoded %+v, want %+v", got, w)
				}
				rest = rest[1:]
			}
		}
		if len(rest) > 0 {
			t.Fatalf("%d partitions too many", len(rest))
		}
	})
}

func TestFetchResponsesEncodeAsKmsgDoes(t *testing.T) {
	atEveryVersion(t, kmsg.Fetch, func(t *rapid.T, h header) {
		f, want := fetcher{call: call{header: h, conn: new(conn)}, sessionID: rapid.Int32().Draw(t, "session")}, kmsg.NewPtrFetchResponse()
		f.fetch.CommittedOnly, want.SessionID = rapid.Bool().Draw(t, "committed"), f.sessionID
		for i := range few(t) {
			ref := drawRef(t, h, i)
			topic := kmsg.FetchResponseTopic{Topic: ref.name, TopicID: ref.id}
			for index := range int32(few(t)) {
				p := &fetchPartition{fetchKey: fetchKey{ref, index}, Read: shard.Read{Partition: new(shard.Partition), Diverged: shard.Nowhere}}
				p.told = shard.Bounds{Start: rapid.Int64().Draw(t, "start"), Stable: rapid.Int64().Draw(t, "stable"), HighWatermark: rapid.Int64().Draw(t, "high")}
				p.Err = rapid.SampledFrom([]error{nil, kerr.OffsetOutOfRange}).Draw(t, "error")
				w := kmsg.NewFetchResponseTopicPartition()
				w.Partition, w.ErrorCode, w.RecordBatches = index, errcode.Of(p.Err), []byte{}
				w.LogStartOffset, w.LastStableOffset, w.HighWatermark = p.told.Start, p.told.Stable, p.told.HighWatermark
				if p.Err == nil && f.fetch.CommittedOnly {
					w.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
				}
				if p.Err == nil && h.version >= 12 && rapid.Bool().Draw(t, "diverged") {
					p.Diverged.LeaderEpoch, p.Diverged.Offset = 2, 30
					w.DivergingEpoch.Epoch, w.DivergingEpoch.EndOffset = 2, 30
				}
				f.answered, topic.Partitions = append(f.answered, p), append(topic.Partitions, w)
			}
			want.Topics = append(want.Topics, topic)
		}
		var out netpoll.Output
		f.writeTo(&out)
		checkFrame(t, h, &out, want)
	})
}
