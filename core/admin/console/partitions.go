package console

import (
	"cmp"
	"context"
	"fmt"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/shard"
)

// partitionRef names a partition between brokers, and not one of an earlier topic of the same name.
type partitionRef struct {
	Topic meta.TopicID
	Index int32
}

// figures are shard.Figures as they travel.
type figures struct {
	Known, HistoryKnown bool
	Problem             string // why they are not known
	ArchiveProblem      string

	Shard                                int
	Start, Stable, End                   int64
	LocalBytes, BufferBytes, StoredBytes int64
	LagOffsets, LagBytes                 int64
}

func refsOf(topics ...*cluster.Topic) (refs []partitionRef) {
	for _, t := range topics {
		for i := range t.Partitions {
			refs = append(refs, partitionRef{t.ID, int32(i)})
		}
	}
	return refs
}

func ownerIn(d *cluster.Directory) func(partitionRef) int32 {
	return func(ref partitionRef) int32 { return d.ByID[ref.Topic].Assignments[ref.Index].Owner }
}

// measure gets the figures of partitions of d from their owners.
func (c *Console) measure(ctx context.Context, d *cluster.Directory, refs []partitionRef) []figures {
	return scatter(ctx, c, refs, ownerIn(d),
		func(q *question, ref partitionRef) {
			q.Subject, q.Partitions = aboutPartitions, append(q.Partitions, ref)
		},
		func(a answer) []figures { return a.Figures },
		func(why string) figures { return figures{Problem: why} })
}

func (c *Console) ownFigures(refs []partitionRef) []figures {
	var (
		d, all     = c.controller.Directory(), make([]figures, len(refs))
		unserved   = c.unserved()
		partitions []*shard.Partition
		places     []int
	)
	for i, ref := range refs {
		all[i].Problem = unserved
		if p := d.ByID[ref.Topic].Partition(ref.Index); p != nil {
			partitions, places = append(partitions, p), append(places, i)
		}
	}
	for i, f := range shard.Measure(partitions) {
		if f.Err != nil {
			continue
		}
		all[places[i]] = figures{
			Known: true, HistoryKnown: f.HistoryKnown, ArchiveProblem: textOf(f.ArchiveErr), Shard: partitions[i].Owner().Index(),
			Start: f.Bounds.Start, Stable: f.Bounds.Stable, End: f.Bounds.HighWatermark,
			LocalBytes: f.LocalBytes, BufferBytes: f.BufferBytes, StoredBytes: f.StoredBytes,
			LagOffsets: f.Backlog.LagOffsets, LagBytes: f.Backlog.LagBytes,
		}
	}
	return all
}

func (c *Console) unserved() string {
	return fmt.Sprintf("broker %d does not serve it just now", c.controller.NodeID())
}

// holdings are what some partitions hold together.
type holdings struct {
	Offsets        amount `json:"offsets"` // from start to end: the records, unless there is compaction or there are transactions
	LocalBytes     amount `json:"local_bytes"`
	BufferBytes    amount `json:"buffer_bytes"`
	StoredBytes    amount `json:"stored_bytes"`
	LagOffsets     amount `json:"lag_offsets"`
	LagBytes       amount `json:"lag_bytes"`
	Problem        string `json:"problem,omitempty"` // why the first that is not known is not
	ArchiveProblem string `json:"archive_problem,omitempty"`
}

func sumOf(all ...figures) (h holdings) {
	for _, f := range all {
		h.Offsets.add(f.End-f.Start, f.Known)
		h.LocalBytes.add(f.LocalBytes, f.Known)
		h.BufferBytes.add(f.BufferBytes, f.Known)
		h.StoredBytes.add(f.StoredBytes, f.HistoryKnown)
		h.LagOffsets.add(f.LagOffsets, f.HistoryKnown)
		h.LagBytes.add(f.LagBytes, f.HistoryKnown)
		h.Problem, h.ArchiveProblem = cmp.Or(h.Problem, f.Problem), cmp.Or(h.ArchiveProblem, f.ArchiveProblem)
	}
	return h
}
