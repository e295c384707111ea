package partition

import (
	"slices"
	"sort"
)

// undefined is Kafka's answer for an epoch, an offset or a sequence that is not known.
const undefined = -1

type epochStart struct {
	epoch  int32
	offset int64
}

// epochHistory rises strictly in both epoch and offset, so only its last epoch can be without records.
type epochHistory []epochStart

// BeginEpoch records that this broker leads under epoch from the log's endOffset on.
func (s *State) BeginEpoch(epoch int32, endOffset int64) { s.epochs.begin(epoch, endOffset) }

// EpochEnd answers OffsetForLeaderEpoch for a log that ends at endOffset: the newest epoch that is not above the
// one asked for, and the offset after its last record. An epoch older than the whole history ends where the
// history starts. Epoch -1, and an epoch not yet begun, give -1, -1.
func (s *State) EpochEnd(epoch int32, endOffset int64) (found int32, end int64) {
	h := s.epochs
	next := sort.Search(len(h), func(i int) bool { return h[i].epoch > epoch })
	switch {
	case epoch == undefined || len(h) == 0 || epoch > h[len(h)-1].epoch:
		return undefined, undefined
	case next == len(h):
		return epoch, endOffset
	case next == 0:
		return epoch, h[0].offset
	default:
		return h[next-1].epoch, h[next].offset
	}
}

// EpochAt returns the epoch under which offset was or will be written, or -1 if it lies before the history.
func (s *State) EpochAt(offset int64) int32 {
	i := s.epochs.indexAt(offset)
	if i < 0 {
		return undefined
	}
	return s.epochs[i].epoch
}

// Horizon returns the offset below which Expire has made the state forget what became of the records.
func (s *State) Horizon() int64 {
	if len(s.epochs) == 0 {
		return 0
	}
	return s.epochs[0].offset
}

// indexAt returns the entry that covers offset, or -1.
func (h *epochHistory) indexAt(offset int64) int {
	return sort.Search(len(*h), func(i int) bool { return (*h)[i].offset > offset }) - 1
}

// begin drops the entries that the new one contradicts: epochs that wrote nothing, or whose records were lost.
func (h *epochHistory) begin(epoch int32, offset int64) {
	if n := len(*h); epoch < 0 || n > 0 && (*h)[n-1].epoch == epoch && (*h)[n-1].offset <= offset {
		return
	}
	*h = slices.DeleteFunc(*h, func(e epochStart) bool { return e.epoch >= epoch || e.offset >= offset })
	*h = append(*h, epochStart{epoch: epoch, offset: offset})
}

func (h *epochHistory) dropBelow(startOffset int64) {
	if i := h.indexAt(startOffset); i >= 0 {
		*h = slices.Delete(*h, 0, i)
		(*h)[0].offset = startOffset
	}
}
