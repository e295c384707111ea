package kafka

import (
	"errors"
	"fmt"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/coordinator"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/core/txn"
	"github.com/penstock-io/penstock/netpoll"
)

// Kafka refuses versions below 3 but advertises them, because librdkafka turns
// compression off unless it sees version 0.
var produceAPI = api{min: 3, max: 13, advertiseFromZero: true, overlaps: true, serve: serveProduce}

const (
	acksNone   = 0
	acksLeader = 1
	acksAll    = -1

	zstdFromVersion = 7
	// From this version a transactional write enrols its partition by itself.
	implicitEnrolmentFrom = 12

	// produceSlice is how long one request may have the shard at a time.
	produceSlice           = time.Millisecond
	partitionsPerClockRead = 4 // a first append takes 100 µs, to create its file

	maxFreeProduces     = 1024
	maxReusedPartitions = 1024
)

var (
	errAcks              = errcode.New(kerr.InvalidRequiredAcks, "acks must be 0, 1 or -1")
	errTwoProducers      = errcode.New(kerr.InvalidProducerIDMapping, "a request's transactional batches must share one producer id and epoch")
	errNoTransactionalID = errcode.New(kerr.TransactionalIDAuthorizationFailed, "a transactional batch needs a transactional id in its request")
)

// produceCall is a Produce request and its results. Stations reuse them.
type produceCall struct {
	call
	shard.Link

	validating    bool // a batch is with a goroutine, after which Run goes on
	transactional bool
	enroller      coordinator.Enroller
	acks          int16
	topics        []produceTopic
	partitions    []producePartition // those of all topics, in order

	takenAt   time.Time
	refusal   error // of the whole request
	submitted int
	pending   int
	input     *netpoll.Buffer // held while a batch may be appended later
	appended  func()          // p.appendDone, bound once
}

type produceTopic struct {
	ref        topicRef
	topic      *cluster.Topic
	partitions int
	denied     bool
}

type producePartition struct {
	shard.Append
	topic int // in the call's topics
	index int32
}

func serveProduce(c *conn, req request) error {
	p := c.station.newProduce()
	// Decoding comes first and whole, so that a malformed request appends nothing.
	if err := p.decode(req, c.server.Controller.Directory()); err != nil {
		return err
	}
	c.enqueue(&p.call, req, p)
	p.weigh(len(p.partitions)*int(unsafe.Sizeof(producePartition{})) + len(p.topics)*int(unsafe.Sizeof(produceTopic{})))
	c.pause(c.throttle.meter.Produce(len(req.body), c.shard().Now()))
	for i := range p.topics {
		t := &p.topics[i]
		t.denied = t.ref.denied(c.login.subject, kmsg.ACLOperationWrite, t.topic)
	}
	if p.transactional {
		e := &p.enroller
		e.Transactions, e.V2, e.Recast, e.Version = c.server.Transactions, p.version >= implicitEnrolmentFrom, txn.ProduceError, p.version
	}
	p.brief = p.acks == acksLeader && !p.transactional
	p.takenAt, p.refusal, p.submitted, p.pending = c.shard().Now(), p.checkProducer(), 0, 1
	p.Run(c.shard())
	return nil
}

// Run submits the batches. A request that is much work goes on in the next turn.
func (p *produceCall) Run(s *shard.Shard) {
	var since time.Time
	for p.submitted < len(p.partitions) {
		part := &p.partitions[p.submitted]
		plain := len(part.Batch) < batch.HeaderSize || part.Batch.Codec() == batch.None
		p.submit(part)
		if p.submitted++; p.validating {
			return
		}
		cheap := plain && p.submitted%partitionsPerClockRead != 0
		switch {
		case cheap || p.submitted == len(p.partitions):
		case since.IsZero():
			since = time.Now()
		case time.Since(since) > produceSlice:
			p.holdInput()
			p.conn.submitting = true
			s.Yield(p)
			return
		}
	}
	if p.conn.submitting {
		p.conn.submitting = false
		p.conn.wake()
	}
	p.appendDone()
}

func (p *produceCall) holdInput() {
	if p.input == nil {
		p.input = p.conn.sock.Hold()
	}
}

