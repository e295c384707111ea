package shard

import (
	"maps"
	"slices"
	"time"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/wal"
)

const (
	// producerExpiry is Kafka's producer.id.expiration.ms.
	producerExpiry = 24 * time.Hour

	retainedPerTurn = 64
)

// applyRetention visits every partition, a few in each turn of the loop.
func (s *Shard) applyRetention() {
	pending := slices.Collect(maps.Values(s.partitions))
	var sweep Task
	sweep = Func(func(*Shard) {
		n := min(len(pending), retainedPerTurn)
		for _, p := range pending[:n] {
			p.applyRetention()
		}
		if pending = pending[n:]; len(pending) > 0 {
			s.Yield(sweep)
		}
	})
	s.Defer(sweep)
}

func (p *Partition) applyRetention() {
	if p.refusal != nil {
		return
	}
	nowMs := p.owner.nowMs
	p.archiveIfDue()
	if p.settings.Delete {
		limit := p.highWatermark()
		if archive.FeedsTable(p.settings) {
			limit = min(limit, p.history.ArchivedOffset)
		}
		if p.stream != nil {
			p.sealIfExpired()
			limit = min(limit, p.securedOffset())
		}
		p.log.Retain(wal.Retention{Ms: p.settings.RetentionMs, Bytes: p.settings.RetentionBytes}, nowMs, limit, p.history.Spans)
	}
	if p.settings.Compact {
		p.compactIfDue()
	}
	p.state.Expire(nowMs-producerExpiry.Milliseconds(), p.keptOffset())
}
