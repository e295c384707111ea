package cluster

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/wal"
)

// placement knows which drive holds each log, and deals partitions to shards.
// The drives' contents are the record of the first; the second is not stored.
type placement struct {
	drives    []*drive
	holders   map[wal.ID][]*drive // one each, unless someone has copied a log
	shards    []*shard.Shard
	nextShard int
}

type drive struct {
	*wal.Drive
	writers []*wal.Writer // by shard index
	logs    int
}

func newPlacement(drives []*wal.Drive, shards []*shard.Shard) (*placement, error) {
	p := &placement{holders: make(map[wal.ID][]*drive), shards: shards}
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

// take forgets the given logs, and returns them by drive.
func (p *placement) take(ids []wal.ID) map[*drive][]wal.ID {
	byDrive := make(map[*drive][]wal.ID)
	for _, id := range ids {
		for _, d := range p.holders[id] {
			byDrive[d] = append(byDrive[d], id)
			d.logs--
		}
		delete(p.holders, id)
	}
	return byDrive
}

func (p *placement) holder(id wal.ID) (*drive, error) {
	switch holders := p.holders[id]; len(holders) {
	case 0:
		return nil, errors.New("its log is in none of the WAL directories")
	case 1:
		return holders[0], nil
	default:
		return nil, fmt.Errorf("it has a log in both %s and %s", holders[0].Path(), holders[1].Path())
	}
}

// create makes empty logs, each on the working drive that has the fewest. A log
// that an unfinished attempt left behind has never served, and is used as it is.
func (p *placement) create(ids []wal.ID) error {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id wal.ID) bool { return len(p.holders[id]) > 0 })
	byDrive := make(map[*drive][]wal.ID)
	for _, id := range ids {
		var emptiest *drive
		for _, d := range p.drives {
			if d.Err() == nil && (emptiest == nil || d.logs < emptiest.logs) {
				emptiest = d
			}
		}
		if emptiest == nil {
			p.take(ids)
			return errcode.New(kerr.KafkaStorageError, "every WAL directory has failed")
		}
		p.put(id, emptiest)
		byDrive[emptiest] = append(byDrive[emptiest], id)
	}
	for d, logs := range byDrive {
		if err := d.CreateLogs(logs); err != nil {
			return errcode.Newf(kerr.KafkaStorageError, "create logs: %v", errors.Join(err, removeLogs(p.take(ids))))
		}
	}
	return nil
}

func removeLogs(byDrive map[*drive][]wal.ID) error {
	var errs error
	for d, ids := range byDrive {
		errs = errors.Join(errs, d.RemoveLogs(ids))
	}
	return errs
}

// owner deals in turn, which spreads each topic evenly as well as the whole.
func (p *placement) owner() *shard.Shard {
	s := p.shards[p.nextShard%len(p.shards)]
	p.nextShard++
	return s
}
