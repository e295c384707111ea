package differential

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/tools/wire"
)

type (
	sentPartition     = kmsg.ProduceRequestTopicPartition
	producedPartition = kmsg.ProduceResponseTopicPartition
	fetchedPartition  = kmsg.FetchResponseTopicPartition
)

// mergeProducedTopics gives each topic one entry in an answer.
func mergeProducedTopics(req *kmsg.ProduceRequest, answered kmsg.Response) bool {
	resp, ok := answered.(*kmsg.ProduceResponse)
	if !ok {
		return false
	}
	var merged []kmsg.ProduceResponseTopic
	for _, t := range resp.Topics {
		if last := len(merged) - 1; last >= 0 && merged[last].Topic == t.Topic && merged[last].TopicID == t.TopicID {
			merged[last].Partitions = append(merged[last].Partitions, t.Partitions...)
		} else {
			merged = append(merged, t)
		}
	}
	erased := len(merged) < len(resp.Topics)
	resp.Topics = merged
	sortHashed(req, resp)
	return erased
}

func erasePartitionTwice(_ *sequence, x *exchange) bool {
	req, ok := x.req.(*kmsg.ProduceRequest)
	return eraseWhole(x, ok && namesPartitionTwice(req))
}

func namesPartitionTwice(req *kmsg.ProduceRequest) bool {
	type key struct {
		name  string
		id    topicID
		index int32
	}
	var named []key
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			named = append(named, key{t.Topic, t.TopicID, p.Partition})
		}
	}
	return hasRepeats(named, func(k key) key { return k })
}

// eraseRefusalOf excuses Penstock for refusing a request's batch of a certain kind.
func eraseRefusalOf(x *exchange, kind func(batch.Batch) bool) bool {
	sent := slices.ContainsFunc(all[sentPartition](x.req), func(p *sentPartition) bool { return slices.ContainsFunc(wire.Batches(p.Records), kind) })
	if req, ok := x.req.(*kmsg.ProduceRequest); ok && req.Acks == 0 {
		return eraseWhole(x, sent && x.got.instead == hungUp)
	}
	return sent && erasePairs(x, func(want, got *producedPartition) bool { return got.ErrorCode != 0 && got.ErrorCode != want.ErrorCode })
}

func eraseUnreadableBatch(_ *sequence, x *exchange) bool {
	return eraseRefusalOf(x, func(b batch.Batch) bool {
		return b.Codec() != batch.None && new(batch.Reader).Each(b, func(*batch.Record) bool { return true }) != nil
	})
}

func eraseNoProducer(_ *sequence, x *exchange) bool {
	return eraseRefusalOf(x, func(b batch.Batch) bool { return b.IsTransactional() && b.ProducerID() < 0 })
}

// eraseAbortableCode is needed because Kafka asks the coordinator for several
// clients at once, and picks the code by the version of the first.
func eraseAbortableCode(_ *sequence, x *exchange) bool {
	either := func(a, b int16) bool {
		return min(a, b) == kerr.InvalidTxnState.Code && max(a, b) == kerr.TransactionAbortable.Code
	}
	return erasePairs(x, func(want, got *producedPartition) bool { return either(want.ErrorCode, got.ErrorCode) }) ||
		erasePairs(x, func(want, got *kmsg.TxnOffsetCommitResponseTopicPartition) bool {
			return either(want.ErrorCode, got.ErrorCode)
		})
}

// eraseFetchSurplus takes from Kafka's answer what no consumer can use: a piece of
// a batch, and aborted transactions that begin after the records.
func eraseFetchSurplus(_ *sequence, x *exchange) (erased bool) {
	if req, ok := x.req.(*kmsg.FetchRequest); ok {
		for _, p := range slices.Concat(all[fetchedPartition](x.want.resp), all[fetchedPartition](x.got.resp)) {
			erased = trimToWholeBatches(p, req.IsolationLevel != 0) || erased
		}
	}
	return erased
}

// eraseFetchSplit is about the last bytes of a Fetch that is short of room. The
// first partition with records must be the same, and the limit kept.
func eraseFetchSplit(s *sequence, x *exchange) bool {
	req, ok := x.req.(*kmsg.FetchRequest)
	want, got := withRecords(x.want), withRecords(x.got)
	if !ok || req.MaxBytes >= roomyFetchBytes || len(want) == 0 || len(got) == 0 || len(want)+len(got) == 2 {
		return false
	}
	room := int(req.MaxBytes)
	for _, p := range got {
		room -= len(p.RecordBatches)
	}
	excused := render(want[0]) == render(got[0]) && (room >= 0 || len(got) == 1) && fetchedBytes(want) != fetchedBytes(got)
	s.over = s.over || excused && req.SessionEpoch >= 0
	return eraseWhole(x, excused)
}

func withRecords(a answer) []*fetchedPartition {
	return slices.DeleteFunc(all[fetchedPartition](a.resp), func(p *fetchedPartition) bool { return len(p.RecordBatches) == 0 })
}

// fetchedBytes tells which partitions got how much.
func fetchedBytes(partitions []*fetchedPartition) string {
	var sizes []int
	for _, p := range partitions {
		sizes = append(sizes, int(p.Partition), len(p.RecordBatches))
	}
	return fmt.Sprint(sizes)
}

