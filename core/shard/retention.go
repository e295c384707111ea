package shard

import (
	"maps"
	"slices"
	"time"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/wal"
)

// producerExpiry is Kafka's producer.id.expiration.ms.
const producerExpiry = 24 * time.Hour

// applyRetention visits every partition, a few at a time.
func (s *Shard) applyRetention() {
	pending := slices.AppendSeq(make([]*Partition, 0, len(s.partitions)), maps.Values(s.partitions))
	var sweep Task
	sweep = Paced(func(*Shard) {
		n := min(len(pending), partitionsPerVisit)
		for _, p := range pending[:n] {
			p.applyRetention()
		}
		if pending = pending[n:]; len(pending) > 0 {
			s.Defer(sweep)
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
