package meta

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// Image is all the metadata that must outlive a disk. It carries a single broker's topics to the durable store and
// back, and into a new cluster.
type Image struct {
	ClusterID      string
	Topics         []*Topic
	Deleted        []*Topic
	Defaults       map[Scope]map[string]string
	Entries        Entries
	NextProducerID int64
	Version        Version
}

// Version names one state of a single broker's metadata. Copies of a data directory count alike, so Sequence alone
// cannot tell them apart once they have diverged.
type Version struct {
	Run      string // random, and new each time that the store is opened
	Sequence int64  // how many writes there have been, over all runs
}

// Image returns the part of an Image that a snapshot has.
func (s *Snapshot) Image() Image {
	return Image{
		ClusterID: s.ClusterID,
		Topics:    slices.Collect(maps.Values(s.Topics)),
		Deleted:   slices.Collect(maps.Values(s.Deleted)),
		Defaults:  s.Defaults,
		Entries:   s.Entries,
	}
}

// Snapshot returns the image as a snapshot with no members.
func (i Image) Snapshot() *Snapshot {
	s := &Snapshot{ClusterID: i.ClusterID, Topics: map[string]*Topic{}, Deleted: map[TopicID]*Topic{}, Entries: i.Entries}
	s.Defaults = map[Scope]map[string]string{}
	maps.Copy(s.Defaults, i.Defaults)
	for _, topic := range i.Topics {
		s.Topics[topic.Name] = topic
	}
	for _, topic := range i.Deleted {
		s.Deleted[topic.ID] = topic
	}
	return s
}

// CheckReservation is how every Store decides whether count producer ids can be had from first on.
func CheckReservation(first, count int64) error {
	if left := math.MaxInt64 - first; count < 1 || count > left {
		return fmt.Errorf("cannot reserve %d producer ids: the count must be from 1 to %d", count, left)
	}
	return nil
}
