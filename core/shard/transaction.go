package shard

import (
	"cmp"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/partition"
)

// Enroller speaks for one request to the coordinator of its transaction.
type Enroller interface {
	// Enrol runs on p's shard. It has done called there, with nil once p is
	// durably part of the producer's open transaction.
	Enrol(p *Partition, producerID int64, epoch int16, done func(error))
	// Implicit reports whether writing is what enrols, as in version 2 of the
	// transaction protocol. Otherwise the client must have done so.
	Implicit() bool
}

// NoSequence is the BaseSequence of offsets, which are not numbered.
const NoSequence = -1

// Writer is a transactional producer at one write.
type Writer struct {
	ProducerID   int64
	Epoch        int16
	BaseSequence int32
}

// enrolment is a question to a coordinator that has not been answered yet.
type enrolment struct {
	overtaken bool     // a marker has landed since, so the answer may be stale
	queued    []func() // the producer's later writes
}

// inTransaction reports whether w may write without asking its coordinator.
func (p *Partition) inTransaction(w Writer) bool {
	return p.enrolling[w.ProducerID] == nil && p.state.InTransaction(w.ProducerID, w.Epoch)
}

// Enrol runs then at a moment when w may append to its transaction, or with the
// reason why it may not. Without this a late write would open a transaction that
// no coordinator will ever end. One producer's calls keep their order.
func (p *Partition) Enrol(w Writer, enroller Enroller, then func(error)) {
	if pending := p.enrolling[w.ProducerID]; pending != nil {
		pending.queued = append(pending.queued, func() { p.Enrol(w, enroller, then) })
		return
	}
	if p.refusal != nil || p.inTransaction(w) {
		then(p.refusal)
		return
	}
	// Nothing is enrolled for a fenced producer. Its sequence is checked afterwards, as in Kafka.
	if err := p.state.NoteAttempt(w.ProducerID, w.Epoch, w.BaseSequence, enroller.Implicit(), p.owner.nowMs); err != nil {
		then(err)
		return
	}
	p.countProducers(1)
	if p.enrolling == nil {
		p.enrolling = make(map[int64]*enrolment)
	}
	pending := new(enrolment)
	p.enrolling[w.ProducerID] = pending
	enroller.Enrol(p, w.ProducerID, w.Epoch, func(err error) {
		delete(p.enrolling, w.ProducerID)
		switch {
		case p.refusal != nil || err != nil:
			then(cmp.Or(p.refusal, err))
		case pending.overtaken:
			p.Enrol(w, enroller, then)
		default:
			then(nil)
		}
		for _, next := range pending.queued {
			next()
		}
	})
}

// Refuse is Submit for a batch that has failed its checks with cause, and that it
// does not keep. As in Kafka, a transactional one is enrolled all the same, and a
// refusal of that comes first. Otherwise showStart says whether to set StartOffset.
func (s *Shard) Refuse(a *Append, cause error, showStart bool) {
	a.origin, a.StartOffset = s, -1
	p := a.Partition
	answer := func(err error) {
		if err == nil && showStart {
			a.StartOffset = p.log.StartOffset()
		}
		a.finish(cmp.Or(err, cause))
	}
	work := func(*Shard) { answer(p.refusal) }
	if b := a.Batch; len(b) >= batch.HeaderSize && b.IsTransactional() && b.ProducerID() >= 0 {
		w := Writer{b.ProducerID(), b.ProducerEpoch(), b.BaseSequence()}
		work = func(*Shard) { p.Enrol(w, a.Enroller, answer) }
	}
	if p.owner == s {
		work(s)
		return
	}
	s.Send(p.owner, Func(work))
}

// AppendMarker ends a producer's transaction here, and returns the control batch.
func (p *Partition) AppendMarker(m batch.Marker, implicit bool) (batch.Batch, error) {
	if p.refusal != nil {
		return nil, p.refusal
	}
	if err := p.state.CheckMarker(m, implicit); err != nil {
		return nil, err
	}
	if pending := p.enrolling[m.ProducerID]; pending != nil {
		pending.overtaken = true
	}
	control := batch.Batch(batch.AppendMarker(nil, m, p.owner.nowMs))
	return control, p.AppendOwn(control)
}

// Producers describes the producers that the partition remembers. It waits for
// the owner, so it is for goroutines that are not shards.
func (p *Partition) Producers() (producers []partition.ProducerInfo, err error) {
	err = p.inspect(NoEpoch, func() { producers = p.state.Producers() })
	return producers, err
}
