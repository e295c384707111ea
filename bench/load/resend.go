package load

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// resendAfter is the Java client's retry.backoff.ms.
const resendAfter = 100 * time.Millisecond

// resender is what a producer needs for Plan.Resend. An idempotent one goes back to the first refused request; the
// broker knows by their sequences which batches it already has. Any other sends only the refused ones again.
type resender struct {
	frames []byte // a ring: each request that is not acknowledged
	again  []byte // those being sent again, in order

	refused []int64 // the requests to send again, in order
	at      time.Duration
}

func (p *producer) keptFrame(request int64) []byte {
	return p.resender.frames[int(request%int64(len(p.due)))*p.frameBytes:][:p.frameBytes]
}

// mayResend is true if sending a request again after this error cannot repeat a record.
func (p *producer) mayResend(err error) bool {
	if p.run.shape.Idempotent {
		return kerr.IsRetriable(err)
	}
	return p.run.shape.BatchesPerRequest == 1 && errors.Is(err, kerr.NotEnoughReplicas)
}

func (p *producer) backingOff() bool { return len(p.resender.refused) > 0 }

// backOff notes that the oldest unanswered request must be sent again.
func (p *producer) backOff() {
	if !p.backingOff() {
		p.resender.at = p.run.now + resendAfter
		p.run.backingOff++
	}
	p.resender.refused = append(p.resender.refused, p.answered)
}

// resend returns nothing until the pause is over and every request has had its answer. The refused requests then take
// the places and the numbers of the latest ones, and keep the times when they were due.
func (p *producer) resend() []byte {
	r := &p.resender
	if p.answered < p.sent || p.run.now < r.at {
		return nil
	}
	ring := int64(len(p.due))
	for i := len(r.refused) - 1; i >= 0; i-- {
		p.answered--
		p.due[p.answered%ring] = p.due[r.refused[i]%ring]
		copy(p.keptFrame(p.answered), p.keptFrame(r.refused[i]))
	}
	r.refused, r.again = r.refused[:0], r.again[:0]
	for request := p.answered; request < p.sent; request++ {
		frame := p.keptFrame(request)
		binary.BigEndian.PutUint32(frame[frameCorrelationAt:], uint32(request))
		r.again = append(r.again, frame[:4+binary.BigEndian.Uint32(frame)]...)
	}
	p.run.backingOff--
	p.run.result.Resent += (p.sent - p.answered) * p.run.shape.recordsPerRequest()
	return r.again
}
