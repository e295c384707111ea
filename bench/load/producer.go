package load

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
)

// One partition in a Produce answer:
//
//	0  index   4  error code   6  base offset   14  append time   22  log start
const (
	ackErrorAt    = 4
	ackBytes      = 30
	throttleBytes = 4
)

// burstBytes bounds the requests that a producer puts in one write.
const burstBytes = 64 << 10

// producer keeps up to Shape.InFlight requests unanswered on one connection.
type producer struct {
	link
	run        *run
	index      int
	partitions []int32
	random     *rand.Rand

	template  template
	burst     []byte  // copies of the template's frame, patched before each write
	sequences []int32 // the next one, by partition; nil unless idempotent

	sent, answered int64           // requests; their numbers are their correlation ids
	due            []time.Duration // a ring: when each unanswered request was due
	answerBytes    int
}

func newProducer(r *run, index int, partitions []int32) *producer {
	p := &producer{
		run:        r,
		index:      index,
		partitions: partitions,
		random:     rand.New(rand.NewPCG(uint64(index), 0)),
		due:        make([]time.Duration, r.shape.InFlight),
	}
	identity := batch.NoProducer
	if r.shape.Idempotent {
		own := r.topic.identities[index]
		identity, p.sequences = batch.Producer{ID: own.id, Epoch: own.epoch}, own.sequences
	}
	p.template = newTemplate(r.topic.Name, r.shape, identity, p.random)
	p.burst = bytes.Repeat(p.template.frame, min(r.shape.InFlight, max(1, burstBytes/len(p.template.frame))))
	p.answerBytes = answerBytesBeforeBody + sizeOfTopicList(r.topic.Name) + r.shape.BatchesPerRequest*ackBytes + throttleBytes
	p.buffer = make([]byte, r.shape.InFlight*p.answerBytes)
	return p
}

func (p *producer) send() error {
	for {
		if err := p.flush(); err != nil || len(p.unsent) > 0 {
			return err
		}
		if p.unsent = p.nextBurst(); len(p.unsent) == 0 {
			return nil
		}
	}
}

// nextBurst returns the requests that may be sent now, and counts them as sent.
func (p *producer) nextBurst() []byte {
	size, frameBytes := 0, len(p.template.frame)
	for size < len(p.burst) && p.sent-p.answered < int64(len(p.due)) {
		due, ok := p.run.nextDue(p.index, p.sent)
		if !ok {
			break
		}
		p.patch(p.burst[size:size+frameBytes], due)
		p.due[p.sent%int64(len(p.due))] = due
		p.sent++
		size += frameBytes
	}
	return p.burst[:size]
}

// patch turns a copy of the template into the next request. Its partitions are
// spaced evenly from a random start, so that they all differ.
func (p *producer) patch(frame []byte, due time.Duration) {
	topic, shape := p.run.topic, &p.run.shape
	binary.BigEndian.PutUint32(frame[frameCorrelationAt:], uint32(p.sent))
	start, stride := p.random.IntN(len(p.partitions)), len(p.partitions)/shape.BatchesPerRequest
	for i := range shape.BatchesPerRequest {
		partition := p.partitions[(start+i*stride)%len(p.partitions)]
		b := p.template.batch(frame, i, partition)
		if shape.Idempotent {
			binary.BigEndian.PutUint32(b[batchSequenceAt:], uint32(p.sequences[partition]))
			p.sequences[partition] += int32(shape.RecordsPerBatch)
		}
		p.template.stamp(b, topic.written, due, p.run.wallMs())
		topic.written += int64(shape.RecordsPerBatch)
		topic.endOffsets[partition] += int64(shape.RecordsPerBatch)
	}
	p.run.written += shape.recordsPerRequest()
	p.run.requestBytes += int64(len(frame))
}

func (p *producer) receive() error {
	if err := p.fill(); err != nil {
		return fmt.Errorf("read a Produce answer: %w", err)
	}
	p.run.tick()
	for answer := p.take(p.answerBytes); answer != nil; answer = p.take(p.answerBytes) {
		if err := p.check(answer); err != nil {
			return err
		}
		p.run.acknowledge(p.due[p.answered%int64(len(p.due))])
		p.answered++
	}
	return nil
}

// check accepts only a success for the oldest unanswered request.
func (p *producer) check(answer []byte) error {
	if err := checkCorrelation(answer, p.answered); err != nil {
		return err
	}
	if size := 4 + int(binary.BigEndian.Uint32(answer)); size != len(answer) {
		return fmt.Errorf("a Produce answer has %d bytes, not %d", size, len(answer))
	}
	acks := answer[answerBytesBeforeBody+sizeOfTopicList(p.run.topic.Name) : len(answer)-throttleBytes]
	for ; len(acks) > 0; acks = acks[ackBytes:] {
		if err := errorAt(acks, ackErrorAt); err != nil {
			return fmt.Errorf("produce to partition %d: %w", binary.BigEndian.Uint32(acks), err)
		}
	}
	return nil
}

func checkCorrelation(answer []byte, want int64) error {
	if got := binary.BigEndian.Uint32(answer[4:]); got != uint32(want) {
		return fmt.Errorf("an answer has correlation id %d, not %d", got, uint32(want))
	}
	return nil
}

func errorAt(b []byte, at int) error {
	if code := int16(binary.BigEndian.Uint16(b[at:])); code != 0 {
		return kerr.ErrorForCode(code)
	}
	return nil
}
