package kafka

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/fuzz/fuzztest"
)

// seedRequest is a request with something in each of its arrays, where that matters to the codecs written here.
func seedRequest(key kmsg.Key) kmsg.Request {
	var tags kmsg.Tags
	tags.Set(99, []byte("tag"))
	switch key {
	case kmsg.Produce:
		partitions := []kmsg.ProduceRequestTopicPartition{{Records: []byte("records"), UnknownTags: tags}, {Partition: 1}}
		return &kmsg.ProduceRequest{TransactionID: new("id"), Acks: acksAll, Topics: []kmsg.ProduceRequestTopic{
			{Topic: "a", TopicID: [16]byte{1}, Partitions: partitions}, {Topic: "b", TopicID: [16]byte{2}, Partitions: partitions[1:]},
		}}
	case kmsg.Fetch:
		partitions := []kmsg.FetchRequestTopicPartition{{FetchOffset: 7, PartitionMaxBytes: 1 << 20, UnknownTags: tags}, {Partition: 1}}
		return &kmsg.FetchRequest{
			MaxWaitMillis: 500, MinBytes: 1, SessionID: 5, SessionEpoch: 6, Rack: "rack",
			Topics:          []kmsg.FetchRequestTopic{{Topic: "a", TopicID: [16]byte{1}, Partitions: partitions}},
			ForgottenTopics: []kmsg.FetchRequestForgottenTopic{{Topic: "a", TopicID: [16]byte{1}, Partitions: []int32{1, 4}}},
		}
	}
	return key.Request()
}

// FuzzRequest holds the framing, the header and the Produce and Fetch decoders to kmsg, and every API's decoding to a
// multiple of the request's size.
func FuzzRequest(f *testing.F) {
	table := newAPITable()
	for _, a := range table {
		if a == nil {
			continue
		}
		for version := a.min; version <= a.max; version++ {
			if req := seedRequest(a.key); version == a.max || a.key <= kmsg.Fetch {
				req.SetVersion(version)
				f.Add(kmsg.NewRequestFormatter(kmsg.FormatterClientID("client")).AppendRequest(nil, req, 7))
			}
		}
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		checkFraming(t, input)
		frame := input[min(sizeBytes, len(input)):] // whatever its size says, so that a mutation can change its length
		req, err := table.parseHeader(frame)
		if err != nil || !req.api.supports(req.version) {
			return
		}
		checkRequestHeader(t, frame, req)
		fuzztest.Within(t, 4096*len(frame), func() {
			msg := req.api.key.Request()
			msg.SetVersion(req.version)
			if msg.ReadFrom(req.body) != nil {
				msg = nil
			}
			switch req.api.key {
			case kmsg.Produce:
				checkDecoding(t, req, msg, decodeProduce, produceByKmsg)
			case kmsg.Fetch:
				checkDecoding(t, req, msg, decodeFetch, fetchByKmsg)
			}
		})
	})
}

func checkFraming(t *testing.T, input []byte) {
	frame, want, err := frameLimits{produce: 100 << 20, other: 8 << 20}.next(input)
	if len(input) < sizeBytes {
		if frame != nil || err != nil {
			t.Fatalf("%x gives the frame %x and the error %v", input, frame, err)
		}
		return
	}
	end := sizeBytes + int(binary.BigEndian.Uint32(input))
	switch {
	case err != nil && sizeBytes < end && end <= 1<<10:
		t.Fatalf("a frame that ends at %d is refused: %v", end, err)
	case err != nil:
	case end <= len(input) && (len(frame) == 0 || !bytes.Equal(frame, input[sizeBytes:end])):
		t.Fatalf("the frame is %x", frame)
	case end > len(input) && (frame != nil || want != end || want > sizeBytes+100<<20):
		t.Fatalf("a frame that ends at %d asks for %d bytes", end, want)
	}
}

