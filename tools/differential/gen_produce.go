package differential

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/tools/wire"
)

// producer is an idempotent or a transactional one.
type producer struct {
	transactionalID *string
	v2              bool // speaks the second generation of transactions
	id              int64
	epoch           int16

	sequences map[partition]int32
	sent      map[partition][][]byte // accepted batches, to send again
	enrolled  map[partition]bool
	offsetsOf *group // enrolled, or nil
}

func newProducer(transactionalID *string, v2 bool) *producer {
	return &producer{
		transactionalID: transactionalID, v2: v2, id: -1, epoch: -1,
		sequences: make(map[partition]int32), sent: make(map[partition][][]byte), enrolled: make(map[partition]bool),
	}
}

func (p *producer) become(id int64, epoch int16) {
	if id != p.id || epoch != p.epoch {
		clear(p.sequences)
	}
	p.id, p.epoch, p.offsetsOf = id, epoch, nil
	clear(p.enrolled)
}

func (s *sequence) idempotentProducer() *producer { return s.producers[len(s.producers)-1] }

// identity is the id and epoch that p claims in a request.
func (s *sequence) identity(p *producer) (id int64, epoch int16) {
	if !s.slips() {
		return p.id, p.epoch
	}
	if s.oneIn(3) {
		return pick(s, madeUpProducerID, -1, pick(s, s.producers...).id), p.epoch
	}
	return p.id, pick(s, p.epoch-1, p.epoch-1, p.epoch+1, -1, math.MaxInt16)
}

func (s *sequence) initIdempotent() kmsg.Request {
	req := &kmsg.InitProducerIDRequest{Version: s.version(kmsg.InitProducerID), ProducerID: -1, ProducerEpoch: -1}
	if s.oneIn(3) {
		req.ProducerID, req.ProducerEpoch = s.identity(s.idempotentProducer())
	}
	return req
}

func (s *sequence) produce() kmsg.Request {
	var from *producer
	if p := s.idempotentProducer(); p.id >= 0 && s.oneIn(2) {
		from = p
	}
	req := s.produceTo(s.someTargets(pick(s, 1, 1, 3)), from, s.version(kmsg.Produce))
	if s.slips() && s.oneIn(4) {
		internal := &topic{name: offsetsTopic}
		req.Topics = append(req.Topics, s.produceTo([]target{{internal, []int32{0}}}, nil, req.Version).Topics...)
	}
	return req
}

// produceTo writes as from, or with no producer id if that is nil.
func (s *sequence) produceTo(targets []target, from *producer, version int16) *kmsg.ProduceRequest {
	req := &kmsg.ProduceRequest{Version: version, Acks: mostly(s, pick[int16](s, -1, 1), 0, 0, 2), TimeoutMillis: patienceMs}
	if from != nil {
		req.TransactionID = mostly(s, from.transactionalID, nil, new(s.prefix+"x"), new(""))
	}
	for _, t := range targets {
		asked := kmsg.ProduceRequestTopic{Topic: t.name, TopicID: t.id}
		for _, index := range t.indexes {
			asked.Partitions = append(asked.Partitions, kmsg.ProduceRequestTopicPartition{
				Partition: index, Records: s.batchFrom(from, partition{t.topic, index}),
			})
		}
		req.Topics = append(req.Topics, asked)
	}
	if namesPartitionTwice(req) && !s.oneIn(5) {
		req.Topics = req.Topics[:1] // that ends the sequence, so it must be rare
		req.Topics[0].Partitions = req.Topics[0].Partitions[:min(1, len(req.Topics[0].Partitions))]
	}
	return req
}

func (s *sequence) batchFrom(p *producer, to partition) []byte {
	if p == nil {
		return s.someBatch(batch.NoProducer)
	}
	if sent := p.sent[to]; len(sent) > 0 && s.oneIn(8) {
		const beyondKafkasMemory = 7
		return pick(s, sent[max(len(sent)-beyondKafkasMemory, 0):]...)
	}
	next := p.sequences[to]
	header := batch.Producer{BaseSequence: mostly(s, next, 0, next+1, max(next-1, 0), math.MaxInt32), Transactional: p.transactionalID != nil}
	header.ID, header.Epoch = s.identity(p)
	return s.someBatch(header)
}

func (s *sequence) learnProduce(req *kmsg.ProduceRequest, resp *kmsg.ProduceResponse) {
	baseOffsets := make(map[partition]int64)
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode == 0 {
				baseOffsets[partition{s.topicBy(t.Topic, t.TopicID), p.Partition}] = p.BaseOffset
			}
		}
	}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			to := partition{s.topicBy(t.Topic, t.TopicID), p.Partition}
			if base, accepted := baseOffsets[to]; accepted && len(wire.Batches(p.Records)) > 0 && int(to.index) < len(to.topic.ends) {
				s.learnAppend(to, base, wire.Batches(p.Records)[0])
			}
		}
	}
}

func (s *sequence) learnAppend(to partition, baseOffset int64, b batch.Batch) {
	end := &to.topic.ends[to.index]
	if baseOffset < *end {
		return // a duplicate
	}
	*end = baseOffset + int64(b.Count())
	for _, p := range s.producers {
		if p.id < 0 || p.id != b.ProducerID() {
			continue
		}
		if p.transactionalID == nil && b.ProducerEpoch() > p.epoch {
			p.become(p.id, b.ProducerEpoch())
		}
		p.sequences[to], p.sent[to] = (b.LastSequence()+1)&math.MaxInt32, append(p.sent[to], b)
	}
}

func (s *sequence) describeProducers() kmsg.Request {
	req := &kmsg.DescribeProducersRequest{}
	for _, t := range s.someTargets(3) {
		req.Topics = append(req.Topics, kmsg.DescribeProducersRequestTopic{Topic: t.name, Partitions: t.indexes})
	}
	return req
}
