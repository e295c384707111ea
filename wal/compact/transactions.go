package compact

import (
	"cmp"
	"slices"

	"github.com/penstock-io/penstock/core/batch"
)

// Aborted is an aborted transaction.
type Aborted struct {
	ProducerID  int64
	FirstOffset int64
	LastOffset  int64 // the marker's
}

// abortedSet is sorted by producer and then by offset.
type abortedSet []Aborted

func compareAborted(a, b Aborted) int {
	return cmp.Or(cmp.Compare(a.ProducerID, b.ProducerID), cmp.Compare(a.LastOffset, b.LastOffset))
}

// holds reports whether b has records of an aborted transaction.
func (set abortedSet) holds(b batch.Batch) bool {
	if !b.IsTransactional() {
		return false
	}
	i, _ := slices.BinarySearchFunc(set, Aborted{ProducerID: b.ProducerID(), LastOffset: b.BaseOffset()}, compareAborted)
	return i < len(set) && set[i].ProducerID == b.ProducerID() && set[i].FirstOffset <= b.BaseOffset()
}
