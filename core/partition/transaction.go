package partition

import (
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
)

// InTransaction reports whether the producer has a transaction open here at this epoch. If it has not, the
// coordinator must agree before a transactional batch is appended: one that no marker follows would hold the
// stable offset back for good.
func (s *State) InTransaction(producerID int64, epoch int16) bool {
	p := s.producers.find(producerID)
	return p != nil && p.inTransaction() && p.epoch == epoch
}

// CheckMarker decides whether a marker may be appended. A repeat may, and then ends nothing.
func (s *State) CheckMarker(m batch.Marker, v2 bool) error {
	p := s.producers.find(m.ProducerID)
	if p == nil {
		return nil
	}
	if err := p.checkEpoch(m.ProducerEpoch); err != nil {
		return err
	}
	// A marker of version 2 bears the epoch after its transaction's, so what is open at its own epoch is the next one.
	if v2 && p.inTransaction() && m.ProducerEpoch == p.epoch && p.epoch != math.MaxInt16 {
		return fmt.Errorf("producer %d has begun another transaction in the marker's epoch %d: %w",
			p.id, p.epoch, kerr.InvalidProducerEpoch)
	}
	if m.CoordinatorEpoch < p.coordinatorEpoch {
		return fmt.Errorf("the marker for producer %d is from coordinator epoch %d, but %d has written here: %w",
			p.id, m.CoordinatorEpoch, p.coordinatorEpoch, kerr.TransactionCoordinatorFenced)
	}
	return nil
}

// applyTransactional follows a transactional batch that p has just remembered.
func (s *State) applyTransactional(p *producer, b batch.Batch) {
	// A batch that compaction emptied has nothing to hide, and its marker may be gone.
	if !p.inTransaction() && b.Count() > 0 {
		p.transactionStart = b.BaseOffset()
		s.unstable.begin(p.transactionStart)
	}
}

// applyControl ends p's transaction, if it has one. Like a consumer, it sees no abort in an emptied marker.
func (s *State) applyControl(p *producer, b batch.Batch) {
	marker, intact := b.Marker()
	if intact {
		p.coordinatorEpoch = marker.CoordinatorEpoch
	}
	if !p.inTransaction() {
		return
	}
	s.unstable.end(p.transactionStart, b.BaseOffset())
	if intact && !marker.Commit {
		s.aborted.add(Aborted{ProducerID: p.id, FirstOffset: p.transactionStart, LastOffset: b.BaseOffset()})
	}
	p.transactionStart = undefined
}
