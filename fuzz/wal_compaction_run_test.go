package fuzz

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/partition"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/compact"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

const (
	keyedKeys      = 24
	keyedProducers = 3
	// tinyMapBytes hold six keys, fewer than one batch may have.
	tinyMapBytes = 200
)

// A keyedRun is one life of a drive with one compacted log. It uses a walRun only
// to play the shard and its background workers.
type keyedRun struct {
	walRun
	keyed     keyedModel
	log       *wal.Log
	state     *partition.State
	compactor *wal.Compactor
	policy    compact.Policy

	compacting bool
	passes     int
	sequences  [keyedProducers]int32
}

// runKeyed recovers a disk, checks it against the model, lets live do as it likes,
// and shuts down.
func runKeyed(disk *crashfs.FS, model keyedModel, random *rand.Rand, mapBytes int, live func(*keyedRun)) (err error) {
	r := &keyedRun{
		walRun: walRun{disk: disk, random: random, now: time.UnixMilli(max(model.nowMs, 1_800_000_000_000))},
		keyed:  model, state: partition.New(), compactor: wal.NewCompactor(1, mapBytes),
		policy: compact.Policy{DeleteRetentionMs: keyedDeleteRetentionMs, MaxLagMs: math.MaxInt64, MinDirtyRatio: 0.2},
	}
	if r.keyed.retimedFrom = model.safe; len(model.batches) == 0 {
		r.keyed.retimedFrom = math.MaxInt64
	}
	if r.wakeFD, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err != nil {
		return err
	}
	defer unix.Close(r.wakeFD)
	if r.drive, err = wal.OpenDrive(disk, filepath.Join(disk.Root(), "wal"), "cluster", slog.New(slog.DiscardHandler)); err != nil {
		return err
	}
	if r.note(r.open()); r.err == nil {
		r.verify()
	}
	if r.err == nil {
		r.keyed.batches = logModel{batches: model.batches}.below(r.log.EndOffset())
		live(r)
	}
	r.close()
	return r.err
}

func (r *keyedRun) open() error {
	writer, err := r.drive.NewWriter(r)
	if err != nil {
		return err
	}
	if r.writers = append(r.writers, writer); len(r.keyed.batches) == 0 {
		r.note(r.drive.CreateLogs([]wal.ID{modelID(0)}))
	}
	if r.log, err = r.drive.OpenLog(modelID(0), r.state); err != nil {
		return err
	}
	r.log.SetLimits(wal.Limits{SegmentBytes: 2 << 10})
	writer.Attach(r.log, r)
	r.forgetCleanedAborts()
	return nil
}

func (r *keyedRun) forgetCleanedAborts() {
	r.state.ForgetAborted(func(a partition.Aborted) bool { return a.LastOffset < r.log.CleanedOffset() })
}

// promises returns the model as of now.
func (r *keyedRun) promises() keyedModel {
	m := r.keyed
	m.minStart = max(m.minStart, r.log.StartOffset())
	m.maxStart, m.safe, m.cleaned, m.nowMs = max(m.maxStart, r.log.StartOffset()), r.log.SafeOffset(), r.log.CleanedOffset(), r.now.UnixMilli()
	return m
}

func (r *keyedRun) step() {
	switch roll := r.random.IntN(216); {
	case roll < 110:
		r.produce()
	case roll < 140:
		r.endTransaction(r.random.Int64N(keyedProducers))
	case roll < 160:
		r.now = r.now.Add(time.Duration(r.random.IntN(4000)) * time.Millisecond)
	case roll < 196:
		r.compactIfDue()
	case roll < 198:
		r.advanceStart()
	case roll < 199:
		r.log.Seal()
	case roll < 200:
		r.log.Hold(r.random.Int64N(r.log.EndOffset() + 1))
	case roll < 204:
		r.exportAndPrune()
	case roll < 214:
		r.log.Hold(wal.NoHold)
		r.bringBack()
	default:
		r.keyed.maxStart = max(r.keyed.maxStart, r.stable())
		r.log.Retain(wal.Retention{Ms: -1, Bytes: r.log.Size() * 2 / 3}, 0, r.stable(), nil)
	}
	for r.random.IntN(3) > 0 {
		r.advance()
	}
}

func (r *keyedRun) stable() int64 { return r.state.StableOffset(r.log.SafeOffset()) }

func (r *keyedRun) produce() {
	records := make([]batch.Record, 1+r.random.IntN(1+r.random.IntN(10)))
	for i := range records {
		key := fmt.Append(nil, r.random.IntN(1+r.random.IntN(keyedKeys)))
		value := payload(r.random.Uint64(), 0, r.random.IntN(4)*10) // some are empty
		switch r.random.IntN(20) {
		case 0:
			key = nil
		case 1, 2, 3:
			value = nil
		}
		records[i] = batch.Record{TimestampMs: r.now.UnixMilli(), Key: key, Value: value}
	}
	producer := batch.NoProducer
	if id := r.random.Int64N(2 * keyedProducers); id < keyedProducers {
		producer = batch.Producer{ID: id, BaseSequence: r.sequences[id], Transactional: true}
		r.sequences[id] += int32(len(records))
	}
	codec := batch.None
	if r.random.IntN(4) == 0 {
		codec = batch.Codec(r.random.IntN(int(batch.Zstd) + 1))
	}
	r.appendBatch(batch.Append(nil, producer, codec, records))
}

