package archive

import (
	"context"
	"errors"
	"math"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/archive/pool"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/wal"
)

// deletedAtOnce bounds the keys in memory.
const deletedAtOnce = 1000

// Forget stops all work for a topic, and takes it out of the status. It returns a function that waits for the end.
func (a *Archiver) Forget(id meta.TopicID) (wait func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.topics[id]
	if t == nil {
		return func() {}
	}
	delete(a.topics, id)
	t.stop()
	return t.close
}

// Remove deletes what a deleted topic has in the store, given its last settings.
func (a *Archiver) Remove(ctx context.Context, deleted *meta.Topic, settings *config.Topic) error {
	t := &topic{Archiver: a, id: deleted.ID, name: deleted.Name}
	err := t.remove(ctx, deleted.Partitions, settings)
	if err != nil && ctx.Err() == nil {
		t.failed(err)
	}
	return err
}

// remove leaves the manifests for last, since they name the tables.
func (t *topic) remove(ctx context.Context, partitions []meta.Partition, settings *config.Topic) error {
	tables, err := t.tablesUsed(ctx, partitions)
	if err != nil {
		return err
	}
	tables[tableOf(settings)] = true
	everything := make(map[int32]int64, len(partitions))
	for index := range int32(len(partitions)) {
		everything[index] = math.MaxInt64
	}
	if err := t.trimTables(ctx, tables, everything, settings); err != nil {
		return err
	}
	if err := t.deleteBelow(ctx, archivePrefix(t.id, config.Parquet)); err != nil {
		return err
	}
	return t.deleteBelow(ctx, logPrefix(t.id))
}

// tablesUsed also gives each table the files that were written for it.
func (t *topic) tablesUsed(ctx context.Context, partitions []meta.Partition) (map[tableName]bool, error) {
	tables := map[tableName]bool{}
	for index := range int32(len(partitions)) {
		m, _, err := t.readManifest(ctx, wal.ID{Topic: t.id, Partition: index})
		if errors.Is(err, layout.ErrDamaged) {
			continue
		}
		if err == nil { // a broker that was restored from this one's metadata may be using the topic
			err = m.admits(partitions[index].Epoch)
		}
		if err != nil {
			return nil, err
		}
		for _, f := range m.Files {
			tables[f.Table] = true
		}
		if m.Intent != nil {
			tables[m.Intent.Table] = true
			if err := t.handOver(ctx, index, m.Intent); err != nil {
				return nil, err
			}
		}
	}
	return tables, nil
}

// handOver commits the files that an unfinished archive has, since only their table may delete them.
func (t *topic) handOver(ctx context.Context, partition int32, begun *intent) error {
	table := t.table(begun.Table)
	if table == nil {
		return nil
	}
	w := written{partition: &Partition{id: wal.ID{Topic: t.id, Partition: partition}}, intent: begun}
	for _, f := range begun.Files {
		// With no intake the job only describes what exists.
		described, err := t.Pool.Transcode(ctx, pool.Transcode{Key: f.Key, BaseOffset: f.BaseOffset, EndOffset: f.EndOffset})
		if err != nil {
			return err
		}
		w.files = append(w.files, described)
	}
	// A table that is gone or taken must not keep the topic's other files alive. One that is down fails the trim too.
	if err := t.Pool.Append(ctx, pool.Append{Table: *table, Files: w.dataFiles()}); err != nil {
		t.failed(err)
	}
	return nil
}

func (a *Archiver) deleteBelow(ctx context.Context, prefix string) error {
	var keys []string
	for key, err := range a.Store.List(ctx, prefix) {
		if err != nil {
			return err
		}
		if keys = append(keys, key); len(keys) == deletedAtOnce {
			if err := a.Store.Delete(ctx, keys...); err != nil {
				return err
			}
			keys = keys[:0]
		}
	}
	return a.Store.Delete(ctx, keys...)
}
