package archive

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/archive/iceberg"
	"github.com/penstock-io/penstock/archive/pool"
	"github.com/penstock-io/penstock/core/chore"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
)

// partitionsAtOnce are worked on in one topic's round. The pool has bounds of its own.
const partitionsAtOnce = 8

// topic does for all of a topic's partitions together what ends in a commit to its table.
type topic struct {
	*Archiver
	id       meta.TopicID
	name     string
	settings atomic.Pointer[config.Topic]

	ctx      context.Context
	stop     context.CancelFunc
	archiver *chore.Chore
	// completed says that the time of some partition's archive is up.
	completed atomic.Bool
	trimmedAt time.Time // the chore's

	members map[*Partition]struct{} // under Archiver.mu
}

// partitions are in order, so that of several failures the same one is reported each time.
func (t *topic) partitions() []*Partition {
	t.mu.Lock()
	members := slices.Collect(maps.Keys(t.members))
	t.mu.Unlock()
	slices.SortFunc(members, func(a, b *Partition) int { return cmp.Compare(a.id.Partition, b.id.Partition) })
	return members
}

func (t *topic) table(name tableName) *iceberg.Table {
	if name == (tableName{}) {
		return nil
	}
	return &iceberg.Table{Catalog: name.Catalog, Name: name.Name, Topic: t.id}
}

// close returns once nothing is being done for the topic.
func (t *topic) close() {
	t.stop()
	t.archiver.Wait()
	for _, p := range t.partitions() {
		p.exporter.Wait()
	}
}

// round is the topic's chore. A partition that fails holds up no other.
func (t *topic) round(ctx context.Context) error {
	if t.completed.Swap(false) && t.settings.Load().Archive.FetchSync {
		t.completeInStep(ctx)
	}
	stirred := slices.DeleteFunc(t.partitions(), func(p *Partition) bool { return !p.stirred.Swap(false) })
	err := cmp.Or(t.archive(ctx, stirred), t.expire(ctx, stirred))
	if err != nil {
		for _, p := range stirred {
			p.stirred.Store(true)
		}
		if slices.ContainsFunc(stirred, func(p *Partition) bool { return p.ctx.Err() != nil }) { // it has left meanwhile
			t.archiver.Wake()
			return nil
		}
	}
	return err
}

// archive completes one archive in each partition that has one due, with one commit for them all.
func (t *topic) archive(ctx context.Context, partitions []*Partition) error {
	var (
		mu      sync.Mutex
		byTable = map[tableName][]*written{}
	)
	err := each(partitions, func(p *Partition) error {
		w, err := p.writeArchive(ctx)
		if w != nil {
			mu.Lock()
			defer mu.Unlock()
			byTable[w.intent.Table] = append(byTable[w.intent.Table], w)
		}
		return p.named(err)
	})
	for name, archives := range byTable {
		err = cmp.Or(t.commit(ctx, name, archives), err)
	}
	return err
}

func (t *topic) commit(ctx context.Context, name tableName, archives []*written) error {
	var files []iceberg.DataFile
	for _, w := range archives {
		files = append(files, w.dataFiles()...)
	}
	if table := t.table(name); table != nil && len(files) > 0 {
		if err := t.Pool.Append(ctx, pool.Append{Table: *table, Files: files}); err != nil {
			return err
		}
	}
	return each(archives, func(w *written) error {
		if err := w.finish(ctx); err != nil {
			return w.partition.named(err)
		}
		// The next may be due already, and the exporter waits for this one if the topic's kind has changed.
		w.partition.stir()
		w.partition.Wake()
		return nil
	})
}

// each does something for every item, and returns the first error.
func each[Item any](items []Item, do func(Item) error) error {
	var group errgroup.Group
	group.SetLimit(partitionsAtOnce)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

func (p *Partition) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("partition %d: %w", p.id.Partition, err)
}
