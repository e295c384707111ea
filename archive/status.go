package archive

import (
	"cmp"
	"errors"
	"slices"

	"github.com/penstock-io/penstock/core/config"
)

// Why a flush is refused.
var (
	ErrUnknownTopic = errors.New("there is no such topic")
	ErrDisabled     = errors.New("bufstream.archive.min.bytes=-1 stops the topic's archives")
)

// Status says where a topic's history goes, and how far behind it is, over this broker's partitions.
type Status struct {
	Topic string             `json:"topic"`
	Kind  config.ArchiveKind `json:"kind"`
	// Path is the URL below which new archives go. It is empty if they are the local segments themselves.
	Path    string `json:"path,omitempty"`
	Catalog string `json:"catalog,omitempty"`
	Table   string `json:"table,omitempty"`

	// LagOffsets and LagBytes measure what no completed archive holds yet.
	LagOffsets int64 `json:"lag_offsets"`
	LagBytes   int64 `json:"lag_bytes"`
	// UnexportedBytes are in sealed segments that should be in the store, and are not.
	UnexportedBytes int64 `json:"unexported_bytes"`
	LocalBytes      int64 `json:"local_bytes"`
	StoredBytes     int64 `json:"stored_bytes"`
	// Error is why the last attempt failed, if it did.
	Error string `json:"error,omitempty"`
}

// Add takes in the figures of another broker's partitions.
func (s *Status) Add(other Status) {
	s.LagOffsets += other.LagOffsets
	s.LagBytes += other.LagBytes
	s.UnexportedBytes += other.UnexportedBytes
	s.LocalBytes += other.LocalBytes
	s.StoredBytes += other.StoredBytes
	s.Error = cmp.Or(s.Error, other.Error)
}

// Status describes every topic, in order of name.
func (a *Archiver) Status() []Status {
	all := []Status{}
	for _, t := range a.allTopics() {
		all = append(all, t.status())
	}
	slices.SortFunc(all, func(x, y Status) int { return cmp.Compare(x.Topic, y.Topic) })
	return all
}

// StoredBytes is the size of the partition's objects in the store.
func (p *Partition) StoredBytes() int64 { return p.storedBytes.Load() }

// Err is why the last attempt to export the partition, or to archive its topic, failed, if it did.
func (p *Partition) Err() error { return cmp.Or(p.exporter.Err(), p.topic.archiver.Err()) }

// status asks the shards for fresh figures.
func (t *topic) status() Status {
	settings := t.settings.Load()
	table := tableOf(settings)
	s := Status{Topic: t.name, Kind: settings.Archive.Kind, Catalog: table.Catalog, Table: table.Name}
	if t.Durable || s.Kind != config.Flat {
		s.Path = t.Store.URL(archivePrefix(t.id, s.Kind))
	}
	failure := t.archiver.Err()
	for _, p := range t.partitions() {
		if state, err := p.log.Inspect(); err == nil {
			state.Close()
		}
		backlog := p.backlog.Load()
		s.Add(Status{
			LagOffsets: backlog.LagOffsets, LagBytes: backlog.LagBytes, UnexportedBytes: backlog.UnexportedBytes,
			LocalBytes: backlog.LocalBytes, StoredBytes: p.storedBytes.Load(),
		})
		failure = cmp.Or(p.exporter.Err(), failure)
	}
	if failure != nil {
		s.Error = failure.Error()
	}
	return s
}
