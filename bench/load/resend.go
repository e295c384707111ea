package load

import "time"

// resendAfter is the Java client's retry.backoff.ms.
const resendAfter = 100 * time.Millisecond

// resender is what a producer needs for Plan.Resend. It goes back to the first
// refused request; the broker knows by their sequences which batches it already has.
type resender struct {
	frames []byte // a ring: each request that is not acknowledged
	again  []byte // those being sent again, in order

	refused bool
	from    int64 // the refused request
	at      time.Duration
}

func (p *producer) keptFrame(request int64) []byte {
	return p.resender.frames[int(request%int64(len(p.due)))*p.frameBytes:][:p.frameBytes]
}

// backOff notes that the oldest unanswered request was refused.
func (p *producer) backOff() {
	p.resender.refused, p.resender.from, p.resender.at = true, p.answered, p.run.now+resendAfter
	p.run.backingOff++
}

// resend returns nothing until the pause is over and every request has had its answer.
func (p *producer) resend() []byte {
	r := &p.resender
	if p.answered < p.sent || p.run.now < r.at {
		return nil
	}
	r.refused, r.again, p.answered = false, r.again[:0], r.from
	for request := r.from; request < p.sent; request++ {
		r.again = append(r.again, p.keptFrame(request)...)
	}
	p.run.backingOff--
	p.run.result.Resent += (p.sent - r.from) * p.run.shape.recordsPerRequest()
	return r.again
}