func (r *keyedRun) endTransaction(producerID int64) {
	r.appendBatch(batch.AppendMarker(nil, batch.Marker{ProducerID: producerID, Commit: r.random.IntN(2) == 0}, r.now.UnixMilli()))
}

func (r *keyedRun) appendBatch(b batch.Batch) {
	b.SetBaseOffset(r.log.EndOffset())
	b.SetLeaderEpoch(1)
	if r.note(r.log.Append(b, r.now.UnixMilli())); r.err == nil {
		r.keyed.batches = append(r.keyed.batches, b)
		r.state.Apply(b, r.now.UnixMilli())
	}
	if r.random.IntN(4) == 0 {
		r.log.RequestCommit()
	}
}

func (r *keyedRun) advanceStart() {
	start := r.log.StartOffset()
	offset := start + r.random.Int64N(max(r.log.SafeOffset()-start, 0)/2+1)
	r.keyed.maxStart = max(r.keyed.maxStart, offset)
	r.log.AdvanceStart(offset, func(err error) {
		r.note(err)
		r.keyed.minStart = max(r.keyed.minStart, offset)
	})
}

func (r *keyedRun) compactIfDue() {
	if !r.compacting && r.log.CompactionDue(r.policy, r.stable(), r.now.UnixMilli()) {
		r.compact()
	}
}

func (r *keyedRun) compact() {
	r.compacting = true
	r.log.Compact(r.compactor, r.facts, func(err error) {
		r.note(err)
		r.forgetCleanedAborts()
		r.compacting = false
		r.passes++
	})
}

func (r *keyedRun) facts() (compact.Facts, bool) {
	facts := compact.Facts{Policy: r.policy, NowMs: r.now.UnixMilli(), StableOffset: r.stable()}
	for _, a := range r.state.AppendAborted(nil, 0, facts.StableOffset) {
		facts.Aborted = append(facts.Aborted, compact.Aborted(a))
	}
	for _, p := range r.state.Producers() {
		facts.ProducerEnds = append(facts.ProducerEnds, p.LastDataOffset)
	}
	return facts, true
}

// consume fetches the whole log, in pieces of any size. Other work goes on whenever
// it has to wait, so it then begins again.
func (r *keyedRun) consume() (read consumed, err error) {
	read.skipped = map[int64]bool{}
	for offset := r.log.StartOffset(); offset < r.log.EndOffset() && r.err == nil; {
		maxBytes := r.random.IntN(3000)
		found, err := r.log.Read(offset, r.log.EndOffset(), maxBytes)
		if errors.Is(err, wal.ErrCold) {
			r.warm(offset, maxBytes)
			return r.consume()
		}
		if errors.Is(err, wal.ErrPruned) {
			r.bringBack()
			return r.consume()
		}
		if err != nil || found.Pin == nil {
			return read, errors.Join(fmt.Errorf("nothing to read at offset %d", offset), err)
		}
		read.take(found.Bytes, r.state.AppendAborted(nil, offset, found.NextOffset))
		found.Pin.Release()
		offset = found.NextOffset
	}
	return read, r.err
}

func (r *keyedRun) warm(offset int64, maxBytes int) {
	warming := true
	r.log.Warm(offset, maxBytes, func(err error) {
		r.note(err)
		warming = false
	})
	for warming {
		r.advance()
	}
}

// verify checks the log, and returns the offsets of its records.
func (r *keyedRun) verify() map[int64]bool {
	read, err := r.consume()
	if err != nil {
		r.note(err)
		return nil
	}
	model := r.keyed
	if model.nowMs = r.now.UnixMilli(); r.recovered {
		model = r.promises()
	}
	present, err := model.check(r.log, r.state, read)
	r.note(err)
	r.recovered = true
	return present
}

// rest lets time pass, and all work finish.
func (r *keyedRun) rest(d time.Duration) {
	r.now = r.now.Add(d)
	for idle := 0; idle < 3; idle++ {
		if r.advance(); len(r.runnable) > 0 {
			idle = 0
		}
	}
}

// cleanThroughout ends every transaction, and compacts until nothing more can go.
func (r *keyedRun) cleanThroughout() {
	for id := range int64(keyedProducers) {
		r.endTransaction(id)
	}
	r.policy.MaxLagMs = 1
	r.log.Hold(wal.NoHold)
	for range 5 {
		r.rest(keyedDeleteRetentionMs * time.Millisecond)
		r.bringBack()
		for r.compact(); r.compacting && r.err == nil; r.compactIfDue() {
			r.rest(time.Second)
		}
	}
}
