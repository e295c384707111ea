package partition

import (
	"slices"
	"sort"
)

// Aborted is a transaction whose records read_committed consumers must skip.
type Aborted struct {
	ProducerID  int64
	FirstOffset int64
	LastOffset  int64 // the marker's
}

// abortedIndex rises in FirstOffset.
type abortedIndex []abortedEntry

type abortedEntry struct {
	Aborted
	// enclosing is the position of the nearest earlier entry that ends later, or -1. A search that finds this entry
	// too old goes there, past all those between, so one long transaction does not make it read the short ones.
	enclosing int
}

// AppendAborted appends the aborted transactions that overlap the offsets from from up to but not including to,
// by rising FirstOffset.
func (s *State) AppendAborted(dst []Aborted, from, to int64) []Aborted {
	if from >= to {
		return dst
	}
	start := len(dst)
	for i := s.aborted.countBefore(to) - 1; i >= 0; {
		if entry := &s.aborted[i]; entry.LastOffset >= from {
			dst = append(dst, entry.Aborted)
			i--
		} else {
			i = entry.enclosing
		}
	}
	slices.Reverse(dst[start:])
	return dst
}

// ForgetAborted drops the aborted transactions for which gone reports that the log no longer holds their marker.
func (s *State) ForgetAborted(gone func(Aborted) bool) { s.aborted.drop(gone) }

// countBefore returns how many entries start below offset.
func (x *abortedIndex) countBefore(offset int64) int {
	return sort.Search(len(*x), func(i int) bool { return (*x)[i].FirstOffset >= offset })
}

func (x *abortedIndex) add(a Aborted) {
	i := x.countBefore(a.FirstOffset)
	*x = slices.Insert(*x, i, abortedEntry{Aborted: a})
	x.link(i)
}

func (x *abortedIndex) dropBelow(startOffset int64) {
	gone := func(a Aborted) bool { return a.LastOffset < startOffset }
	// Most calls have nothing to drop, and must not cost a pass over the whole index.
	if slices.ContainsFunc((*x)[:x.countBefore(startOffset)], func(e abortedEntry) bool { return gone(e.Aborted) }) {
		x.drop(gone)
	}
}

func (x *abortedIndex) drop(gone func(Aborted) bool) {
	*x = slices.DeleteFunc(*x, func(e abortedEntry) bool { return gone(e.Aborted) })
	if len(*x) < cap(*x)/4 {
		*x = append(abortedIndex(nil), *x...)
	}
	x.link(0)
}

// link sets enclosing in the entries from position from on.
func (x *abortedIndex) link(from int) {
	entries := *x
	for i := from; i < len(entries); i++ {
		j := i - 1
		for j >= 0 && entries[j].LastOffset < entries[i].LastOffset {
			j = entries[j].enclosing
		}
		entries[i].enclosing = j
	}
}
