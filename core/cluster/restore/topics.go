package restore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/meta"
)

var (
	keepAll = map[string]string{"retention.ms": "-1", "retention.bytes": "-1"}
	// leaveAlone overrides every default that would rewrite the records of a topic whose own settings are lost.
	leaveAlone = map[string]string{"cleanup.policy": "delete", "bufstream.archive.kind": "FLAT", "bufstream.archive.min.bytes": "-1"}
)

// planner decides on each topic.
type planner struct {
	Choices
	clustered bool
	self      int32 // the first survey's node
	epoch     int32
	// complete says that every place that could hold a log was seen, so a topic that has left no trace was deleted.
	complete    bool
	unseen      []int32 // the nodes that may have logs which no survey shows
	traces      map[meta.TopicID]*trace
	differences []Difference
}

// trace is what the WALs and the store have of one topic.
type trace struct {
	partitions int               // one more than the highest that was found
	logs       map[int32]heldLog // the newest of each partition
}

type heldLog struct {
	Log
	node int32
}

func newPlanner(clustered bool, epoch int32, found Evidence, choices Choices) *planner {
	p := &planner{
		Choices: choices, clustered: clustered, self: found.Surveys[0].NodeID, epoch: epoch,
		traces: map[meta.TopicID]*trace{}, differences: []Difference{},
	}
	for _, holding := range found.Stored {
		p.note(holding.ID.Topic, holding.ID.Partition)
	}
	for _, s := range found.Surveys {
		if len(s.Missing) > 0 {
			p.unseen = append(p.unseen, s.NodeID)
		}
		for _, log := range s.Logs {
			logs := p.note(log.Topic, log.Partition).logs
			if rival, ok := logs[log.Partition]; !ok || log.supersedes(rival.Log) {
				logs[log.Partition] = heldLog{log, s.NodeID}
			}
		}
	}
	p.unseen = append(p.unseen, choices.LostNodes...) // last, since a missing directory may only be unmounted
	p.complete = len(p.unseen) == 0 && !found.StoreMissing
	return p
}

func (p *planner) note(id meta.TopicID, partition int32) *trace {
	if p.traces[id] == nil {
		p.traces[id] = &trace{logs: map[int32]heldLog{}}
	}
	t := p.traces[id]
	t.partitions = max(t.partitions, int(partition)+1)
	return t
}

func (p *planner) report(kind Kind, topic *meta.Topic, partitions int) {
	p.differences = append(p.differences, Difference{Kind: kind, Topic: topic.Name, ID: topic.ID.String(), Partitions: partitions})
}

// fit returns the backup's topics that still exist, and then those that it lacks.
func (p *planner) fit(backup meta.Image) ([]*meta.Topic, error) {
	unknown, kept := maps.Clone(p.traces), map[string]*meta.Topic{}
	for _, topic := range backup.Deleted { // the next start finishes their removal
		delete(unknown, topic.ID)
	}
	for _, saved := range slices.SortedFunc(slices.Values(backup.Topics), byName) {
		delete(unknown, saved.ID)
		t := cmp.Or(p.traces[saved.ID], &trace{})
		if t.partitions == 0 && p.complete && !cluster.IsInternal(saved.Name) {
			p.report(Deleted, saved, len(saved.Partitions))
			continue
		}
		if added := t.partitions - len(saved.Partitions); added > 0 {
			p.report(Grown, saved, added)
		}
		kept[saved.Name] = p.place(*saved, t)
	}
	unused := maps.Clone(p.Names)
	for _, id := range slices.SortedFunc(maps.Keys(unknown), func(a, b meta.TopicID) int { return slices.Compare(a[:], b[:]) }) {
		delete(unused, id.String())
		topic, err := p.adopt(id, kept)
		if err != nil {
			return nil, err
		}
		p.report(Created, &topic, len(topic.Partitions))
		kept[topic.Name] = p.place(topic, unknown[id])
	}
	if len(unused) > 0 {
		return nil, fmt.Errorf("--name: no topic that the backup lacks has the id %s", slices.Min(slices.Collect(maps.Keys(unused))))
	}
	return slices.SortedFunc(maps.Values(kept), byName), nil
}

