package shard

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
)

// AllRecords makes DeleteRecords delete up to the high watermark.
const AllRecords = -1

// DeleteRecords durably moves the start of the log up to before, and returns the
// new start, or -1. It waits for the disk, so it is for goroutines that are not shards.
func (p *Partition) DeleteRecords(before int64) (start int64, err error) {
	start = -1
	p.owner.Await(func(done func()) {
		p.advanceStart(before, func(failure error) {
			if err = cmp.Or(p.refusal, failure); err == nil {
				start = p.log.StartOffset()
				p.tier.Wake()
			}
			done()
		})
	})
	return start, err
}

func (p *Partition) advanceStart(to int64, done func(error)) {
	switch {
	case p.refusal != nil:
		done(p.refusal)
		return
	case p.settings.Compact && !p.settings.Delete:
		done(kerr.PolicyViolation)
		return
	case to == AllRecords:
		to = p.highWatermark()
	case to < 0 || to > p.highWatermark():
		done(kerr.OffsetOutOfRange)
		return
	}
	// The start must never pass what a power cut would leave of the log.
	p.AfterSafe(func(err error) {
		if err != nil {
			done(err)
			return
		}
		p.log.AdvanceStart(to, done)
	})
}
