package partition

import "slices"

// maxEnding bounds the ended transactions that are kept while nobody asks for the stable offset.
const maxEnding = 1024

// unstableTransactions are those whose outcome consumers cannot see yet.
type unstableTransactions struct {
	open []int64 // first offsets, rising
	// ending have a marker that was not below the high watermark when that was last known. They rise in both
	// offsets, since one that starts no later than another and ends later makes the other irrelevant.
	ending []endedTransaction
}

type endedTransaction struct{ firstOffset, markerOffset int64 }

// StableOffset returns the last stable offset: every transaction that starts below it has its marker below the high
// watermark. Transactions that the high watermark has passed are forgotten, so never pass more than the real one.
func (s *State) StableOffset(highWatermark int64) int64 {
	u, stable := &s.unstable, highWatermark
	if len(u.open) > 0 {
		stable = min(stable, u.open[0])
	}
	if len(u.ending) > 0 && u.ending[0].markerOffset < highWatermark {
		u.ending = slices.DeleteFunc(u.ending, func(e endedTransaction) bool { return e.markerOffset < highWatermark })
	}
	if len(u.ending) > 0 {
		stable = min(stable, u.ending[0].firstOffset)
	}
	return stable
}

func (u *unstableTransactions) begin(firstOffset int64) { u.open = append(u.open, firstOffset) }

func (u *unstableTransactions) end(firstOffset, markerOffset int64) {
	i, _ := slices.BinarySearch(u.open, firstOffset)
	u.open = slices.Delete(u.open, i, i+1)

	for len(u.ending) > 0 && u.ending[len(u.ending)-1].firstOffset > firstOffset {
		u.ending = u.ending[:len(u.ending)-1]
	}
	if len(u.ending) == maxEnding {
		// The older half become one transaction. That can hold the stable offset back longer, but never lower it.
		u.ending[0].markerOffset = u.ending[maxEnding/2].markerOffset
		u.ending = slices.Delete(u.ending, 1, maxEnding/2+1)
	}
	u.ending = append(u.ending, endedTransaction{firstOffset: firstOffset, markerOffset: markerOffset})
}
