package restore

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/archive/mirror"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/wal"
)

var (
	savedAt       = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	orders, other = meta.TopicID{1}, meta.TopicID{2}
)

// scene is a cluster whose one partition was on node 1 at the backup, an hour ago.
type scene struct {
	backup    mirror.Backup
	clustered bool
	found     Evidence
	choices   Choices
}

func newScene() *scene {
	now := savedAt.Add(time.Hour)
	topic := &meta.Topic{ID: orders, Name: "orders", Partitions: []meta.Partition{{Epoch: 3, Owner: 1, Holder: 1, ServedEpoch: 3, Target: meta.NoNode, Vouched: true}}}
	return &scene{
		backup:    mirror.Backup{Image: meta.Image{ClusterID: "c", Topics: []*meta.Topic{topic}, NextProducerID: 1000}, SavedAt: savedAt, Clustered: true},
		clustered: true,
		found:     Evidence{Now: now, Surveys: []Survey{{NodeID: 1, ClusterID: "c", TakenAt: now}, {NodeID: 2, ClusterID: "c", TakenAt: now}}},
	}
}

func (s *scene) plan(t *testing.T) (meta.Image, Report) {
	t.Helper()
	image, report, err := Plan(s.backup, s.clustered, s.found, s.choices)
	if err != nil {
		t.Fatal(err)
	}
	return image, report
}

func TestTheNewestLogIsTheHolders(t *testing.T) {
	for name, c := range map[string]struct {
		first, second Log
		holder        int32
	}{
		"a later epoch beats a longer tail":  {Log{Epoch: 3, EndOffset: 20}, Log{Epoch: 5, EndOffset: 15}, 2},
		"an unfinished takeover loses":       {Log{Epoch: 3, EndOffset: 20}, Log{Epoch: noEpoch, EndOffset: 10}, 1},
		"an idle new owner beats an old log": {Log{Epoch: 3, EndOffset: 20}, Log{Epoch: noEpoch, EndOffset: 30}, 2},
	} {
		s := newScene()
		c.first.Topic, c.second.Topic = orders, orders
		s.found.Surveys[0].Logs, s.found.Surveys[1].Logs = []Log{c.first}, []Log{c.second}
		image, _ := s.plan(t)
		if p := image.Topics[0].Partitions[0]; p.Holder != c.holder || p.Owner != c.holder || p.Vouched {
			t.Errorf("%s: %+v", name, p)
		}
	}
}

func TestATopicWithoutATraceIsDeletedOnlyIfNothingIsMissing(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*scene)
		want   Kind
	}{
		"all is there":     {func(*scene) {}, Deleted},
		"a lost drive":     {func(s *scene) { s.found.Surveys[1].Missing = []string{"/mnt/b"} }, NoLog},
		"a lost node":      {func(s *scene) { s.choices.LostNodes = []int32{3} }, NoLog},
		"an empty store":   {func(s *scene) { s.found.StoreMissing = true }, NoLog},
		"it is in a store": {func(s *scene) { s.found.Stored = []archive.Holding{{ID: wal.ID{Topic: orders}}} }, NoLog},
	} {
		s := newScene()
		c.change(s)
		image, report := s.plan(t)
		if len(report.Differences) != 1 || report.Differences[0].Kind != c.want || (len(image.Topics) == 0) != (c.want == Deleted) {
			t.Errorf("%s: %+v", name, report)
		}
	}
}

// Any other broker would discard the log when its drive returns.
func TestALogThatWasNotFoundGoesToABrokerThatMayHaveIt(t *testing.T) {
	for name, c := range map[string]struct {
		lackADrive, lost []int32
		holder           int32
	}{
		"another broker lacks a drive": {lackADrive: []int32{2}, holder: 2},
		"so does its old owner":        {lackADrive: []int32{1, 2}, holder: 1},
		"another broker is lost":       {lost: []int32{3}, holder: 3},
		"a drive is likelier to work":  {lackADrive: []int32{2}, lost: []int32{3}, holder: 2},
	} {
		s := newScene()
		s.choices.LostNodes = c.lost
		for _, node := range c.lackADrive {
			s.found.Surveys[node-1].Missing = []string{"/mnt/b"}
		}
		image, _ := s.plan(t)
		if p := image.Topics[0].Partitions[0]; p.Holder != c.holder || p.Owner != c.holder {
			t.Errorf("%s: %+v", name, p)
		}
	}
}

func TestCountersLeapPastAllThatIsKnown(t *testing.T) {
	s := newScene()
	s.found.Surveys[0].Logs = []Log{{Topic: orders, Epoch: 9}}
	s.found.Stored = []archive.Holding{{ID: wal.ID{Topic: other, Partition: 2}, Epoch: 700_000}}
	s.choices.NoRetention = true
	image, report := s.plan(t)
	if report.LeaderEpoch != 803_600 || image.NextProducerID != 1000+1<<32+3_600_000<<16 || image.Entries.Get("registry/last_id") != "103600" {
		t.Errorf("%+v, and the last schema id %s", report, image.Entries.Get("registry/last_id"))
	}
	if len(image.Topics) != 2 || len(image.Topics[1].Partitions) != 3 || image.Topics[0].Settings["retention.ms"] != "-1" {
		t.Errorf("the topics are %+v", report)
	}
}

func TestRefusals(t *testing.T) {
	for want, change := range map[string]func(*scene){
		"is a cluster's":      func(s *scene) { s.clustered = false },
		"are for a cluster":   func(s *scene) { s.clustered, s.backup.Clustered = false, false },
		"set the clock":       func(s *scene) { s.backup.SavedAt = savedAt.Add(2 * time.Hour) },
		"node 2 belong to d":  func(s *scene) { s.found.Surveys[1].ClusterID = "d" },
		"take a new one":      func(s *scene) { s.found.Surveys[1].TakenAt = savedAt.Add(-time.Hour) },
		"given twice":         func(s *scene) { s.choices.LostNodes = []int32{2} },
		"of the nodes [1]":    func(s *scene) { s.found.Surveys = s.found.Surveys[1:] },
		"enough leader epoch": func(s *scene) { s.backup.Topics[0].Partitions[0].Epoch = math.MaxInt32 - leapMargin },
	} {
		s := newScene()
		change(s)
		if _, _, err := Plan(s.backup, s.clustered, s.found, s.choices); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