// checkProducer finds what Kafka refuses of a request as a whole.
func (p *produceCall) checkProducer() error {
	var first batch.Batch
	anyTransactional := false
	for i := range p.partitions {
		part := &p.partitions[i]
		switch claimed, err := batch.ClaimsTransaction(part.Batch); {
		case err != nil && !anyTransactional:
			return err
		case !claimed:
			continue
		case !p.transactional:
			return errNoTransactionalID
		case !anyTransactional && !p.conn.login.subject.May(kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTransactionalId, p.enroller.TransactionalID):
			return kerr.TransactionalIDAuthorizationFailed
		}
		anyTransactional = true
		switch _, b, err := p.locate(part); {
		case err != nil || len(b) < batch.HeaderSize || b.ProducerID() < 0:
		case first == nil:
			first = b
		case b.ProducerID() != first.ProducerID() || b.ProducerEpoch() != first.ProducerEpoch():
			return errTwoProducers
		}
	}
	return nil
}

// locate finds the partition, and the batch in its payload.
func (p *produceCall) locate(part *producePartition) (*shard.Partition, batch.Batch, error) {
	t := &p.topics[part.topic]
	if t.denied {
		return nil, nil, kerr.TopicAuthorizationFailed
	}
	to, err := t.ref.partition(t.topic, part.index)
	if err != nil {
		return nil, nil, err
	}
	b, err := batch.Frame(part.Batch, p.version >= zstdFromVersion)
	return to, b, err
}

func (p *produceCall) submit(part *producePartition) {
	c := p.conn
	if part.Err = p.refusal; part.Err == nil {
		part.Partition, part.Batch, part.Err = p.locate(part)
	}
	if part.Err != nil {
		if part.StartOffset = -1; part.Partition != nil {
			c.shard().Metrics.BatchesRejected.Add(1)
		}
		return
	}
	c.vote(part.Partition.Owner())
	part.AcksAll, part.Enroller, part.Done = p.acks == acksAll, &p.enroller, p.appended
	p.pending++
	if err := p.admit(p.topics[part.topic].topic, part); errors.Is(err, cluster.ErrSlowToValidate) {
		p.validateElsewhere(part)
	} else {
		p.judged(part, err)
	}
}

// judged passes a batch on to its owner, or else the reason why it is refused.
func (p *produceCall) judged(part *producePartition, err error) {
	c := p.conn
	if err != nil {
		c.shard().Metrics.BatchesRejected.Add(1)
		c.shard().Refuse(&part.Append, err, showsLogStart(err))
		return
	}
	if part.Partition.Owner() != c.shard() || p.transactional {
		p.holdInput()
	}
	c.shard().Submit(&part.Append)
}

// admit checks the batch, here rather than on the owner.
func (p *produceCall) admit(topic *cluster.Topic, part *producePartition) error {
	if p.acks != acksNone && p.acks != acksLeader && p.acks != acksAll {
		return errAcks
	}
	st := p.conn.station
	checked, err := topic.AdmitBriefly(&st.checker, part.Batch, p.version >= zstdFromVersion, st.shard.NowMs())
	if err == nil {
		part.Batch = checked
	}
	return err
}

// showsLogStart tells the refusals with which Kafka gives the start of the log.
func showsLogStart(err error) bool {
	return errors.Is(err, kerr.InvalidRecord) || errors.Is(err, kerr.InvalidTimestamp) || errors.Is(err, kerr.UnknownServerError)
}

func (p *produceCall) appendDone() {
	if p.pending--; p.pending > 0 {
		return
	}
	s := p.conn.shard()
	s.Metrics.ProduceLatency.Observe(s.Now().Sub(p.takenAt))
	if p.input != nil {
		s.Poller().Release(p.input)
		p.input = nil
	}
	for i := range p.partitions {
		if err := p.partitions[i].Err; err != nil {
			p.failed(err)
		}
	}
	p.complete()
}

// failed counts a partition's error. Hanging up is the only way to tell a producer that wants no answers.
func (p *produceCall) failed(err error) {
	p.conn.shard().Metrics.ProduceErrors[uint8(errcode.Of(err))].Add(1)
	if p.acks == acksNone && p.conn.finishing == nil {
		p.conn.finish(fmt.Errorf("an acks=0 write failed: %w", err))
	}
}

func (st *station) newProduce() *produceCall {
	last := len(st.produces) - 1
	if last < 0 {
		p := new(produceCall)
		p.appended = p.appendDone
		return p
	}
	p := st.produces[last]
	st.produces = st.produces[:last]
	return p
}

func (p *produceCall) release() {
	st := p.conn.station
	if len(st.produces) == maxFreeProduces || max(cap(p.partitions), cap(p.topics)) > maxReusedPartitions {
		return
	}
	clear(p.topics)
	clear(p.partitions)
	p.call, p.topics, p.partitions = call{}, p.topics[:0], p.partitions[:0]
	st.produces = append(st.produces, p)
}