func byName(a, b *meta.Topic) int { return cmp.Compare(a.Name, b.Name) }

// adopt describes a topic that was created after the backup.
func (p *planner) adopt(id meta.TopicID, kept map[string]*meta.Topic) (meta.Topic, error) {
	t, name := p.traces[id], p.Names[id.String()]
	if name == "" {
		if name = t.resembles(p.complete); name == "" || kept[name] != nil {
			name = "recovered-" + id.String()
			// A coordinator sends markers by name, so under this one the transaction would never end.
			if slices.ContainsFunc(slices.Collect(maps.Values(t.logs)), func(log heldLog) bool { return log.InTransaction }) {
				return meta.Topic{}, fmt.Errorf("the topic %s was created after the backup, and has an open transaction that can end only under its own name; "+
					`find that at "topic created" in the broker's log, and give --name %[1]s=NAME`, id)
			}
		}
	}
	if err := cluster.CheckTopicName(name); err != nil {
		return meta.Topic{}, fmt.Errorf("--name: %w", err)
	}
	if other := kept[name]; other != nil {
		return meta.Topic{}, fmt.Errorf("--name: %s is the name of the topic %s", name, other.ID)
	}
	settings, count := overlay(keepAll, leaveAlone), t.partitions
	if spec := cluster.DefaultSpec(name); cluster.IsInternal(name) {
		if settings, count = spec.Overrides, int(spec.Partitions); t.partitions > count {
			return meta.Topic{}, fmt.Errorf("--name: the topic %s has more partitions than %s", id, name)
		}
	}
	return meta.Topic{ID: id, Name: name, Settings: settings, Partitions: slices.Repeat([]meta.Partition{meta.NewPartition(p.self)}, count)}, nil
}

// resembles names the internal topic that has this one's keys and size, if any does.
func (t *trace) resembles(complete bool) (name string) {
	for _, log := range t.logs {
		if log.Epoch == noEpoch {
			continue
		}
		if log.Resembles == "" || name != "" && name != log.Resembles {
			return ""
		}
		name = log.Resembles
	}
	if size := int(cluster.DefaultSpec(name).Partitions); t.partitions > size || t.partitions < size && complete {
		return ""
	}
	return name
}

// place gives each partition to the broker that has its log. All count as served and none is vouched for, so one
// whose log is gone is rebuilt only if the write buffer shows that nothing is missing.
func (p *planner) place(topic meta.Topic, t *trace) *meta.Topic {
	saved, missing := topic.Partitions, 0
	topic.Partitions = make([]meta.Partition, max(len(saved), t.partitions))
	for i := range topic.Partitions {
		was := meta.NewPartition(p.self)
		if i < len(saved) {
			was = saved[i]
		}
		holder, served := p.self, max(was.ServedEpoch, 0)
		if log, ok := t.logs[int32(i)]; ok {
			holder, served = log.node, max(served, log.Epoch)
		} else if missing++; p.clustered {
			holder = p.likelyHolder(was)
		}
		topic.Partitions[i] = meta.Partition{
			Epoch: p.epoch, Owner: holder, Holder: holder, ServedEpoch: served, Target: meta.NoNode, Pinned: was.Pinned && was.Owner == holder,
		}
	}
	if missing > 0 {
		p.report(NoLog, &topic, missing)
	}
	if p.NoRetention && !cluster.IsInternal(topic.Name) {
		topic.Settings = overlay(topic.Settings, keepAll)
	}
	return &topic
}

// likelyHolder is for a log that no survey has. Should it turn up, only its holder would keep it.
func (p *planner) likelyHolder(was meta.Partition) int32 {
	if len(p.unseen) > 0 && !slices.Contains(p.unseen, was.Owner) {
		return p.unseen[0]
	}
	return was.Owner
}

func overlay(below, above map[string]string) map[string]string {
	both := maps.Collect(maps.All(below))
	maps.Copy(both, above)
	return both
}
