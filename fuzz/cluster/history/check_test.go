package history

import (
	"slices"
	"testing"
)

var (
	plainA, plainB, unanswered, unsent = RecordID{1, 0}, RecordID{1, 1}, RecordID{1, 2}, RecordID{1, 3}
	committedA, committedB             = RecordID{2, 0}, RecordID{2, 1}
	aborted                            = RecordID{2, 2}
	doubtfulA, doubtfulB               = RecordID{2, 3}, RecordID{2, 4}
)

// sound has one of everything. The gaps in its offsets are transaction markers.
func sound() *History {
	final := []Seen{{0, 0, plainA}, {0, 1, plainB}, {0, 2, committedA}, {1, 0, committedB}, {0, 6, unanswered}}
	return &History{
		Operations: []Operation{
			{Writes: []Write{{plainA, 0, 0}}, Fate: Committed},
			{Writes: []Write{{plainB, 0, 1}}, Fate: Committed},
			{Writes: []Write{{committedA, 0, 2}, {committedB, 1, 0}}, Commit: Commit{"txn", 1}, Transactional: true, Fate: Committed},
			{Writes: []Write{{aborted, 0, 4}}, Commit: Commit{"txn", 2}, Transactional: true, Fate: Aborted},
			{Writes: []Write{{unanswered, 0, NoOffset}}},
			{Writes: []Write{{unsent, 1, NoOffset}}},
			{Writes: []Write{{doubtfulA, 0, 7}, {doubtfulB, 1, 2}}, Commit: Commit{"txn", 3}, Transactional: true},
			{Commit: Commit{"plain", 1}, Fate: Committed},
			{Commit: Commit{"plain", 2}},
		},
		OffsetFetches: []OffsetFetch{
			{"txn", NoOffset, NoOffset}, {"txn", 1, 1}, {"txn", 1, 2}, {"txn", 1, 3},
			{"plain", 1, 1}, {"plain", 1, 2}, {"plain", 2, 2},
		},
		Readings: []Reading{
			{Consumer: "committed", ReadCommitted: true, Records: slices.Clone(final[:4])},
			{Consumer: "uncommitted", Records: append(slices.Clone(final[:4]), Seen{0, 4, aborted}, Seen{0, 6, unanswered}, Seen{0, 7, doubtfulA})},
		},
		Final: final,
		Ends:  []End{{0, 9, 9}, {1, 4, 4}},
	}
}

func without(records []Seen, ids ...RecordID) []Seen {
	return slices.DeleteFunc(records, func(s Seen) bool { return slices.Contains(ids, s.ID) })
}

func TestCheck(t *testing.T) {
	const committed, uncommitted = 0, 1
	for _, test := range []struct {
		name  string
		spoil func(h *History)
		want  []Kind
	}{
		{"nothing wrong", func(*History) {}, nil},
		{"a transaction in doubt turns out committed", func(h *History) {
			h.Final = append(h.Final, Seen{0, 7, doubtfulA}, Seen{1, 2, doubtfulB})
			h.OffsetFetches[3].Offset = 3
		}, nil},
		{"a tier leaves aborted records out", func(h *History) {
			h.Readings[uncommitted].Records = without(h.Readings[uncommitted].Records, aborted)
		}, nil},

		{"an acknowledged record is gone", func(h *History) { h.Final = without(h.Final, plainB) }, []Kind{Lost}},
		{"a committed transaction is gone", func(h *History) { h.Final = without(h.Final, committedA, committedB) }, []Kind{Lost}},
		{"a record that was only consumed is gone", func(h *History) { h.Final = without(h.Final, unanswered) }, []Kind{Lost}},
		{"a transaction in doubt was visible for a while", func(h *History) {
			h.Readings[committed].Records = append(h.Readings[committed].Records, Seen{1, 2, doubtfulB})
		}, []Kind{Lost}},
		{"a retry is stored again", func(h *History) { h.Final = append(h.Final, Seen{0, 8, unanswered}) }, []Kind{Repeated}},
		{"a record is not where it was acknowledged", func(h *History) { h.Operations[2].Writes[1].Offset = 1 }, []Kind{Repeated}},
		{"a record overtakes an earlier one", func(h *History) {
			h.Operations[5].Writes[0].Partition = 0
			h.Final = slices.Insert(h.Final, 4, Seen{0, 5, unsent})
			h.Readings = nil
		}, []Kind{Reordered}},
		{"a consumer is sent back", func(h *History) {
			h.Readings[committed].Records = append(h.Readings[committed].Records, Seen{1, 0, committedB})
		}, []Kind{Reordered}},
		{"an aborted record stays visible", func(h *History) { h.Final = slices.Insert(h.Final, 4, Seen{0, 4, aborted}) }, []Kind{AbortedVisible}},
		{"an aborted record was visible once", func(h *History) {
			h.Readings[committed].Records = append(h.Readings[committed].Records, Seen{0, 4, aborted})
		}, []Kind{AbortedVisible}},
		{"half of a committed transaction", func(h *History) { h.Final = without(h.Final, committedB) }, []Kind{Lost, PartlyVisible}},
		{"half of a transaction in doubt", func(h *History) {
			h.Final = append(h.Final, Seen{0, 7, doubtfulA})
			h.OffsetFetches[3].Offset = 3
		}, []Kind{PartlyVisible}},
		{"two producers are given one offset", func(h *History) { h.Operations[6].Writes[1].Offset = 0 }, []Kind{Diverged}},
		{"a consumer got another record at an offset", func(h *History) {
			h.Readings[committed].Records = append(h.Readings[committed].Records, Seen{1, 2, unsent})
		}, []Kind{Lost, Diverged}},
		{"a consumer misses a record", func(h *History) {
			h.Readings[committed].Records = without(h.Readings[committed].Records, plainB)
		}, []Kind{Skipped}},
		{"a record that nobody sent", func(h *History) { h.Final = append(h.Final, Seen{1, 3, RecordID{9, 0}}) }, []Kind{Invented}},
		{"a record in the wrong partition", func(h *History) { h.Final = append(h.Final, Seen{0, 8, unsent}) }, []Kind{Invented}},

		{"an acknowledged offset is forgotten", func(h *History) { h.OffsetFetches[4].Offset = NoOffset }, []Kind{OffsetWentBack}},
		{"an offset that was only fetched is forgotten", func(h *History) {
			h.OffsetFetches = append(h.OffsetFetches, OffsetFetch{"plain", 1, 2})
		}, []Kind{OffsetWentBack}},
		{"a transaction's records without its offset", func(h *History) {
			h.Final = append(h.Final, Seen{0, 7, doubtfulA}, Seen{1, 2, doubtfulB})
		}, []Kind{OffsetWentBack}},
		{"a transaction's offset without its records", func(h *History) { h.OffsetFetches[3].Offset = 3 }, []Kind{AbortedVisible}},
		{"an aborted offset", func(h *History) { h.OffsetFetches[2].Offset, h.OffsetFetches[3].Offset = 2, 2 }, []Kind{AbortedVisible}},
		{"an offset that nobody sent", func(h *History) { h.OffsetFetches[6].Offset = 7 }, []Kind{Invented}},
		{"a transaction never ends", func(h *History) { h.Ends[1].LastStableOffset = 2 }, []Kind{Hanging}},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := sound()
			test.spoil(h)
			violations := Check(h)
			var got []Kind
			for _, v := range violations {
				got = append(got, v.Kind)
			}
			slices.Sort(got)
			if !slices.Equal(slices.Compact(got), test.want) {
				t.Errorf("got %q, want the kinds %q", violations, test.want)
			}
		})
	}
}
