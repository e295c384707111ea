package compat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const pollInterval = 20 * time.Millisecond

// scenario drives one client on a topic and group of its own, and after each
// step checks through other connections what the broker holds.
type scenario struct {
	t           *testing.T // the subtest under way
	ctx         context.Context
	client      client
	compression codec
	target      target
	admin       *kadm.Client
	ends        [partitions]int64 // as of the last produce
	produced    int64
}

// newScenario creates the topic, and lasts as long as t.
func newScenario(t *testing.T, b broker, c client, compression codec) *scenario {
	t.Helper()
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(b.Addr), kgo.MetadataMinAge(pollInterval))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(admin.Close)

	name := c.name + "." + compression.String()
	if _, err := admin.CreateTopic(t.Context(), partitions, 1, nil, name); err != nil {
		t.Fatalf("creating the topic: %v", err)
	}
	return &scenario{client: c, compression: compression, admin: admin, target: target{addr: b.Addr, topic: name, group: name}}
}

// runInParallel takes steps in a subtest of t, once the topic is served.
func (s *scenario) runInParallel(t *testing.T, steps func(*scenario)) {
	t.Run(s.target.topic, func(t *testing.T) {
		t.Parallel()
		ctx, cancel := context.WithTimeout(t.Context(), scenarioTimeout)
		defer cancel()
		s.t, s.ctx = t, ctx
		s.awaitStored()
		steps(s)
	})
}

// produce has the client write records, and checks how they were stored.
func (s *scenario) produce(records []record) {
	s.t.Helper()
	if err := s.client.produce(s.ctx, s.target, s.compression, records); err != nil {
		s.t.Fatalf("producing: %v", err)
	}
	s.produced += int64(len(records))
	s.awaitStored()
	s.checkCodec()
}

// transact has the client run transactions, and checks that all their records
// and markers were stored, but only the offsets of those that commit.
func (s *scenario) transact(transactions []transaction) {
	s.t.Helper()
	to, want := s.target, map[int32]int64{}
	to.group += ".input"
	// kafkajs gives up on a group coordinator that is still being created.
	s.await("the group's coordinator", func() error {
		_, err := s.admin.FetchOffsets(s.ctx, to.group)
		return err
	})
	if err := s.client.transact(s.ctx, to, transactions); err != nil {
		s.t.Fatalf("transacting: %v", err)
	}
	for _, transaction := range transactions {
		s.produced += int64(len(transaction.Records)) + partitions
		if transaction.Commit {
			want[transaction.Partition] = transaction.Offset
		}
	}
	s.awaitStored()
	s.checkCommitted(to.group, want)
}

// consume has the client read want and nothing else, and checks its commits.
func (s *scenario) consume(want []record) {
	s.t.Helper()
	s.read(want)
	ends := map[int32]int64{}
	for partition, end := range s.ends {
		ends[int32(partition)] = end
	}
	s.checkCommitted(s.target.group, ends)
}

// read is consume for a topic with markers, where clients differ in what they commit.
func (s *scenario) read(want []record) {
	s.t.Helper()
	got, err := s.client.consume(s.ctx, s.target, len(want))
	if err != nil {
		s.t.Fatalf("consuming %d records: %v", len(want), err)
	}
	if !s.client.mayReorder {
		s.checkPartitionOrder(got)
	}
	s.checkSameLines(got, want)
}

// awaitStored waits until every partition is served and together they hold all
// that was produced. Only a new topic, a restart, markers or acks=0 make it wait.
func (s *scenario) awaitStored() {
	s.t.Helper()
	s.await("the topic", func() error {
		stored, err := s.refreshEnds()
		if stored > s.produced {
			s.t.Fatalf("the topic holds %d records, but only %d were produced", stored, s.produced)
		}
		if err == nil && stored < s.produced {
			return fmt.Errorf("it holds %d records, want %d", stored, s.produced)
		}
		return err
	})
}

func (s *scenario) await(what string, ready func() error) {
	s.t.Helper()
	for err := ready(); err != nil; err = ready() {
		select {
		case <-s.ctx.Done():
			s.t.Fatalf("waiting for %s: %v", what, err)
		case <-time.After(pollInterval):
		}
	}
}

func (s *scenario) refreshEnds() (sum int64, err error) {
	listed, err := s.admin.ListEndOffsets(s.ctx, s.target.topic)
	if err := errors.Join(err, listed.Error()); err != nil {
		return 0, err
	}
	for partition := range int32(partitions) {
		end, ok := listed.Lookup(s.target.topic, partition)
		if !ok {
			return 0, fmt.Errorf("partition %d is not listed", partition)
		}
		s.ends[partition] = end.Offset
		sum += end.Offset
	}
	return sum, nil
}

// checkCodec reads the compression bits of the stored batches, because a client
// that mistrusts the broker's version ranges turns compression off and says
// nothing. Clients also send a batch plain when compressing would not shrink
// it, so a few may be.
func (s *scenario) checkCodec() {
	s.t.Helper()
	var asAsked int64
	for partition := range int32(partitions) {
		batches, err := storedBatches(s.target, partition, s.ends[partition])
		if err != nil {
			s.t.Fatalf("fetching partition %d: %v", partition, err)
		}
		if len(batches) == 0 {
			s.t.Fatalf("partition %d got no records", partition)
		}
		for _, batch := range batches {
			switch stored := codec(batch.Attributes & codecMask); stored {
			case s.compression:
				asAsked += int64(batch.NumRecords)
			case none:
			default:
				s.t.Fatalf("partition %d offset %d is stored as %v, want %v", partition, batch.FirstOffset, stored, s.compression)
			}
		}
	}
	if asAsked <= s.produced/2 {
		s.t.Fatalf("only %d of %d records are stored as %v", asAsked, s.produced, s.compression)
	}
}

func (s *scenario) checkPartitionOrder(got []record) {
	s.t.Helper()
	var last [partitions]record
	for _, r := range got {
		if previous := last[r.partition]; compareLineNumbers(previous, r) >= 0 {
			s.t.Fatalf("partition %d delivered line %s after line %s", r.partition, r.key, previous.key)
		}
		last[r.partition] = r
	}
}

func (s *scenario) checkSameLines(got, want []record) {
	s.t.Helper()
	if len(got) != len(want) {
		s.t.Fatalf("read %d records, want %d", len(got), len(want))
	}
	slices.SortFunc(got, compareLineNumbers)
	for i, r := range got {
		if r.key != want[i].key || r.value != want[i].value {
			s.t.Fatalf("read line %s as %q, want line %s as %q", r.key, r.value, want[i].key, want[i].value)
		}
	}
}

func (s *scenario) checkCommitted(group string, want map[int32]int64) {
	s.t.Helper()
	committed, err := s.admin.FetchOffsets(kadm.RequireStable(s.ctx), group)
	if err := errors.Join(err, committed.Error()); err != nil {
		s.t.Fatalf("fetching the group's offsets: %v", err)
	}
	got := map[int32]int64{}
	committed.Each(func(commit kadm.OffsetResponse) { got[commit.Partition] = commit.At })
	if !maps.Equal(got, want) {
		s.t.Fatalf("group %s has committed %v, want %v", group, got, want)
	}
}

// compareLineNumbers orders decimal keys by value, with the empty key first.
func compareLineNumbers(a, b record) int {
	return cmp.Or(cmp.Compare(len(a.key), len(b.key)), strings.Compare(a.key, b.key))
}
