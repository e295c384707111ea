package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// validateElsewhere holds a costly batch to its topic's schema off the shard, and then goes on with the request.
func (p *produceCall) validateElsewhere(part *producePartition) {
	var (
		c     = p.conn
		err   error
		spent time.Duration
	)
	if c.closed && c.server.stopping.Err() != nil { // nobody is left to answer
		p.refusal = kerr.NotLeaderForPartition // for the later batches too, so that none overtakes this one
		p.judged(part, p.refusal)
		return
	}
	p.holdInput()
	p.validating = true
	c.suspend(func() {
		reader := <-c.server.validators
		began := time.Now()
		err = p.topics[part.topic].topic.Validate(reader, part.Batch)
		spent = time.Since(began)
		c.server.validators <- reader
	}, func() {
		p.validating = false
		c.pause(c.throttle.meter.Spend(spent, c.shard().Now()))
		p.judged(part, err)
		p.Run(c.shard())
	})
}
