package differential

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

func TestARunFindsAPlantedDifference(t *testing.T) {
	report, err := Run(t.Context(), Options{
		Reference: startPenstock(t, "plain", 1, PenstockConfig),
		Subject:   startPenstock(t, "planted", 1, PenstockConfig+"\ntopic_defaults: {num.partitions: 2}"),
		Seed:      7, Requests: 1000,
	})
	if err != nil {
		t.Fatal(err)
	}
	for kind, d := range report.Differences {
		if strings.Contains(kind, "Partitions") && strings.Contains(d.Example, "-seed 7 -sequence ") && strings.Contains(d.Example, "planted: {") {
			return
		}
	}
	t.Errorf("the run did not report the partitions: %s", report.Summary())
}

func fetched(edit func(*fetchedPartition)) answer {
	records := batch.Append(nil, batch.NoProducer, batch.None, []batch.Record{{Value: []byte("value")}})
	p := fetchedPartition{HighWatermark: 1, LastStableOffset: 1, RecordBatches: records}
	edit(&p)
	return answer{resp: &kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{{Topic: "t", Partitions: []fetchedPartition{p}}}}}
}

func TestExceptionsExcuseOnlyTheirOwnDifference(t *testing.T) {
	type aborted = []kmsg.FetchResponseTopicPartitionAbortedTransaction
	same := func(*fetchedPartition) {}
	refused := func(e *kerr.Error) func(*fetchedPartition) {
		return func(p *fetchedPartition) { *p = fetchedPartition{ErrorCode: e.Code} }
	}
	cutBatch := func(p *fetchedPartition) { p.RecordBatches = slices.Concat(p.RecordBatches, p.RecordBatches[:20]) }

	for name, test := range map[string]struct {
		kafka, penstock func(*fetchedPartition)
		wantPath        string // empty if they agree
	}{
		"equal answers":     {same, same, ""},
		"an offset":         {same, func(p *fetchedPartition) { p.HighWatermark++ }, "HighWatermark"},
		"a record's byte":   {same, func(p *fetchedPartition) { p.RecordBatches[len(p.RecordBatches)-2]++ }, "RecordBatches"},
		"null and empty":    {same, func(p *fetchedPartition) { p.AbortedTransactions = aborted{} }, "AbortedTransactions"},
		"a piece of batch":  {cutBatch, same, ""},
		"a missing batch":   {cutBatch, func(p *fetchedPartition) { p.RecordBatches = []byte{} }, "RecordBatches"},
		"a missing abort":   {func(p *fetchedPartition) { p.AbortedTransactions = aborted{{ProducerID: 5}} }, same, "AbortedTransactions"},
		"a precise code":    {refused(kerr.UnknownServerError), refused(kerr.InvalidRequest), ""},
		"an imprecise code": {refused(kerr.InvalidRequest), refused(kerr.UnknownServerError), "ErrorCode"},
		"no refusal":        {refused(kerr.UnknownServerError), same, "ErrorCode"},
	} {
		opts := Options{Reference: Broker{Kafka: true}}
		s := &sequence{run: &run{Options: opts, report: newReport(opts)}, number: 1, clues: newClues()}
		gotPath := ""
		if m := s.excuse(&exchange{req: kmsg.NewPtrFetchRequest(), want: fetched(test.kafka), got: fetched(test.penstock)}); m != nil {
			gotPath = strings.TrimPrefix(m.path, ".Topics.Partitions.")
		}
		if gotPath != test.wantPath {
			t.Errorf("%s: the answers differ at %q, want %q", name, gotPath, test.wantPath)
		}
	}
}

func TestStandInsKeepBatchesAsValidAsTheyWere(t *testing.T) {
	m := newIDs("c")
	standIn := m.producers.translate(42, fromBroker)
	for _, damaged := range []bool{false, true} {
		b := batch.Batch(batch.Append(nil, batch.Producer{ID: standIn}, batch.None, []batch.Record{{}}))
		if damaged {
			b[checksumAt] ^= 1
		}
		m.translate(&sentPartition{Records: b}, toBroker)
		if b.ProducerID() != 42 || b.ChecksumOK() == damaged {
			t.Errorf("damaged %v: got %s", damaged, renderBatch(b))
		}
	}
}