func trimToWholeBatches(p *fetchedPartition, committedOnly bool) (trimmed bool) {
	before := render(p)
	var end int64
	for _, b := range wire.Batches(p.RecordBatches) {
		end = b.NextOffset()
	}
	p.RecordBatches = p.RecordBatches[:wholeBytes(p.RecordBatches)]
	p.AbortedTransactions = slices.DeleteFunc(p.AbortedTransactions, func(t kmsg.FetchResponseTopicPartitionAbortedTransaction) bool { return t.FirstOffset >= end })
	if committedOnly && end == 0 && p.ErrorCode == 0 {
		p.AbortedTransactions = nil
	}
	return render(p) != before
}

// eraseLenientReads is about negative limits and unknown isolation levels.
func eraseLenientReads(s *sequence, x *exchange) bool {
	switch req := x.req.(type) {
	case *kmsg.FetchRequest:
		// In a session a partition keeps the limit of an earlier request.
		negative := req.MaxBytes < 0 || req.SessionEpoch > 0 && s.session.negativeLimit || hasNegativeLimit(req)
		return eraseWhole(x, (negative || req.IsolationLevel > 1) && hasCode(x.want.resp, kerr.UnknownServerError))
	case *kmsg.ListOffsetsRequest:
		return eraseWhole(x, req.IsolationLevel > 1)
	}
	return false
}

func hasNegativeLimit(req *kmsg.FetchRequest) bool {
	return slices.ContainsFunc(all[kmsg.FetchRequestTopicPartition](req), func(p *kmsg.FetchRequestTopicPartition) bool { return p.PartitionMaxBytes < 0 })
}

func eraseReplicaFetch(s *sequence, x *exchange) bool {
	req, ok := x.req.(*kmsg.FetchRequest)
	if !ok || req.ReplicaID == consumerID && req.ReplicaState.ID == consumerID {
		return false
	}
	s.over = s.over || req.SessionEpoch >= 0
	return eraseWhole(x, x.got.resp != nil)
}

func eraseOrphanedSession(s *sequence, x *exchange) bool {
	req, ok := x.req.(*kmsg.FetchRequest)
	return eraseWhole(x, ok && req.SessionID != 0 && s.session.orphaned && hasCode(x.got.resp, kerr.FetchSessionIDNotFound))
}

// eraseDeletedRecords is about records below the start of the log, which Kafka
// still searches by time, counts in the log's size, and lets hold the stable offset.
func eraseDeletedRecords(s *sequence, x *exchange) (erased bool) {
	for _, t := range all[kmsg.FetchResponseTopic](x.want.resp) {
		for _, p := range all[fetchedPartition](t) {
			if start := s.logStart(t.Topic, t.TopicID, p.Partition); 0 <= p.LastStableOffset && p.LastStableOffset < start {
				p.LastStableOffset, erased = start, true
			}
		}
	}
	shrunk := make(map[*kmsg.DescribeLogDirsResponseDirTopicPartition]bool)
	for _, t := range all[kmsg.DescribeLogDirsResponseDirTopic](x.want.resp) {
		for i, p := range t.Partitions {
			shrunk[&t.Partitions[i]] = s.logStart(t.Topic, topicID{}, p.Partition) > 0
		}
	}
	if erasePairs(x, func(want, _ *kmsg.DescribeLogDirsResponseDirTopicPartition) bool {
		return shrunk[want]
	}) {
		return true
	}
	starts := make(map[*kmsg.ListOffsetsResponseTopicPartition]int64)
	for _, t := range all[kmsg.ListOffsetsResponseTopic](x.want.resp) {
		for i, p := range t.Partitions {
			starts[&t.Partitions[i]] = s.logStart(t.Topic, topicID{}, p.Partition)
		}
	}
	return erased || erasePairs(x, func(want, got *kmsg.ListOffsetsResponseTopicPartition) bool {
		return want.ErrorCode == 0 && got.ErrorCode == 0 && starts[want] > 0 && want.Offset < starts[want] && (got.Offset >= starts[want] || got.Offset == -1)
	})
}

// eraseRefusedMarkers is about a marker that Kafka finds too large for its topic,
// or older than one that an operator has written.
func eraseRefusedMarkers(_ *sequence, x *exchange) bool {
	return x.stuck || eraseWhole(x, x.key() == kmsg.WriteTxnMarkers && hasCode(x.want.resp, kerr.MessageTooLarge, kerr.RecordListTooLarge))
}

func eraseMarkerEpoch(_ *sequence, x *exchange) bool {
	ahead := slices.ContainsFunc(all[kmsg.WriteTxnMarkersRequestMarker](x.req), func(m *kmsg.WriteTxnMarkersRequestMarker) bool { return m.CoordinatorEpoch > 0 })
	return eraseWhole(x, ahead && hasCode(x.got.resp, kerr.InvalidRequest))
}

// eraseSegmentEnds is about a Fetch that stops at the end of a segment. The brokers
// seal a few at different moments, and later ones then end elsewhere too.
func eraseSegmentEnds(s *sequence, x *exchange) (erased bool) {
	req, ok := x.req.(*kmsg.FetchRequest)
	if !ok || !s.smallSegments {
		return false
	}
	for _, want := range withRecords(x.want) {
		erased = erased || slices.ContainsFunc(withRecords(x.got), func(got *fetchedPartition) bool {
			shared := min(len(want.RecordBatches), len(got.RecordBatches))
			return len(want.RecordBatches) != len(got.RecordBatches) && bytes.Equal(want.RecordBatches[:shared], got.RecordBatches[:shared])
		})
	}
	s.over = s.over || erased && req.SessionEpoch >= 0
	return eraseWhole(x, erased)
}
