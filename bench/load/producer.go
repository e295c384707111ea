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
//	0  index   4  error code   6  base offset   14  append time   22  log start (not in the oldest version)
const (
	ackErrorAt    = 4
	throttleBytes = 4
)

// burstBytes bounds the requests that a producer puts in one write.
const burstBytes = 64 << 10

// producer keeps up to Shape.InFlight requests unanswered on one connection.
type producer struct {
	link
	run    *run
	index  int
	picker picker

	template   *template // of the latest request
	frameBytes int       // at most
	burst      []byte    // copies of a template's frame, patched before each write
	sequences  []int32   // the next one, by partition; nil unless idempotent

	sent, answered int64           // requests; their numbers are their correlation ids
	due            []time.Duration // a ring: when each unanswered request was due
	answerBytes    int
	acksAt         int // in an answer
	resender       resender
}

func newProducer(r *run, index int, partitions []int32) *producer {
	p := &producer{
		run:    r,
		index:  index,
		picker: newPicker(index, partitions, r.shape.BatchesPerRequest),
		due:    make([]time.Duration, r.shape.InFlight),
	}
	name, _ := r.topic.locate(0)
	p.acksAt = answerBytesBeforeBody + sizeOfTopicList(name)
	if r.shape.RoundRobin {
		p.picker.next, p.picker.step = index, r.shape.Producers
	}
	identity := batch.NoProducer
	if r.shape.Idempotent {
		own := r.topic.identities[index]
		identity, p.sequences = batch.Producer{ID: own.id, Epoch: own.epoch}, own.sequences
	}
	if pool := r.topic.pool; pool != nil {
		p.frameBytes = pool.maxFrameBytes()
		p.burst = make([]byte, max(p.frameBytes, burstBytes))
	} else {
		p.template = newTemplate(name, r.shape, identity, p.picker.random)
		p.frameBytes = len(p.template.frame)
		p.burst = bytes.Repeat(p.template.frame, min(r.shape.InFlight, max(1, burstBytes/p.frameBytes)))
	}
	p.answerBytes = p.acksAt + r.shape.BatchesPerRequest*r.shape.dialect().ackBytes + throttleBytes
	p.buffer = make([]byte, r.shape.InFlight*p.answerBytes)
	if r.Resend {
		p.resender.frames = make([]byte, r.shape.InFlight*p.frameBytes)
	}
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
	if p.backingOff() {
		return p.resend()
	}
	size := 0
	for size+p.frameBytes <= len(p.burst) && p.sent-p.answered < int64(len(p.due)) {
		due, ok := p.run.nextDue(p.index, p.sent)
		if !ok {
			break
		}
		if p.run.topic.pool != nil {
			p.copyFromPool(p.burst[size:])
		}
		p.patch(p.burst[size:size+len(p.template.frame)], due)
		if p.run.Resend {
			copy(p.keptFrame(p.sent), p.burst[size:])
		}
		p.due[p.sent%int64(len(p.due))] = due
		p.sent++
		size += len(p.template.frame)
	}
	return p.burst[:size]
}

// copyFromPool puts the topic's next compressed batch, numbered, at the start of room.
func (p *producer) copyFromPool(room []byte) {
	number := p.run.topic.written / int64(p.run.shape.RecordsPerBatch)
	p.template = p.run.topic.pool.request(number)
	copy(room, p.template.frame)
	binary.BigEndian.PutUint32(room[p.template.batchAt[0]+batchSequenceAt:], uint32(number))
}

// patch turns a copy of the template into the next request.
func (p *producer) patch(frame []byte, due time.Duration) {
	topic, shape := p.run.topic, &p.run.shape
	binary.BigEndian.PutUint32(frame[frameCorrelationAt:], uint32(p.sent))
	for i, partition := range p.picker.pick() {
		name, index := topic.locate(partition)
		if shape.SeparateTopics {
			p.template.rename(frame, name)
		}
		b := p.template.batch(frame, i, index)
		if shape.Idempotent {
			binary.BigEndian.PutUint32(b[batchSequenceAt:], uint32(p.sequences[partition]))
			p.sequences[partition] += int32(shape.RecordsPerBatch)
		}
		p.template.stamp(b, topic.written, due, p.run.wallMs())
		topic.AddWritten(int64(shape.RecordsPerBatch), p.template.payloadBytes)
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
	return p.takeAnswers()
}

func (p *producer) takeAnswers() error {
	for answer := p.take(p.answerBytes); answer != nil; answer = p.take(p.answerBytes) {
		switch err := p.check(answer); {
		case p.backingOff() && p.run.shape.Idempotent: // whatever the answer, the request is sent again
			p.backOff()
		case err == nil:
			p.run.acknowledge(p.due[p.answered%int64(len(p.due))])
		case p.run.Resend && p.mayResend(err):
			p.backOff()
		default:
			return err
		}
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
	acks := answer[p.acksAt : len(answer)-throttleBytes]
	for ackBytes := p.run.shape.dialect().ackBytes; len(acks) > 0; acks = acks[ackBytes:] {
		if err := errorAt(acks, ackErrorAt); err != nil {
			return fmt.Errorf("produce to partition %d: %w", binary.BigEndian.Uint32(acks), err)
		}
	}
	return nil
}

// picker chooses the partitions for a producer's requests.
type picker struct {
	random       *rand.Rand
	from, picked []int32
	next, step   int // the step is zero unless it goes round in order
}

func newPicker(producer int, from []int32, count int) picker {
	return picker{random: rand.New(rand.NewPCG(uint64(producer), 0)), from: from, picked: make([]int32, count)}
}

// pick spaces them evenly from their start, so that they all differ.
func (p *picker) pick() []int32 {
	start, stride := p.random.IntN(len(p.from)), len(p.from)/len(p.picked)
	if p.step > 0 {
		start, p.next = p.next, p.next+p.step
	}
	for i := range p.picked {
		p.picked[i] = p.from[(start+i*stride)%len(p.from)]
	}
	return p.picked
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
