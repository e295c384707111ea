package shard

import "github.com/penstock-io/penstock/archive"

// Figures say how much a partition holds, and where.
type Figures struct {
	Err    error // why the partition does not serve; then nothing else is set
	Bounds Bounds

	LocalBytes, BufferBytes int64

	// HistoryKnown is false until the manifest has been read, and StoredBytes and Backlog mean nothing.
	HistoryKnown bool
	StoredBytes  int64
	Backlog      archive.Backlog
	ArchiveErr   error // why the last export or archive failed
}

// Measure returns the figures of each partition. It waits for their owners, so it is for goroutines that are not shards.
func Measure(partitions []*Partition) []Figures {
	all := make([]Figures, len(partitions))
	Visit(partitions, func(i int, p *Partition) { all[i] = p.figures() })
	return all
}

func (p *Partition) figures() Figures {
	if p.refusal != nil {
		return Figures{Err: p.refusal}
	}
	f := Figures{
		Bounds: p.bounds(), LocalBytes: p.log.Size(),
		HistoryKnown: p.history != unknownHistory, StoredBytes: p.tier.StoredBytes(), Backlog: p.reportBacklog(), ArchiveErr: p.tier.Err(),
	}
	if p.stream != nil {
		f.BufferBytes = p.stream.HeldBytes()
	}
	return f
}
