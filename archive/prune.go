package archive

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// prunable is a local segment whose records the store has, as it has those of all before it.
type prunable struct {
	partition  *Partition
	endOffset  int64
	bytes      int64
	ingestedMs int64 // rises within a partition
}

func (a *Archiver) pruneRegularly() {
	ticker := time.NewTicker(a.LocalRetention.Interval)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			a.prune(a.ctx, now)
		case <-a.ctx.Done():
			return
		}
	}
}

// prune applies local retention: the oldest segments of the whole broker go first.
func (a *Archiver) prune(ctx context.Context, now time.Time) {
	var (
		segments   []prunable
		localBytes int64
	)
	for _, t := range a.allTopics() {
		for _, p := range t.partitions() {
			segments = p.appendPrunable(ctx, segments)
			localBytes += p.backlog.Load().LocalBytes
		}
	}
	slices.SortStableFunc(segments, func(x, y prunable) int { return cmp.Compare(x.ingestedMs, y.ingestedMs) })
	expiredMs, offsets := now.Add(-a.LocalRetention.Age).UnixMilli(), map[*Partition]int64{}
	for _, s := range segments {
		if s.ingestedMs > expiredMs && localBytes <= a.LocalRetention.Bytes {
			break
		}
		offsets[s.partition] = s.endOffset
		localBytes -= s.bytes
	}
	for p, offset := range offsets {
		p.log.Prune(offset)
	}
}

func (p *Partition) appendPrunable(ctx context.Context, segments []prunable) []prunable {
	settings := p.topic.settings.Load()
	// While the store fails, a pruned segment could not be read.
	if settings.Compact || p.storedBytes.Load() == 0 || p.exporter.Err() != nil {
		return segments
	}
	m, state, err := p.inspect(ctx)
	if err != nil {
		p.Wake() // to report it
		return segments
	}
	defer state.Close()
	// Compacted segments replace their copies only while the whole log is local.
	if run := m.toExport(&state, settings); p.topic.Durable && len(run) > 0 && run[0].EndOffset <= m.EndOffset {
		return segments
	}
	var ingestedMs int64
	for _, s := range state.Segments {
		if s.EndOffset <= state.KeptOffset {
			continue
		}
		if !m.holds(s, state.KeptOffset, settings) {
			break
		}
		ingestedMs = max(ingestedMs, m.filesFrom(s.EndOffset - 1)[0].IngestedMs)
		segments = append(segments, prunable{p, s.EndOffset, s.Bytes, ingestedMs})
	}
	return segments
}
