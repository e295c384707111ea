// Package restore fits a backup of the metadata to logs that may be newer than it.
//
// core/broker calls it, and stores the result. It only reads. Its result must never make a broker delete a log, serve
// a partition whose records may be elsewhere, or give out a producer id, leader epoch or schema id a second time.
package restore

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/archive/mirror"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/schema/registry"
)

// Nobody knows what was given out after a backup, so each counter leaps by a margin, and by more than it can have
// risen in the time since. The second part also keeps a second restore of one backup clear of the first.
const (
	leapMargin       = 100_000 // of leader epochs and of schema ids, with one more for each second
	producerIDMargin = 1 << 32
	producerIDsPerMs = 1 << 16

	clockSlack   = 5 * time.Minute
	maxSurveyAge = 24 * time.Hour
)

// Evidence is what has outlived the metadata.
type Evidence struct {
	Surveys      []Survey // of every broker that is not lost
	Stored       []archive.Holding
	StoreMissing bool // there should be a durable store, and it is empty
	Now          time.Time
}

// Choices are the operator's.
type Choices struct {
	LostNodes   []int32           // the brokers of a cluster whose disks are gone
	Names       map[string]string // for topics that the backup lacks, by id
	NoRetention bool              // turns off every topic's retention, but not its compaction
}

// Report says how the result differs from the backup.
type Report struct {
	ClusterID   string       `json:"cluster_id"`
	SavedAt     time.Time    `json:"saved_at"`
	Topics      int          `json:"topics"`
	Partitions  int          `json:"partitions"`
	Differences []Difference `json:"differences"`

	LeaderEpoch    int32 `json:"leader_epoch"`
	NextProducerID int64 `json:"next_producer_id"`
}

// Difference is one way in which a topic is not as the backup has it.
type Difference struct {
	Kind       Kind   `json:"kind"`
	Topic      string `json:"topic"`
	ID         string `json:"topic_id"`
	Partitions int    `json:"partitions"` // how many it concerns
}

// Kind says what has happened since the backup, and what the restore does about it.
type Kind string

// The kinds of differences.
const (
	Created Kind = "created" // the topic is kept, with all its records
	Grown   Kind = "grown"   // the added partitions are kept
	Deleted Kind = "deleted" // the topic is left out
	NoLog   Kind = "no_log"  // the partitions are rebuilt from the write buffer, or stay offline
)

// Plan returns the metadata to restore. A single broker has exactly one survey, and is not clustered.
func Plan(backup mirror.Backup, clustered bool, found Evidence, choices Choices) (meta.Image, Report, error) {
	if err := errors.Join(checkOrigin(backup, clustered, found), checkNodes(backup, clustered, found, choices)); err != nil {
		return meta.Image{}, Report{}, err
	}
	age := max(found.Now.Sub(backup.SavedAt), 0)
	leap := leapMargin + int64(age.Seconds())
	epoch := int64(highestEpoch(backup, found)) + leap
	if epoch > math.MaxInt32-leapMargin {
		return meta.Image{}, Report{}, errors.New("there are not enough leader epochs left for a backup of this age")
	}
	p := newPlanner(clustered, int32(epoch), found, choices)
	image := backup.Image
	image.NextProducerID += producerIDMargin + age.Milliseconds()*producerIDsPerMs
	var topicsErr, entriesErr error
	image.Topics, topicsErr = p.fit(backup.Image)
	image.Entries, entriesErr = registry.SkipIDs(backup.Entries, leap)

	report := Report{
		ClusterID: image.ClusterID, SavedAt: backup.SavedAt, Topics: len(image.Topics), Differences: p.differences,
		LeaderEpoch: p.epoch, NextProducerID: image.NextProducerID,
	}
	for _, topic := range image.Topics {
		report.Partitions += len(topic.Partitions)
	}
	return image, report, errors.Join(topicsErr, entriesErr)
}

func checkOrigin(backup mirror.Backup, clustered bool, found Evidence) error {
	switch {
	case backup.Clustered && !clustered:
		return errors.New("the backup is a cluster's, and this configuration has no cluster.etcd_endpoints")
	case backup.SavedAt.After(found.Now.Add(clockSlack)):
		return fmt.Errorf("the backup is from %s, which this machine's clock has not reached; set the clock", backup.SavedAt.Format(time.RFC3339))
	}
	for _, s := range found.Surveys {
		switch {
		case s.ClusterID != "" && s.ClusterID != backup.ClusterID:
			return fmt.Errorf("the backup is of cluster %s, and the logs of node %d belong to %s", backup.ClusterID, s.NodeID, s.ClusterID)
		case found.Now.Sub(s.TakenAt) > maxSurveyAge || s.TakenAt.Add(clockSlack).Before(backup.SavedAt):
			return fmt.Errorf("the survey of node %d is from %s; take a new one", s.NodeID, s.TakenAt.Format(time.RFC3339))
		}
	}
	return nil
}

// checkNodes demands a word on every broker that the backup knows. One whose logs are overlooked would discard those
// that it has taken over since.
func checkNodes(backup mirror.Backup, clustered bool, found Evidence, choices Choices) error {
	accounted := slices.Clone(choices.LostNodes)
	for _, s := range found.Surveys {
		if slices.Contains(accounted, s.NodeID) {
			return fmt.Errorf("node %d is given twice; the WAL directories of this configuration are surveyed anyway", s.NodeID)
		}
		accounted = append(accounted, s.NodeID)
	}
	if !clustered {
		if len(accounted) != 1 {
			return errors.New("--survey and --lost-node are for a cluster, and this configuration has no cluster.etcd_endpoints")
		}
		return nil
	}
	unknown := map[int32]bool{}
	for _, topic := range backup.Topics {
		for _, p := range topic.Partitions {
			unknown[p.Owner], unknown[p.Holder], unknown[p.Target] = true, true, true
		}
	}
	maps.DeleteFunc(unknown, func(node int32, _ bool) bool { return node == meta.NoNode || slices.Contains(accounted, node) })
	if len(unknown) > 0 {
		return fmt.Errorf("nothing is known of the logs of the nodes %v: run penstock metadata survey on each and give its file with --survey, "+
			"or give --lost-node for one whose disks are gone", slices.Sorted(maps.Keys(unknown)))
	}
	return nil
}

// highestEpoch looks at all partitions together, since one that nobody wrote to shows nothing of its own.
func highestEpoch(backup mirror.Backup, found Evidence) (epoch int32) {
	for _, topic := range backup.Topics {
		for _, p := range topic.Partitions {
			epoch = max(epoch, p.Epoch)
		}
	}
	for _, s := range found.Surveys {
		for _, log := range s.Logs {
			epoch = max(epoch, log.Epoch)
		}
	}
	for _, holding := range found.Stored {
		epoch = max(epoch, holding.Epoch)
	}
	return epoch
}
