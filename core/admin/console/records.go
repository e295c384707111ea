package console

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
)

// maxPartitionsRead bounds the partitions whose newest records are merged.
const maxPartitionsRead = 16

type recordsView struct {
	Records []record `json:"records"` // newest first
	// Read counts the partitions that were read, and Unread those with records that were not.
	Read   int `json:"read"`
	Unread int `json:"unread"`
	// Uncommitted counts the offsets that an open transaction hides.
	Uncommitted int64 `json:"uncommitted"`
	// Older is the "before" of the next page of a single partition, if there is one.
	Older    int64    `json:"older,string,omitzero"`
	Problems []string `json:"problems"`
}

// records shows what a read_committed consumer would get. With the parameter "partition" it reads that one, below the
// offset "before"; without, it merges the newest of several by time.
func (c *Console) records(r *http.Request) (view recordsView, err error) {
	d, t, err := c.pathTopic(r)
	if err != nil {
		return view, err
	}
	only, badPartition := wholeNumber(r, "partition", -1, int64(len(t.Partitions)-1))
	before, badOffset := wholeNumber(r, "before", math.MaxInt64, math.MaxInt64)
	if err := cmp.Or(badPartition, badOffset); err != nil {
		return view, err
	}
	refs := refsOf(t)
	if only >= 0 {
		refs = refs[only : only+1]
	}
	chosen := view.choose(refs, c.measure(r.Context(), d, refs))
	tails := scatter(r.Context(), c, chosen, ownerIn(d),
		func(q *question, ref partitionRef) {
			q.Subject, q.Partitions, q.Before = aboutRecords, append(q.Partitions, ref), before
		},
		func(a answer) []tail { return a.Tails },
		func(why string) tail { return tail{Problem: why} })
	for i, found := range tails {
		view.Records = append(view.Records, found.Records...)
		view.note(chosen[i], found.Problem)
	}
	if len(refs) == 1 && len(tails) == 1 {
		view.Older = tails[0].Older
		return view, nil
	}
	slices.SortStableFunc(view.Records, func(a, b record) int { return cmp.Compare(b.TimestampMs, a.TimestampMs) })
	view.Records = view.Records[:min(len(view.Records), recordsShown)]
	return view, nil
}

// choose returns the first partitions that have something to read.
func (v *recordsView) choose(refs []partitionRef, measured []figures) (chosen []partitionRef) {
	for i, f := range measured {
		v.Uncommitted += f.End - f.Stable
		switch {
		case !f.Known:
			v.note(refs[i], f.Problem)
		case f.Stable == f.Start:
		case len(chosen) < maxPartitionsRead:
			chosen = append(chosen, refs[i])
		default:
			v.Unread++
		}
	}
	v.Read = len(chosen)
	return chosen
}

func (v *recordsView) note(ref partitionRef, problem string) {
	switch {
	case problem == "" || len(v.Problems) > bannerLines:
	case len(v.Problems) == bannerLines:
		v.Problems = append(v.Problems, "and more")
	default:
		v.Problems = append(v.Problems, fmt.Sprintf("partition %d: %s", ref.Index, problem))
	}
}