func checkRequestHeader(t *testing.T, frame []byte, got request) {
	r := kbin.Reader{Src: frame}
	key, version, correlationID, clientID := r.Int16(), r.Int16(), r.Int32(), r.NullableString()
	msg := kmsg.RequestForKey(key)
	if msg.SetVersion(version); msg.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	if clientID == nil {
		clientID = new("")
	}
	if !r.Ok() || int16(got.api.key) != key || got.version != version || got.correlationID != correlationID ||
		got.clientID != *clientID || !bytes.Equal(got.body, r.Src) {
		t.Fatalf("the header is read as %+v", got)
	}
}

// checkDecoding compares the two decoders where both accept. Ours is stricter about nulls, but must accept what kmsg
// writes of a request that it has read.
func checkDecoding[Msg kmsg.Request, Fields any](t *testing.T, req request, msg kmsg.Request, ours func(request) (Fields, error), theirs func(Msg) Fields) {
	got, err := ours(req)
	if msg == nil {
		return
	}
	if err != nil && len(req.body) <= maxNameBytes {
		req.body = msg.AppendTo(nil)
		if got, err = ours(req); err != nil {
			t.Fatalf("%x: %v", req.body, err)
		}
	}
	if want := theirs(msg.(Msg)); err == nil && !reflect.DeepEqual(got, want) {
		t.Fatalf("decoded %+v, want %+v", got, want)
	}
}

func refOf(version int16, name string, id [16]byte) topicRef {
	return topicRef{byID: version >= topicIDsFrom, id: id, name: name}
}

type produceFields struct {
	transactionalID *string
	acks            int16
	keys            []fetchKey
	records         []string
}

func decodeProduce(req request) (produceFields, error) {
	var p produceCall
	if err := p.decode(req, noTopics); err != nil {
		return produceFields{}, err
	}
	fields := produceFields{acks: p.acks}
	if p.transactional {
		fields.transactionalID = &p.enroller.TransactionalID
	}
	for _, part := range p.partitions {
		fields.keys = append(fields.keys, fetchKey{p.topics[part.topic].ref, part.index})
		fields.records = append(fields.records, string(part.Batch))
	}
	return fields, nil
}

func produceByKmsg(req *kmsg.ProduceRequest) produceFields {
	fields := produceFields{transactionalID: req.TransactionID, acks: req.Acks}
	for _, topic := range req.Topics {
		for _, part := range topic.Partitions {
			fields.keys = append(fields.keys, fetchKey{refOf(req.Version, topic.Topic, topic.TopicID), part.Partition})
			fields.records = append(fields.records, string(part.Records))
		}
	}
	return fields
}

type fetchFields struct {
	fetchOptions
	reads map[fetchKey]readFields
}

type readFields struct {
	offset           int64
	epoch, lastEpoch int32
	maxBytes         int
}

func decodeFetch(req request) (fetchFields, error) {
	var set fetchSet
	d := newDecoder(req.body, req.flexible())
	fields := fetchFields{d.fetchOptions(req.version), map[fetchKey]readFields{}}
	d.fetchPartitions(req.version, &set, true, noTopics)
	for _, position := range set.order {
		p := &set.partitions[position]
		fields.reads[p.fetchKey] = readFields{p.Offset, p.Epoch, p.LastEpoch, p.MaxBytes}
	}
	return fields, d.err(req.header)
}

func fetchByKmsg(req *kmsg.FetchRequest) fetchFields {
	options := fetchOptions{req.MaxWaitMillis, req.MinBytes, req.MaxBytes, req.IsolationLevel != 0, req.SessionID, req.SessionEpoch}
	reads := map[fetchKey]readFields{}
	for _, topic := range req.Topics {
		for _, p := range topic.Partitions {
			reads[fetchKey{refOf(req.Version, topic.Topic, topic.TopicID), p.Partition}] = readFields{
				p.FetchOffset, max(p.CurrentLeaderEpoch, shard.NoEpoch), p.LastFetchedEpoch, min(max(int(p.PartitionMaxBytes), 0), maxFetchBytes),
			}
		}
	}
	for _, topic := range req.ForgottenTopics {
		for _, index := range topic.Partitions {
			delete(reads, fetchKey{refOf(req.Version, topic.Topic, topic.TopicID), index})
		}
	}
	return fetchFields{options, reads}
}
