package cluster

import (
	"maps"
	"reflect"
	"slices"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/wal"
)

// follow applies the changes that other brokers make.
func (c *Controller) follow() {
	for {
		select {
		case <-c.opts.Store.Changed():
			c.apply()
		case <-c.ctx.Done():
			return
		}
	}
}

// apply brings the directory up to the newest metadata, and tells each partition whose assignment has changed. It
// leaves all slow work to the partitions' stewards.
func (c *Controller) apply() {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, before, old := c.opts.Store.Snapshot(), c.applied, c.Directory()
	if s == before || c.ctx.Err() != nil {
		return
	}
	next := &Directory{
		ByName: make(map[string]*Topic, len(s.Topics)), ByID: make(map[meta.TopicID]*Topic, len(s.Topics)),
		Members: map[int32]meta.Member{c.opts.NodeID: c.opts.Self}, PeerToken: s.PeerToken,
	}
	maps.Copy(next.Members, s.Members)
	next.ControllerID = slices.Min(slices.Collect(maps.Keys(next.Members)))

	var changed []*Topic
	newDefaults := !reflect.DeepEqual(s.Defaults, before.Defaults)
	for _, name := range slices.Sorted(maps.Keys(s.Topics)) {
		stored := s.Topics[name]
		t := old.ByID[stored.ID]
		if t == nil || newDefaults || stored != before.Topics[name] {
			t = c.topicFor(s, stored, t)
			changed = append(changed, t)
		}
		next.ByName[name], next.ByID[t.ID] = t, t
	}
	reconfigure(changed, old)
	c.applied = s
	c.directory.Store(next)
	for _, listener := range c.listeners {
		listener()
	}
	for _, t := range changed {
		for i, r := range t.replicas {
			r.assign(t.Assignments[i])
		}
	}
	c.removeDeleted(s, old, next)
}

// reconfigure gives the partitions that old had their topics' new settings, all in one walk.
func reconfigure(changed []*Topic, old *Directory) {
	var (
		partitions []*shard.Partition
		settings   []*config.Topic
	)
	for _, t := range changed {
		if was := old.ByID[t.ID]; was != nil && was.Settings != t.Settings {
			partitions = append(partitions, was.Partitions...)
			settings = append(settings, slices.Repeat([]*config.Topic{t.Settings}, len(was.Partitions))...)
		}
	}
	shard.Visit(partitions, func(i int, p *shard.Partition) { p.Configure(settings[i]) })
}

// unknownSettings are those of a topic that this broker cannot make sense of. The archiver has not heard of such a
// topic, so its partitions fail to open here and pass to another broker.
var unknownSettings = new(config.Topic)

// topicFor returns what replaces old, which may be nil.
func (c *Controller) topicFor(s *meta.Snapshot, stored *meta.Topic, old *Topic) *Topic {
	t := &Topic{ID: stored.ID, Name: stored.Name, Internal: IsInternal(stored.Name), Overrides: stored.Settings, Assignments: stored.Partitions}
	t.maxDecompressedBytes, t.decompressionAlarm = c.opts.Limits.DecompressedBytes, c.decompressionAlarm
	if t.Settings = unknownSettings; old != nil {
		t.Settings, t.values = old.Settings, old.values
		t.Partitions, t.replicas = slices.Clip(old.Partitions), slices.Clip(old.replicas)
	}
	// Another broker, with other defaults, may have accepted what this one cannot. A guess could delete records.
	switch settings, err := c.defaultsIn(s).Resolve(stored.Settings); {
	case err != nil:
		c.opts.Logger.Error("a topic's settings do not fit this broker's defaults", "topic", t.Name, "cause", err)
	case settings != *t.Settings:
		t.Settings = &settings
		c.opts.Archiver.Configure(t.ID, t.Name, t.Settings)
	}
	if t.Settings.ValidateReject && t.values == nil {
		t.values = c.opts.WatchValues(t.Name)
		_, _ = t.values.Cached() // starts the load, so that the first producer need not retry
	}
	for index := len(t.replicas); index < len(stored.Partitions); index++ {
		r := c.newReplica(wal.ID{Topic: t.ID, Partition: int32(index)}, t, stored.Partitions[index].Owner == c.opts.NodeID)
		t.Partitions, t.replicas = append(t.Partitions, r.partition), append(t.replicas, r)
	}
	return t
}
