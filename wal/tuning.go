package wal

import (
	"math"
	"time"
)

// Appending.
const (
	// pwriteBytes is the batch size from which one system call costs less than
	// zeroing the batch's pages and copying it through the mapping.
	pwriteBytes = 128 << 10
	// Pages are zeroed ahead of smaller appends, in aligned runs that grow with the log's speed.
	maxZeroedBytes = 256 << 10
	zeroedShare    = 8 // of the log's recent bytes
	// Disk blocks are reserved in steps that grow with the log's size and speed.
	// From reserveAheadBytes up, the next step is taken early and off the shard.
	minReserveBytes   = 16 << 10
	maxReserveBytes   = 32 << 20
	reserveAheadBytes = 1 << 20
	// maxSegmentBytes keeps positions within the 32 bits that the formats give them.
	maxSegmentBytes = math.MaxInt32
)

// Committing.
const (
	// inPlaceBytes is the amount of one log's waiting bytes from which they are
	// synced in their segment, not written a second time to the journal.
	inPlaceBytes = 128 << 10
	// maxSyncs in-place syncs run at once, but only maxLazySyncs of those that
	// no client waits for, so that they leave the disk's queue short.
	maxSyncs     = 16
	maxLazySyncs = 4
	// syncPieceBytes bounds what one sync puts in front of a journal write.
	syncPieceBytes = 8 << 20
	// A sweep commits what nobody has asked to commit.
	sweepInterval = time.Second
	sweepBytes    = 128 << 20
	// sweptGroupBytes of that join each group, so that it keeps no client waiting.
	sweptGroupBytes = 256 << 10
	// The disk is behind when this much, or anything this old, is not safe.
	behindBytes = 512 << 20
	behindAfter = 1500 * time.Millisecond
)

// Checkpointing. The journal also asks for a checkpoint when it fills up.
const (
	checkpointBytes    = 256 << 20
	checkpointInterval = time.Minute
	// checkpointPause separates the checkpoints that sealing, retention and
	// retries ask for.
	checkpointPause = time.Second
	// A checkpoint syncs one file at a time, and one more for each so many logs.
	logsPerCheckpointWorker = 256
	// flushesPerTurn logs take well under a millisecond to learn of a checkpoint.
	flushesPerTurn = 512
	// unindexedBytes is about the most that recovery reads for one writer beyond
	// the last checkpoint. Its logs share it, down to minUnindexedBytes each.
	unindexedBytes    = 512 << 20
	minUnindexedBytes = 128 << 10
)

// Reading.
const (
	indexIntervalBytes = 32 << 10
	readAheadBytes     = 1 << 20
	scanBufferBytes    = 256 << 10
	// maxWarmUps run at once for a writer. With the kernel's read-ahead that keeps a disk
	// busy, and more would only stand in its queue before the journal's writes.
	maxWarmUps = 2
	// A writer closes the segments that it has used least lately when it has
	// too many open or their indexes take too much memory, and all idle ones.
	minOpenSegments  = 16
	cachedIndexBytes = 32 << 20
	idleInterval     = time.Minute
)
