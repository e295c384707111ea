package archive

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/penstock-io/penstock/archive/pool"
	"github.com/penstock-io/penstock/core/config"
)

// trimInterval is how often a table that follows retention is asked to delete the files that its snapshots have let go.
const trimInterval = time.Hour

// expiry is what the topic's retention or DeleteRecords has left to do in one partition.
type expiry struct {
	partition   *Partition
	startOffset int64
}

// expire carries each partition's start to the store. Tables let go of their files first, since a manifest that has
// forgotten them could not ask again.
func (t *topic) expire(ctx context.Context, partitions []*Partition) error {
	var (
		mu       sync.Mutex
		expiries []expiry
		tables   = map[tableName]bool{}
	)
	failure := each(partitions, func(p *Partition) error {
		m, state, err := p.inspect(ctx)
		if err != nil {
			return p.named(err)
		}
		state.Close()
		p.expiredOffset = min(state.StartOffset, max(m.ArchivedOffset, state.KeptOffset))
		if m.Intent != nil { // its intake stays
			baseOffset, _ := m.Intent.bounds()
			p.expiredOffset = min(p.expiredOffset, baseOffset)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, f := range m.Files[:len(m.Files)-len(m.filesFrom(p.expiredOffset))] {
			tables[f.Table] = true
		}
		if len(m.Files)+len(m.Garbage) > 0 {
			expiries = append(expiries, expiry{p, state.StartOffset})
		}
		return nil
	})
	trimErr := t.trim(ctx, tables)
	err := each(expiries, func(e expiry) error { return e.partition.named(e.apply(ctx, trimErr == nil)) })
	return cmp.Or(failure, trimErr, err)
}

func (t *topic) trim(ctx context.Context, tables map[tableName]bool) error {
	settings := t.settings.Load()
	routine := settings.Archive.FollowRetention && time.Since(t.trimmedAt) >= trimInterval
	if routine {
		tables[tableOf(settings)] = true
	}
	starts := map[int32]int64{}
	for _, p := range t.partitions() {
		starts[p.id.Partition] = p.expiredOffset
	}
	if err := t.trimTables(ctx, tables, starts, settings); err != nil || !routine {
		return err
	}
	t.trimmedAt = time.Now()
	time.AfterFunc(trimInterval, t.archiver.Wake)
	return nil
}

func (t *topic) trimTables(ctx context.Context, tables map[tableName]bool, starts map[int32]int64, settings *config.Topic) (err error) {
	for name := range tables {
		if table := t.table(name); table != nil {
			err = cmp.Or(t.Pool.Trim(ctx, pool.Trim{Table: *table, Starts: starts, DeleteRows: settings.Archive.FollowRetention}), err)
		}
	}
	return err
}

func (e expiry) apply(ctx context.Context, tablesTrimmed bool) error {
	p := e.partition
	m, err := p.current(ctx)
	if err != nil {
		return err
	}
	expired := func(f *file) bool { return f.EndOffset <= p.expiredOffset && (tablesTrimmed || f.Table == tableName{}) }
	garbage := m.Garbage
	if e.startOffset > m.StartOffset || slices.ContainsFunc(m.Files, func(f file) bool { return expired(&f) }) {
		err = p.update(ctx, func(m *manifest) {
			m.StartOffset = max(m.StartOffset, e.startOffset)
			m.drop(expired)
			garbage = m.Garbage
		})
	}
	if err != nil || len(garbage) == 0 {
		return err
	}
	if err := p.topic.Store.Delete(ctx, garbage...); err != nil {
		return err
	}
	return p.update(ctx, func(m *manifest) { m.Garbage = without(m.Garbage, garbage) })
}
