package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/wal"
)

var errNoDrive = errcode.New(kerr.KafkaStorageError, "every WAL directory has failed")

// placement knows which drive holds each log, and deals partitions to shards.
// The drives' contents are the record of the first; the second is not stored.
type placement struct {
	drives []*drive
	shards []*shard.Shard

	adoptions batcher[origin]
	discards  batcher[wal.ID]
	removals  batcher[meta.TopicID]

	mu        sync.Mutex          // not held during I/O
	holders   map[wal.ID][]*drive // one each, unless someone has copied a log
	nextShard int
}

type drive struct {
	*wal.Drive
	writers []*wal.Writer // by shard index
	logs    int
}

// origin is a log to make.
type origin struct {
	id wal.ID
	wal.Origin
}

func newPlacement(drives []*wal.Drive, shards []*shard.Shard) (*placement, error) {
	p := &placement{holders: make(map[wal.ID][]*drive), shards: shards}
	p.adoptions.write, p.discards.write, p.removals.write = p.adoptAll, p.remove, p.removeTopics
	for _, opened := range drives {
		d := &drive{Drive: opened}
		for _, s := range shards {
			writer, err := s.Writer(opened)
			if err != nil {
				return nil, fmt.Errorf("start a journal in %s: %w", opened.Path(), err)
			}
			d.writers = append(d.writers, writer)
		}
		for _, id := range opened.Logs() {
			p.put(id, d)
		}
		p.drives = append(p.drives, d)
	}
	return p, nil
}

func (p *placement) put(id wal.ID, d *drive) {
	p.holders[id] = append(p.holders[id], d)
	d.logs++
}

func (p *placement) has(id wal.ID) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.holders[id]) > 0
}

// logs returns each log's directory.
func (p *placement) logs() map[wal.ID]string {
	p.mu.Lock()
	defer p.mu.Unlock()
	paths := make(map[wal.ID]string, len(p.holders))
	for id, holders := range p.holders {
		paths[id] = holders[0].Path()
	}
	return paths
}

// works reports whether any drive does.
func (p *placement) works() bool {
	return slices.ContainsFunc(p.drives, func(d *drive) bool { return d.Err() == nil })
}

func (p *placement) holder(id wal.ID) (*drive, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch holders := p.holders[id]; len(holders) {
	case 0:
		return nil, errors.New("its log is in none of the WAL directories")
	case 1:
		return holders[0], nil
	default:
		return nil, fmt.Errorf("it has a log in both %s and %s", holders[0].Path(), holders[1].Path())
	}
}

// working returns the drives that hold a log of id, and have not failed.
func (p *placement) working(id wal.ID) []*drive {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.holders[id]), func(d *drive) bool { return d.Err() != nil })
}

// aside returns the logs of id that working drives have set aside under tag.
func (p *placement) aside(id wal.ID, tag int32) (logs []*wal.StoredLog, err error) {
	for _, d := range p.drives {
		if d.Err() == nil {
			found, err := d.Aside(id, tag)
			if err != nil {
				return nil, err
			}
			logs = append(logs, found...)
		}
	}
	return logs, nil
}

// create makes empty logs. One that an unfinished attempt left behind has never served, and is used as it is.
func (p *placement) create(ids []wal.ID) error {
	return p.make(slices.DeleteFunc(slices.Clone(ids), p.has), (*drive).CreateLogs)
}

// adopt replaces any log of id, which must not be loaded, by one that goes on from an origin. It does not stop waiting
// for the disk, since the log must not be replaced later under another attempt.
func (p *placement) adopt(ctx context.Context, id wal.ID, from wal.Origin) error {
	return p.adoptions.do(context.WithoutCancel(ctx), origin{id, from})
}

func (p *placement) adoptAll(all []origin) error {
	var empty []wal.ID
	origins := map[wal.ID]wal.Origin{}
	for _, o := range all {
		if o.EndOffset == 0 {
			empty = append(empty, o.id)
		} else {
			origins[o.id] = o.Origin
		}
	}
	continued := slices.Collect(maps.Keys(origins))
	if err := p.remove(slices.Concat(empty, continued)); err != nil {
		return err
	}
	return errors.Join(p.create(empty), p.make(continued, func(d *drive, ids []wal.ID) error {
		own := make(map[wal.ID]wal.Origin, len(ids))
		for _, id := range ids {
			own[id] = origins[id]
		}
		return d.AdoptLogs(own)
	}))
}

// make puts each log on the working drive that has the fewest.
func (p *placement) make(ids []wal.ID, add func(*drive, []wal.ID) error) error {
	working := slices.DeleteFunc(slices.Clone(p.drives), func(d *drive) bool { return d.Err() != nil })
	if len(working) == 0 && len(ids) > 0 {
		return errNoDrive
	}
	byDrive := make(map[*drive][]wal.ID)
	p.mu.Lock()
	for _, id := range ids {
		emptiest := slices.MinFunc(working, func(a, b *drive) int { return a.logs - b.logs })
		p.put(id, emptiest)
		byDrive[emptiest] = append(byDrive[emptiest], id)
	}
	p.mu.Unlock()
	for d, logs := range byDrive {
		if err := add(d, logs); err != nil {
			return errcode.Newf(kerr.KafkaStorageError, "create logs: %v", errors.Join(err, p.remove(ids)))
		}
	}
	return nil
}

// discard removes a log that is not loaded. Like adopt, it does not stop waiting.
func (p *placement) discard(ctx context.Context, id wal.ID) error {
	return p.discards.do(context.WithoutCancel(ctx), id)
}

// removeTopic removes all of a topic's logs, none of which is loaded.
func (p *placement) removeTopic(topic meta.TopicID) error {
	return p.removals.do(context.Background(), topic)
}

func (p *placement) removeTopics(topics []meta.TopicID) error {
	doomed := make(map[meta.TopicID]bool, len(topics))
	for _, topic := range topics {
		doomed[topic] = true
	}
	p.mu.Lock()
	var ids []wal.ID
	for id := range p.holders {
		if doomed[id.Topic] {
			ids = append(ids, id)
		}
	}
	p.mu.Unlock()
	return errors.Join(p.remove(ids), p.failure())
}

func (p *placement) failure() (err error) {
	for _, d := range p.drives {
		err = errors.Join(err, d.Err())
	}
	return err
}

// remove forgets logs, and deletes those that are on working drives.
func (p *placement) remove(ids []wal.ID) (err error) {
	byDrive := make(map[*drive][]wal.ID)
	p.mu.Lock()
	for _, id := range ids {
		for _, d := range p.holders[id] {
			byDrive[d] = append(byDrive[d], id)
			d.logs--
		}
		delete(p.holders, id)
	}
	p.mu.Unlock()
	for d, ids := range byDrive {
		if d.Err() == nil {
			err = errors.Join(err, d.RemoveLogs(ids))
		}
	}
	return err
}

// shardFor deals this broker's partitions in turn, which spreads each topic evenly as well as the whole. Which of the
// others it will get one day has a pattern of its own, so they go by chance.
func (p *placement) shardFor(ours bool) *shard.Shard {
	if !ours {
		return p.shards[rand.N(len(p.shards))]
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.nextShard++
	return p.shards[(p.nextShard-1)%len(p.shards)]
}
