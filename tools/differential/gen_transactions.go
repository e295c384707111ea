package differential

import (
	"math"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// transactionTimeoutMs outlasts any sequence.
const transactionTimeoutMs = 600_000

func (s *sequence) transactionalProducer() *producer { return s.producers[s.IntN(len(s.producers)-1)] }

func (s *sequence) producerOf(transactionalID *string) *producer {
	for _, p := range s.producers {
		if p.transactionalID == transactionalID || p.transactionalID != nil && transactionalID != nil && *p.transactionalID == *transactionalID {
			return p
		}
	}
	return newProducer(nil, false)
}

func (s *sequence) transactionalID(p *producer) string {
	return mostly(s, *p.transactionalID, "", s.prefix+"unknown", *s.transactionalProducer().transactionalID)
}

// versionFor picks a version of p's generation, which an API enters at v2From.
func (s *sequence) versionFor(p *producer, key kmsg.Key, v2From int16) int16 {
	if mostly(s, p.v2, !p.v2) {
		return s.versionIn(key, v2From, math.MaxInt16)
	}
	return s.versionIn(key, 0, v2From-1)
}

// advanceTransaction does what a client would do next.
func (s *sequence) advanceTransaction() kmsg.Request {
	const produceV2From = 12
	p := s.transactionalProducer()
	switch {
	case p.id < 0:
		return s.initAs(p)
	case s.oneIn(5):
		if !p.v2 && p.offsetsOf == nil {
			return s.addOffsetsAs(p)
		}
		return s.commitOffsetsAs(p)
	}
	targets := s.someTargets(pick(s, 1, 1, 2))
	lacks := func(t target) bool {
		return slices.ContainsFunc(t.indexes, func(index int32) bool { return !p.enrolled[partition{t.topic, index}] })
	}
	if !p.v2 && slices.ContainsFunc(targets, lacks) && !s.slips() {
		if s.oneIn(2) || len(p.enrolled) == 0 {
			return s.addPartitionsAs(p, targets)
		}
		targets = s.enrolledTargets(p)
	}
	return s.produceTo(targets, p, s.versionFor(p, kmsg.Produce, produceV2From))
}

func (s *sequence) enrolledTargets(p *producer) (targets []target) {
	for _, t := range s.topics {
		for index := range int32(maxPartitions) {
			if p.enrolled[partition{t, index}] {
				targets = append(targets, target{t, []int32{index}})
			}
		}
	}
	return some(s, 2, targets...)
}

func (s *sequence) initTransactional() kmsg.Request { return s.initAs(s.transactionalProducer()) }

func (s *sequence) initAs(p *producer) kmsg.Request {
	req := &kmsg.InitProducerIDRequest{
		Version: s.version(kmsg.InitProducerID), TransactionalID: mostly(s, p.transactionalID, new("")), ProducerID: -1, ProducerEpoch: -1,
		TransactionTimeoutMillis: mostly(s, transactionTimeoutMs+s.Int32N(3), 0, -1, 900_000, 900_001),
	}
	if s.oneIn(3) {
		req.ProducerID, req.ProducerEpoch = s.identity(p)
	}
	return req
}

func (s *sequence) learnInit(req *kmsg.InitProducerIDRequest, resp *kmsg.InitProducerIDResponse) {
	if resp.ErrorCode == 0 {
		s.producerOf(req.TransactionalID).become(resp.ProducerID, resp.ProducerEpoch)
	}
}

func (s *sequence) addPartitionsToTxn() kmsg.Request {
	return s.addPartitionsAs(s.transactionalProducer(), s.someTargets(3))
}

func (s *sequence) addPartitionsAs(p *producer, targets []target) kmsg.Request {
	req := &kmsg.AddPartitionsToTxnRequest{Version: s.version(kmsg.AddPartitionsToTxn), TransactionalID: s.transactionalID(p)}
	req.ProducerID, req.ProducerEpoch = s.identity(p)
	for _, t := range targets {
		req.Topics = append(req.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: t.name, Partitions: t.indexes})
	}
	return req
}

func (s *sequence) learnEnrolment(req *kmsg.AddPartitionsToTxnRequest, resp *kmsg.AddPartitionsToTxnResponse) {
	p := s.producerOf(&req.TransactionalID)
	for _, t := range resp.Topics {
		for _, added := range t.Partitions {
			if added.ErrorCode == 0 {
				p.enrolled[partition{s.topicBy(t.Topic, topicID{}), added.Partition}] = true
			}
		}
	}
}

func (s *sequence) addOffsetsToTxn() kmsg.Request { return s.addOffsetsAs(s.transactionalProducer()) }

