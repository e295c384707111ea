// Package history describes what clients did and saw during a test, and finds the
// promises that were broken in it. Only tests import it. It does no I/O, and knows
// nothing of how a broker works.
package history

import "fmt"

// Fate is what a client was told about a write.
type Fate int

// The fates.
const (
	// Unknown is that of a write that got an error or no answer. It may take effect or not.
	Unknown Fate = iota
	// Committed is that of an acknowledged write, or of a transaction whose commit was acknowledged.
	Committed
	// Aborted is that of a transaction that its producer never asked to commit.
	Aborted
)

// NoOffset stands for the offset of a record that was not acknowledged, and of a group that has none.
const NoOffset int64 = -1

// RecordID names a record. A writer numbers its records in the order in which it sends them.
type RecordID struct {
	Writer   int32
	Sequence int64
}

func (id RecordID) String() string {
	return fmt.Sprintf("record %d of writer %d", id.Sequence, id.Writer)
}

// Write is a record that was sent.
type Write struct {
	ID        RecordID
	Partition int32
	Offset    int64 // as acknowledged, or NoOffset
}

// Commit is an offset that was sent for a group. A group has one committer, whose offsets rise.
type Commit struct {
	Group  string
	Offset int64
}

// Operation takes effect as a whole or not at all: a transaction, or a lone write or commit.
type Operation struct {
	Writes        []Write
	Commit        Commit // none if Group is empty
	Transactional bool
	Fate          Fate
}

// OffsetFetch is a group's committed offset, as its committer read it between two operations.
type OffsetFetch struct {
	Group  string
	Offset int64
	// After is the offset of the last Commit that had been sent, or NoOffset.
	After int64
}

// Seen is a record that a consumer got.
type Seen struct {
	Partition int32
	Offset    int64
	ID        RecordID
}

// Reading is all that one consumer got, in order, from the start of each partition.
type Reading struct {
	Consumer      string
	ReadCommitted bool
	Records       []Seen
}

// End is how a partition was left, long after every transaction should have ended.
type End struct {
	Partition                       int32
	LastStableOffset, HighWatermark int64
}

// History is one topic's life.
type History struct {
	Operations []Operation
	// OffsetFetches are in order within each group.
	OffsetFetches []OffsetFetch
	// Readings may have been made at any time, and may stop anywhere.
	Readings []Reading
	// Final is what a new read_committed consumer got after the last operation, up to each partition's end.
	Final []Seen
	Ends  []End
}
