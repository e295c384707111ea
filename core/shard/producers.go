package shard

import (
	"sort"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/limit"
)

const producersForgotten = "the producers that wrote longest ago are forgotten"

// shardProducers bounds the producers that a shard's partitions remember together.
type shardProducers struct {
	maxProducers int
	// producerRoom is how many more may come before all are counted again. Nothing reports those that go.
	producerRoom int

	partitionAlarm, shardAlarm *limit.Alarm
}

// apply brings the state up to a batch that the log now holds.
func (p *Partition) apply(b batch.Batch, nowMs int64) {
	remembered, overflows := p.state.Remembered(), p.state.Overflows()
	p.state.Apply(b, nowMs)
	if added := p.state.Remembered() - remembered; added > 0 {
		p.countProducers(added)
	}
	if p.state.Overflows() > overflows {
		p.owner.partitionAlarm.Raise(producersForgotten, p.Name())
	}
}

// countProducers follows whatever may have made p remember so many more.
func (p *Partition) countProducers(added int) {
	s := p.owner
	if s.producerRoom -= added; s.producerRoom < 0 {
		s.trimProducers()
	}
}

// trimProducers counts them and, if room is short, frees a quarter of it. It cuts the partitions that remember most
// to one level, so a flood of producers in one topic costs the others nothing.
func (s *Shard) trimProducers() {
	var counts []int
	level := 0
	for _, p := range s.partitions {
		if p.state != nil {
			counts = append(counts, p.state.Remembered())
			level = max(level, p.state.Remembered())
		}
	}
	totalUpTo := func(level int) (total int) {
		for _, count := range counts {
			total += min(count, level)
		}
		return total
	}
	if totalUpTo(level) > s.maxProducers/8*7 {
		level = sort.Search(level, func(level int) bool { return totalUpTo(level+1) > s.maxProducers/4*3 })
		for _, p := range s.partitions {
			if p.state != nil && p.state.Remembered() > level {
				s.shardAlarm.Raise(producersForgotten, p.Name())
				p.state.KeepProducers(level)
			}
		}
	}
	s.producerRoom = s.maxProducers - totalUpTo(level)
}