func (s *sequence) addOffsetsAs(p *producer) kmsg.Request {
	req := &kmsg.AddOffsetsToTxnRequest{
		Version: s.version(kmsg.AddOffsetsToTxn), TransactionalID: s.transactionalID(p), Group: s.groupID(s.someGroup()),
	}
	req.ProducerID, req.ProducerEpoch = s.identity(p)
	return req
}

func (s *sequence) learnOffsetsEnrolment(req *kmsg.AddOffsetsToTxnRequest, resp *kmsg.AddOffsetsToTxnResponse) {
	if g := s.groupBy(req.Group); resp.ErrorCode == 0 && g.id != "" {
		s.producerOf(&req.TransactionalID).offsetsOf = g
	}
}

func (s *sequence) txnOffsetCommit() kmsg.Request {
	return s.commitOffsetsAs(s.transactionalProducer())
}

func (s *sequence) commitOffsetsAs(p *producer) kmsg.Request {
	const v2From = 5
	g := p.offsetsOf
	if g == nil || s.slips() {
		g = s.someGroup()
	}
	who := s.committer(g)
	req := &kmsg.TxnOffsetCommitRequest{
		Version: s.versionFor(p, kmsg.TxnOffsetCommit, v2From), TransactionalID: s.transactionalID(p),
		Group: s.groupID(g), MemberID: who.id, InstanceID: who.instanceID, Generation: who.generation,
	}
	req.ProducerID, req.ProducerEpoch = s.identity(p)
	for _, t := range s.someTargets(2) {
		asked := kmsg.TxnOffsetCommitRequestTopic{Topic: t.name, TopicID: t.id}
		for _, index := range t.indexes {
			o := s.someOffset(index)
			asked.Partitions = append(asked.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
				Partition: index, Offset: o.Offset, LeaderEpoch: o.LeaderEpoch, Metadata: o.Metadata,
			})
		}
		req.Topics = append(req.Topics, asked)
	}
	return req
}

func (s *sequence) endTxn() kmsg.Request {
	const v2From = 5
	p := s.transactionalProducer()
	req := &kmsg.EndTxnRequest{Version: s.versionFor(p, kmsg.EndTxn, v2From), TransactionalID: s.transactionalID(p), Commit: s.oneIn(2)}
	req.ProducerID, req.ProducerEpoch = s.identity(p)
	return req
}

func (s *sequence) learnEnd(req *kmsg.EndTxnRequest, resp *kmsg.EndTxnResponse) {
	switch p := s.producerOf(&req.TransactionalID); {
	case resp.ErrorCode != 0:
	case resp.ProducerID >= 0:
		p.become(resp.ProducerID, resp.ProducerEpoch)
	default:
		p.become(p.id, p.epoch)
	}
}

func (s *sequence) describeTransactions() kmsg.Request {
	return &kmsg.DescribeTransactionsRequest{
		TransactionalIDs: some(s, 2, s.transactionalID(s.producers[0]), s.transactionalID(s.producers[1])),
	}
}

func (s *sequence) listTransactions() kmsg.Request {
	req := &kmsg.ListTransactionsRequest{Version: s.version(kmsg.ListTransactions), DurationFilterMillis: pick[int64](s, -1, -1, 3_600_000)}
	if s.oneIn(2) {
		req.StateFilters = some(s, 3, "Empty", "Ongoing", "CompleteCommit", "CompleteAbort", "PrepareEpochFence", "Dead", "ongoing", "Nothing")
	}
	if s.oneIn(3) {
		req.ProducerIDFilters = some(s, 2, s.producers[0].id, s.producers[1].id, madeUpProducerID)
	}
	if s.oneIn(2) {
		req.TransactionalIDPattern = new(pick(s, regexp.QuoteMeta(s.prefix)+"[xz]", ".*y", "y", "", "("))
	}
	return req
}

// writeTxnMarkers is what an operator sends to end a transaction that hangs.
func (s *sequence) writeTxnMarkers() kmsg.Request {
	req := &kmsg.WriteTxnMarkersRequest{Version: s.version(kmsg.WriteTxnMarkers)}
	for _, p := range some(s, 1, s.producers...) {
		marker := kmsg.WriteTxnMarkersRequestMarker{
			Committed: s.oneIn(3), CoordinatorEpoch: mostly[int32](s, 0, -1, 1), TransactionVersion: pick[int8](s, 0, 1, 2),
		}
		marker.ProducerID, marker.ProducerEpoch = s.identity(p)
		for _, t := range s.someTargets(2) {
			marker.Topics = append(marker.Topics, kmsg.WriteTxnMarkersRequestMarkerTopic{Topic: t.name, Partitions: t.indexes})
		}
		req.Markers = append(req.Markers, marker)
	}
	return req
}
