// Package wal stores each partition's record batches and makes them durable.
//
// A Log is a run of segment files of plain Kafka batches, mapped into memory.
// A Writer is one shard's side of one Drive. It makes appended bytes safe by
// copying them to its journal, many logs to one write, or by syncing a large
// range in place. Now and then a checkpoint syncs the segments and frees the
// journal. After a crash the journals are replayed over the segments.
// Compaction writes new segments beside the sealed ones, and swaps them in.
//
// A partition may start before its first local segment. The owner copies Sealed
// segments to another tier and prunes them; the log keeps the partition's start and
// State for all tiers, and never touches another tier itself.
//
// Drive, View and Sealed methods block, and are never called on a shard. Writer and
// Log methods run only on their shard's thread, and never wait for a sync or a cold
// read. The package never changes a byte that it has served, never cuts a log
// below an offset that it called safe, and never retries a failed sync.
package wal

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/journal"
)

// ID names a partition's log.
type ID struct {
	Topic     [16]byte
	Partition int32
}

// String gives the id as it appears in file names.
func (id ID) String() string { return fmt.Sprintf("%x-%d", id.Topic, id.Partition) }

func (id ID) compare(other ID) int {
	return cmp.Or(bytes.Compare(id.Topic[:], other.Topic[:]), cmp.Compare(id.Partition, other.Partition))
}

// State is what the owner derives from a log's batches. The log stores
// snapshots of it, and rebuilds it in recovery.
type State interface {
	// Snapshot appends the state to dst.
	Snapshot(dst []byte) []byte
	// Restore replaces the state with a snapshot.
	Restore(snapshot []byte) error
	// Apply takes in the next batch, which was appended at nowMs.
	Apply(b batch.Batch, nowMs int64)
}

// Host is the shard that owns a Writer. It must call Writer.Turn before it
// sleeps, if it has run a done function or called a Log since the last Turn.
// The writer never reads WakeFD.
type Host = journal.Host

// Observer hears about one log, on the owner's thread, from Writer.Turn or a
// done function. It may call the log's methods.
type Observer interface {
	// Committed says that the safe offset rose.
	Committed()
	// Settled says that the Shelf has a new segment: a sealed one has got all its
	// files, or compaction or Prepend has put one in.
	Settled()
	// Failed says that the log is offline for good.
	Failed(err error)
}

// Limits say when a segment is sealed. Zero means no limit of that kind.
type Limits struct{ SegmentBytes, SegmentMs int64 }

// Retention says how much of a log to keep. -1 means no limit of that kind.
type Retention struct{ Ms, Bytes int64 }
