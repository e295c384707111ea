package partition

import "github.com/penstock-io/penstock/core/batch"

// attempt is a producer's try at opening a transaction here, which has not come to an append yet. It is not stored.
type attempt struct {
	epoch          int16
	lowestSequence int32
	v2             bool
	sinceMs        int64
}

// NoteAttempt comes before the coordinator is asked about a producer that is not InTransaction, and refuses a stale
// epoch. If the coordinator then turns the batch down, Check keeps a later one from overtaking its retry.
func (s *State) NoteAttempt(producerID int64, epoch int16, baseSequence int32, v2 bool, nowMs int64) error {
	if p := s.producers.find(producerID); p != nil {
		if err := p.checkEpoch(epoch); err != nil {
			return err
		}
	}
	a, known := s.attempts[producerID]
	switch {
	case !known:
		if s.attempts == nil || len(s.attempts) >= MaxProducers {
			s.attempts = make(map[int64]attempt)
		}
		a = attempt{epoch: epoch, lowestSequence: baseSequence, v2: v2, sinceMs: nowMs}
	case epoch > a.epoch, epoch == a.epoch && baseSequence < a.lowestSequence:
		a.epoch, a.lowestSequence = epoch, baseSequence
	}
	s.attempts[producerID] = a
	return nil
}

// checkAttempts also holds a producer of version 2 to start at 0: each of its transactions has a new epoch.
func (s *State) checkAttempts(b batch.Batch, knownProducer bool) error {
	switch a, attempted := s.attempts[b.ProducerID()]; {
	case !attempted:
		return nil
	case a.v2 && !knownProducer && b.BaseSequence() != 0:
		return outOfOrder(b.ProducerID(), b.ProducerEpoch(), b.BaseSequence(), 0)
	case b.BaseSequence() > a.lowestSequence:
		return outOfOrder(b.ProducerID(), b.ProducerEpoch(), b.BaseSequence(), a.lowestSequence)
	}
	return nil
}
