// Package journal makes the new bytes of many logs durable with one write.
//
// A Journal is one shard's stream of numbered groups on one drive. It fills
// files in turn and reuses them once a checkpoint has retired their groups.
// Only one group is in flight at a time. So a crash can tear only the newest,
// and Replay knows that a bad group with a successor is corruption.
//
// Only package wal calls it. Apart from Open and Close, a Journal's methods run
// on the shard and never wait for the disk. It knows nothing of record batches.
package journal

import (
	"errors"
	"math/bits"
	"math/rand/v2"
	"slices"

	"golang.org/x/sys/cpu"

	"github.com/penstock-io/penstock/wal/vfs"
)

const (
	// A journal starts with one small file, and doubles while it is filling up.
	minFileBytes = 1 << 20
	maxFileBytes = 32 << 20
	// checkpointBytes of full files call for a checkpoint. The room from there
	// to maxBytes takes the commits that arrive while it runs.
	checkpointBytes = 256 << 20
	maxBytes        = 512 << 20
	maxGroupBytes   = 2 << 20

	// MaxSpaceBytes is the most that one call of Space may ask for.
	MaxSpaceBytes = minFileBytes - groupHeaderBytes
)

// Stream is what Replay must be told about a journal.
type Stream struct {
	// ID is random, so that nothing left in a reused file, not even a client's
	// record, can pass for one of the stream's groups.
	ID uint64
	// Floor is the sequence number of the first group that is not retired.
	// That group starts a file.
	Floor uint64
}

// Host is the shard that owns a journal.
type Host interface {
	// Background runs work on another goroutine, then done on the owner's thread.
	Background(work, done func())
	// WakeFD returns an eventfd that wakes the owner.
	WakeFD() int
}

// Journal writes one stream.
type Journal struct {
	pool   *Pool
	host   Host
	report func(error)
	queue  vfs.Queue // nil where the system has no asynchronous writes
	id     uint64

	full         []*file // oldest first
	current      *file   // nil when there is no room
	spare        []*file
	totalBytes   int64
	fullBytes    int64
	position     int64  // of the next group in current
	sequence     uint64 // of the next group
	currentFloor uint64 // the sequence of current's first group
	growing      bool
	starved      bool // growth failed, and is not tried again before the next Retire

	group    []byte // being formed, or in flight
	flight   flight
	fallback blockingWrite

	_ cpu.CacheLinePad // the next in memory is another shard's
}

type flight uint8

const (
	idle flight = iota
	queued
	writing // in the background
	written
)

// blockingWrite is a group's write where the queue cannot take it.
type blockingWrite struct {
	file       *file
	position   int64
	err        error
	work, done func() // made once, so that a group allocates nothing
}

// Open starts a stream. The caller must durably record j.Cut().Stream before the
// first Submit. A journal copes with getting no file, so such errors only go to
// report, which may be called on any goroutine.
func Open(pool *Pool, host Host, report func(error)) *Journal {
	j := &Journal{pool: pool, host: host, report: report, id: rand.Uint64()}
	j.group = vfs.AlignedBuffer(vfs.BlockBytes)[:groupHeaderBytes]
	if queue, err := pool.fs.NewQueue(host.WakeFD()); err == nil {
		j.queue = queue
	}
	write := &j.fallback
	write.work = func() { _, write.err = write.file.WriteAt(j.group, write.position) }
	write.done = func() { j.flight = written }
	j.adopt(j.takeFile(minFileBytes))
	return j
}

// Busy reports whether a group is in flight.
func (j *Journal) Busy() bool { return j.flight != idle }

// Growing reports whether a file is being added in the background.
func (j *Journal) Growing() bool { return j.growing }

// GroupBytes is the size of the group being formed.
func (j *Journal) GroupBytes() int { return len(j.group) }

// Usage returns the bytes that no checkpoint has retired, and those at which commits wait for one.
func (j *Journal) Usage() (usedBytes, limitBytes int64) {
	if j.starved {
		return j.fullBytes + j.position, j.totalBytes
	}
	return j.fullBytes + j.position, max(j.totalBytes, maxBytes)
}

