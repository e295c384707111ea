package cluster

import (
	"fmt"
	"slices"
	"sync"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/partition"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/wal"
)

// recoveriesAtOnce keeps a drive's queue busy while logs are recovered.
const recoveriesAtOnce = 16

type opening struct {
	id        wal.ID
	partition *shard.Partition
	settings  *config.Topic
}

// openTopics returns stored topics as the directory will show them, with every
// partition that it does not have yet recovered and serving.
func (c *Controller) openTopics(stored []*meta.Topic) ([]*Topic, error) {
	var (
		topics   []*Topic
		openings []opening
	)
	for _, m := range stored {
		settings, err := c.TopicDefaults().Resolve(m.Settings)
		if err != nil {
			return nil, fmt.Errorf("topic %s: %w", m.Name, err)
		}
		t := &Topic{ID: m.ID, Name: m.Name, Internal: IsInternal(m.Name), Overrides: m.Settings, Settings: &settings}
		c.opts.Archiver.Configure(t.ID, t.Name, t.Settings)
		if old := c.Directory().ByID[m.ID]; old != nil {
			t.Partitions = slices.Clone(old.Partitions)
			if *old.Settings != settings {
				reconfigure(t)
			}
		}
		for index := len(t.Partitions); index < len(m.Partitions); index++ {
			id := wal.ID{Topic: m.ID, Partition: int32(index)}
			p := shard.NewPartition(c.placement.owner(), id, m.Name, m.Partitions[index].Epoch)
			t.Partitions = append(t.Partitions, p)
			openings = append(openings, opening{id: id, partition: p, settings: t.Settings})
		}
		topics = append(topics, t)
	}

	var workers sync.WaitGroup
	queue := make(chan opening)
	for range min(recoveriesAtOnce, len(openings)) {
		workers.Go(func() {
			for o := range queue {
				if err := c.openPartition(o); err != nil {
					c.opts.Logger.Error("partition is offline", "partition", o.partition.Name(), "cause", err)
				}
			}
		})
	}
	for _, o := range openings {
		queue <- o
	}
	close(queue)
	workers.Wait()
	return topics, nil
}

// reconfigure need not wait: whatever reaches a shard after it finds the new settings.
func reconfigure(t *Topic) {
	for _, p := range t.Partitions {
		p.Owner().Post(func() { p.Configure(t.Settings) })
	}
}

func (c *Controller) openPartition(o opening) error {
	drive, err := c.placement.holder(o.id)
	if err != nil {
		return err
	}
	state := partition.New()
	log, err := drive.OpenLog(o.id, state)
	if err != nil {
		return err
	}
	owner := o.partition.Owner()
	storage := shard.Storage{Log: log, State: state, Writer: drive.writers[owner.Index()], Archiver: c.opts.Archiver}
	owner.Call(func() { o.partition.Open(storage, o.settings) })
	return nil
}
