package shard

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/archive"
)

// AllRecords makes DeleteRecords delete up to the high watermark.
const AllRecords = -1

// DeleteRecords durably moves the start of the log up to before, and returns the
// new start, or -1. It waits for the disk, so it is for goroutines that are not shards.
func (p *Partition) DeleteRecords(before int64) (start int64, err error) {
	var (
		shared    *archive.Partition // set if another owner could take over at any moment
		unsecured bool
	)
	err = p.inspect(NoEpoch, func() {
		if before == AllRecords {
			before = p.highWatermark()
		}
		if p.stream != nil {
			shared, unsecured = p.tier, p.settings.Delete && before > p.securedOffset() && before <= p.highWatermark()
		}
	})
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	if unsecured {
		if _, failure := shared.Secure(ctx); failure != nil {
			err = errStore
		}
	}
	if err != nil {
		return -1, err
	}
	start = -1
	p.owner.Await(func(done func()) {
		p.advanceStart(before, func(failure error) {
			if err = cmp.Or(p.refusal, failure); err == nil {
				start = p.log.StartOffset()
				p.wakeArchiver()
			}
			done()
		})
	})
	if err == nil && shared != nil && shared.StoreStart(ctx) != nil {
		return -1, errStore
	}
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
	case to < 0 || to > p.highWatermark():
		done(kerr.OffsetOutOfRange)
		return
	case p.stream != nil && to > p.securedOffset(): // it came into range only after the caller had looked
		done(errStore)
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
