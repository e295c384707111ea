package shard

import (
	"time"

	"github.com/penstock-io/penstock/core/partition"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/compact"
)

const (
	maxCompactions = 2
	// compactionMapBytes hold two million keys.
	compactionMapBytes = 64 << 20
	// compactionPause follows a compaction that failed, most likely on a full disk.
	compactionPause = time.Minute
	// Merging keeps a record for at most about this part of its retention time longer.
	mergeSpansPerRetention = 4
)

// compactor is shared by all shards, since memory is the process's.
var compactor = wal.NewCompactor(maxCompactions, compactionMapBytes)

type partitionCompaction struct {
	compactionQueued bool
	compactAfterMs   int64
}

type shardCompaction struct {
	// compactionQueue has the partitions that are due. Only the first is compacting.
	compactionQueue []*Partition
}

func (p *Partition) compactIfDue() {
	s := p.owner
	due := p.compacts() && p.log.CompactionDue(p.compactionPolicy(), p.state.StableOffset(p.highWatermark()), s.nowMs)
	if !due || p.compactionQueued || s.nowMs < p.compactAfterMs {
		return
	}
	p.compactionQueued = true
	if s.compactionQueue = append(s.compactionQueue, p); len(s.compactionQueue) == 1 {
		s.compactNext()
	}
}

func (p *Partition) compacts() bool { return p.refusal == nil && p.settings.Compact }

func (s *Shard) compactNext() {
	for len(s.compactionQueue) > 0 {
		if p := s.compactionQueue[0]; p.compacts() {
			p.log.Compact(compactor, p.compactionFacts, p.compacted)
			return
		}
		s.dequeueCompaction()
	}
}

func (s *Shard) dequeueCompaction() {
	s.compactionQueue[0].compactionQueued = false
	s.compactionQueue[0], s.compactionQueue = nil, s.compactionQueue[1:]
}

func (p *Partition) compacted(err error) {
	s := p.owner
	s.Metrics.Compactions.Add(1)
	if err != nil && p.refusal == nil {
		s.Metrics.CompactionFailures.Add(1)
		s.logger.Warn("compaction failed", "partition", p.Name(), "cause", err)
		p.compactAfterMs = s.nowMs + compactionPause.Milliseconds()
	}
	if p.hasLog() {
		p.forgetCleanedAborts()
	}
	s.dequeueCompaction()
	s.compactNext()
	p.compactIfDue() // it may need another pass
}

// forgetCleanedAborts must follow each compaction, and the opening of a log, whose
// snapshot may be older. A consumer that heard of an aborted transaction and never
// met its marker would skip the producer's later records too.
func (p *Partition) forgetCleanedAborts() {
	cleaned := p.log.CleanedOffset()
	p.state.ForgetAborted(func(a partition.Aborted) bool { return a.LastOffset < cleaned })
}

func (p *Partition) compactionPolicy() compact.Policy {
	t := p.settings
	policy := compact.Policy{
		DeleteRetentionMs: t.DeleteRetentionMs, MinDirtyRatio: t.MinCleanableDirtyRatio,
		MinLagMs: t.MinCompactionLagMs, MaxLagMs: t.MaxCompactionLagMs,
	}
	if t.Delete && t.RetentionMs >= 0 {
		policy.MergeSpanMs = max(t.RetentionMs/mergeSpansPerRetention, 1)
	}
	return policy
}

func (p *Partition) compactionFacts() (compact.Facts, bool) {
	if !p.compacts() {
		return compact.Facts{}, false
	}
	facts := compact.Facts{Policy: p.compactionPolicy(), NowMs: p.owner.nowMs, StableOffset: p.state.StableOffset(p.highWatermark())}
	for _, a := range p.state.AppendAborted(nil, 0, facts.StableOffset) {
		facts.Aborted = append(facts.Aborted, compact.Aborted(a))
	}
	for _, producer := range p.state.Producers() {
		end := producer.LastDataOffset
		if end < 0 { // only a marker bears its epoch
			end = producer.LastOffset
		}
		facts.ProducerEnds = append(facts.ProducerEnds, end)
	}
	return facts, true
}