// Space returns room for entries in the group being formed, or nil if the group
// or the journal is full. The journal must not be Busy.
func (j *Journal) Space(bytes int) []byte {
	if !j.fits(bytes) && len(j.group) == groupHeaderBytes {
		j.nextFile()
	}
	if !j.fits(bytes) {
		return nil
	}
	if need := len(j.group) + bytes; need > cap(j.group) { // a power of two leaves room for the padding too
		j.group = append(vfs.AlignedBuffer(1 << bits.Len(uint(need-1)))[:0], j.group...)
	}
	return j.group[len(j.group):][:bytes]
}

// Keep adds to the group the room that Space last returned, now filled.
func (j *Journal) Keep(space []byte) { j.group = j.group[:len(j.group)+len(space)] }

func (j *Journal) fits(bytes int) bool {
	return j.current != nil && int64(len(j.group)+bytes) <= min(maxGroupBytes, j.current.size-j.position)
}

func (j *Journal) nextFile() {
	if j.current != nil {
		j.full = append(j.full, j.current)
		j.fullBytes += j.current.size
	}
	j.current, j.position, j.currentFloor = nil, 0, j.sequence
	if last := len(j.spare) - 1; last >= 0 {
		j.current, j.spare = j.spare[last], j.spare[:last]
	}
	j.growIfShort()
}

// Submit starts writing the group, which must not be empty.
func (j *Journal) Submit() {
	j.group = sealGroup(j.group, j.id, j.sequence)
	if j.queue != nil && j.queue.Submit(j.current.File, j.group, j.position) == nil {
		j.flight = queued
	} else {
		j.flight, j.fallback.file, j.fallback.position = writing, j.current, j.position
		j.host.Background(j.fallback.work, j.fallback.done)
	}
	j.sequence++
	j.position += int64(len(j.group))
	j.growIfShort()
}

// Poll reports whether the group in flight has just finished. If it has, and
// without error, it is durable. After an error the journal may only be closed.
func (j *Journal) Poll() (done bool, err error) {
	switch j.flight {
	case queued:
		done, err = j.queue.Poll()
	case written:
		done, err = true, j.fallback.err
	case idle, writing:
	}
	if done {
		j.flight, j.group = idle, j.group[:groupHeaderBytes]
	}
	return done, err
}

// growIfShort prepares the next file while three quarters of this one remain.
func (j *Journal) growIfShort() {
	if len(j.spare) > 0 || j.growing || !j.canGrow() || j.current != nil && j.position < j.current.size/4 {
		return
	}
	j.growing = true
	size := min(max(j.totalBytes, minFileBytes), maxFileBytes)
	var added *file
	j.host.Background(func() { added = j.takeFile(size) }, func() { j.adopt(added) })
}

func (j *Journal) canGrow() bool { return !j.starved && j.totalBytes < maxBytes }

func (j *Journal) takeFile(size int64) *file {
	f, err := j.pool.take(size)
	if err != nil {
		j.report(err)
	}
	return f
}

func (j *Journal) adopt(f *file) {
	j.growing, j.starved = false, f == nil
	if f != nil {
		j.spare = append(j.spare, f)
		j.totalBytes += f.size
	}
}

// NeedsCheckpoint reports whether it is time to retire the full files.
func (j *Journal) NeedsCheckpoint() bool {
	return j.fullBytes >= checkpointBytes || len(j.full) > 0 && len(j.spare) == 0 && !j.canGrow()
}

// Cut is the part of a journal that one checkpoint retires.
type Cut struct {
	// Stream describes the journal without that part.
	Stream Stream
	files  int
}

// Cut marks the files that are full now. A new journal's Cut describes all of it.
func (j *Journal) Cut() Cut {
	return Cut{Stream: Stream{ID: j.id, Floor: j.currentFloor}, files: len(j.full)}
}

// Retire frees the files of the latest Cut for reuse. Everything submitted before
// the cut must be durable in its segment, and cut.Stream durably recorded.
func (j *Journal) Retire(cut Cut) {
	for _, f := range j.full[:cut.files] {
		j.spare = append(j.spare, f)
		j.fullBytes -= f.size
	}
	j.full = slices.Delete(j.full, 0, cut.files)
	j.starved = false
}

// Close blocks. The journal must be neither Busy nor Growing.
func (j *Journal) Close() error {
	var errs []error
	for _, f := range slices.Concat(j.full, j.spare, []*file{j.current}) {
		if f != nil {
			errs = append(errs, f.Close())
		}
	}
	if j.queue != nil {
		errs = append(errs, j.queue.Close())
	}
	return errors.Join(errs...)
}
