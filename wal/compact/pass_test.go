package compact

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/core/batch"
)

// script is a log, with a pass's memory of it.
type script struct {
	t       *testing.T
	batches []batch.Batch
	end     int64
	cleaned int64
	facts   Facts
}

func newScript(t *testing.T) *script {
	return &script{t: t, facts: Facts{Policy: Policy{DeleteRetentionMs: 100}}}
}

func (s *script) add(b batch.Batch) {
	b.SetBaseOffset(s.end)
	s.batches, s.end = append(s.batches, b), b.NextOffset()
}

// write appends a batch of records such as "k=v", "k" for a tombstone and "=v" for no key.
func (s *script) write(producer batch.Producer, texts ...string) {
	var records []batch.Record
	for _, text := range texts {
		var r batch.Record
		key, value, hasValue := strings.Cut(text, "=")
		if key != "" {
			r.Key = []byte(key)
		}
		if hasValue {
			r.Value = append([]byte{}, value...)
		}
		records = append(records, r)
	}
	s.add(batch.Append(nil, producer, batch.None, records))
}

func (s *script) transact(producerID int64, commit bool, texts ...string) {
	first := s.end
	s.write(batch.Producer{ID: producerID, Transactional: true}, texts...)
	if !commit {
		s.facts.Aborted = append(s.facts.Aborted, Aborted{producerID, first, s.end})
	}
	s.add(batch.AppendMarker(nil, batch.Marker{ProducerID: producerID, Commit: commit}, 0))
}

// pass cleans the log at nowMs, and compares what is left with want.
func (s *script) pass(nowMs int64, mapBytes int, want string) {
	s.t.Helper()
	s.facts.NowMs = nowMs
	p := NewPass(s.facts, Range{Dirty: s.cleaned, End: s.end}, mapBytes)
	for _, b := range s.batches {
		if more, err := p.Learn(b); err != nil {
			s.t.Fatal(err)
		} else if !more {
			break
		}
	}
	var left []batch.Batch
	var got []string
	for _, b := range s.batches {
		out, _, err := p.Clean(b, b.NextOffset() == s.end)
		if err != nil {
			s.t.Fatal(err)
		}
		if out != nil {
			left, got = append(left, slices.Clone(out)), append(got, s.show(out))
		}
	}
	if s.batches, s.cleaned = left, p.End(); strings.Join(got, " ") != want {
		s.t.Fatalf("at %d ms: got %s, want %s", nowMs, strings.Join(got, " "), want)
	}
}

func (s *script) show(b batch.Batch) string {
	var texts []string
	err := new(batch.Reader).Each(b, func(r *batch.Record) bool {
		switch {
		case b.IsControl():
			texts = append(texts, "marker")
		case r.Value == nil:
			texts = append(texts, string(r.Key))
		default:
			texts = append(texts, fmt.Sprintf("%s=%s", r.Key, r.Value))
		}
		return true
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return fmt.Sprintf("%d%s", b.LastOffset(), texts)
}

const roomy = 1 << 16

func TestTombstoneOutlastsItsFirstCleaningAndAnEmptyValueStays(t *testing.T) {
	s := newScript(t)
	s.write(batch.NoProducer, "a=1", "b=1", "=keyless")
	s.write(batch.NoProducer, "b=")
	s.write(batch.NoProducer, "a")
	s.pass(5000, roomy, "3[b=] 4[a]")
	s.pass(5099, roomy, "3[b=] 4[a]")
	s.pass(5100, roomy, "3[b=] 4[]")
	s.write(batch.NoProducer, "c=1")
	s.pass(5100, roomy, "3[b=] 5[c=1]")
}

func TestTombstoneStaysForAnEndlessRetention(t *testing.T) {
	s := newScript(t)
	s.facts.Policy.DeleteRetentionMs = math.MaxInt64
	s.write(batch.NoProducer, "a")
	s.pass(5000, roomy, "0[a]")
	s.pass(1<<60, roomy, "0[a]")
}

func TestHorizonSetByAProducerDoesNotCount(t *testing.T) {
	s := newScript(t)
	s.write(batch.NoProducer, "a")
	s.pass(0, roomy, "0[a]")
	s.cleaned = 0 // as if the batch had come with its horizon
	s.pass(5000, roomy, "0[a]")
	s.pass(5099, roomy, "0[a]")
}

func TestAbortedRecordsShadowNothingAndMarkersOutliveTheirData(t *testing.T) {
	s := newScript(t)
	s.transact(1, true, "k=1")
	s.transact(1, false, "k=2")
	s.transact(2, false, "k")
	s.write(batch.NoProducer, "z=1")
	s.pass(0, roomy, "0[k=1] 1[marker] 3[marker] 5[marker] 6[z=1]")
	s.pass(100, roomy, "0[k=1] 1[marker] 6[z=1]")
	s.write(batch.NoProducer, "k=3")
	s.pass(1000, roomy, "1[marker] 6[z=1] 7[k=3]")
	s.pass(1100, roomy, "6[z=1] 7[k=3]")
}

func TestActiveProducerKeepsItsLastBatchAsAHeader(t *testing.T) {
	s := newScript(t)
	s.write(batch.Producer{ID: 1}, "k=1")
	s.write(batch.Producer{ID: 1, BaseSequence: 1}, "k=2", "k=3")
	s.write(batch.NoProducer, "k=4")
	s.facts.ProducerEnds = []int64{2}
	s.pass(0, roomy, "2[] 3[k=4]")
	s.facts.ProducerEnds = nil
	s.pass(0, roomy, "3[k=4]")
}

func TestFullMapEndsAPassInsideABatch(t *testing.T) {
	const threeKeys = slotsPerGroup * slotBytes
	s := newScript(t)
	s.write(batch.NoProducer, "e=1", "a=1")
	s.write(batch.NoProducer, "a=2", "b=1", "c=1", "d=1", "e")
	s.pass(0, threeKeys, "1[e=1] 6[a=2 b=1 c=1 d=1 e]")
	s.pass(1000, threeKeys, "6[a=2 b=1 c=1 d=1 e]")
	s.pass(1100, threeKeys, "6[a=2 b=1 c=1 d=1]")
}
