package compat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/tools/servers"
)

const pollInterval = 20 * time.Millisecond

// scenario drives one client on a topic and group of its own, and after each
// step checks through other connections what the broker holds.
type scenario struct {
	t           *testing.T
	ctx         context.Context
	client      client
	compression codec
	target      target
	admin       *kadm.Client
	ends        [partitions]int64 // as of the last produce
	produced    int64
}

func newScenario(t *testing.T, broker *servers.Process, c client, compression codec) *scenario {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), scenarioTimeout)
	t.Cleanup(cancel)
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(broker.Addr), kgo.MetadataMinAge(pollInterval))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(admin.Close)

	name := c.name + "." + compression.String()
	s := &scenario{
		t: t, ctx: ctx, client: c, compression: compression, admin: admin,
		target: target{addr: broker.Addr, topic: name, group: name},
	}
	if _, err := admin.CreateTopic(ctx, partitions, 1, nil, name); err != nil {
		t.Fatalf("creating the topic: %v", err)
	}
	s.awaitStored()
	return s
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

// consume has the client read want and nothing else, and checks its commits.
func (s *scenario) consume(want []record) {
	s.t.Helper()
	s.awaitStored()
	got, err := s.client.consume(s.ctx, s.target, len(want))
	if err != nil {
		s.t.Fatalf("consuming %d records: %v", len(want), err)
	}
	if !s.client.mayReorder {
		s.checkPartitionOrder(got)
	}
	s.checkSameLines(got, want)
	s.checkCommitted()
}

// awaitStored waits until every partition is served and together they hold all
// that was produced. Only a new topic, a restart or acks=0 makes it wait.
func (s *scenario) awaitStored() {
	s.t.Helper()
	for {
		stored, err := s.refreshEnds()
		if err == nil && stored == s.produced {
			return
		}
		if stored > s.produced {
			s.t.Fatalf("the topic holds %d records, but only %d were produced", stored, s.produced)
		}
		select {
		case <-s.ctx.Done():
			s.t.Fatalf("the topic holds %d records, want %d (last error: %v)", stored, s.produced, err)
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

func (s *scenario) checkCommitted() {
	s.t.Helper()
	committed, err := s.admin.FetchOffsets(s.ctx, s.target.group)
	if err := errors.Join(err, committed.Error()); err != nil {
		s.t.Fatalf("fetching the group's offsets: %v", err)
	}
	for partition, end := range s.ends {
		if commit, ok := committed.Lookup(s.target.topic, int32(partition)); !ok || commit.At != end {
			s.t.Fatalf("partition %d is committed at %d (found: %t), want %d", partition, commit.At, ok, end)
		}
	}
}

// compareLineNumbers orders decimal keys by value, with the empty key first.
func compareLineNumbers(a, b record) int {
	return cmp.Or(cmp.Compare(len(a.key), len(b.key)), strings.Compare(a.key, b.key))
}
