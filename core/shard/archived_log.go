package shard

import (
	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/partition"
)

// archivedLog is one tenure of a Partition as the archiver sees it, from its own goroutines.
type archivedLog struct{ partition *Partition }

// inspect runs f on the shard, unless the tenure has ended.
func (l *archivedLog) inspect(f func()) error {
	return l.partition.withLog(func() error {
		if l.partition.tierLog != l {
			return errNotLeader
		}
		f()
		return nil
	})
}

func (l *archivedLog) Seal() (endOffset int64, state []byte, empty bool, err error) {
	p := l.partition
	err = l.inspect(func() {
		p.log.Seal()
		endOffset, state, empty = p.log.EndOffset(), p.state.Snapshot(nil), p.log.EndOffset() == p.log.StartOffset()
	})
	return endOffset, state, empty, err
}

func (l *archivedLog) Inspect() (state archive.LogState, err error) {
	p := l.partition
	err = l.inspect(func() {
		bounds := p.bounds()
		state = archive.LogState{
			Shelf: p.log.Shelf(), StartOffset: bounds.Start, LocalStart: p.log.LocalStart(), EndOffset: p.log.EndOffset(),
			StableOffset: p.state.StableOffset(bounds.HighWatermark), CleanedOffset: p.log.CleanedOffset(),
			KeptOffset: p.keptOffset(), DueOffset: p.dueOffset, Backlog: p.reportBacklog(),
		}
		state.Settling = p.sealedBytesFrom(state.SettledOffset()) > 0
	})
	return state, err
}

func (l *archivedLog) Complete(force bool) (offset int64, err error) {
	p := l.partition
	err = l.inspect(func() {
		if force || p.window.Open() {
			p.completeArchive()
		}
		offset = p.dueOffset
	})
	return offset, err
}

func (l *archivedLog) Aborted(from, to int64) (aborted []partition.Aborted, firstOffset int64, err error) {
	p := l.partition
	err = l.inspect(func() { aborted, firstOffset = p.state.AppendAborted(nil, from, to), p.keptOffset() })
	return aborted, firstOffset, err
}

func (l *archivedLog) Publish(history *archive.History) {
	p := l.partition
	_ = l.inspect(func() { // a tenure that has ended needs none
		p.history = history
		p.hold()
		p.securedMore()
		p.reportBacklog()
	})
}

func (l *archivedLog) Prune(offset int64) {
	p := l.partition
	_ = l.inspect(func() { // a tenure that has ended keeps what it has
		if p.settings.Compact {
			return
		}
		// Parquet has no aborted records, so consumers need not hear of them once it alone serves. That leaves out the
		// segments that go now, which a crash may bring back.
		from, to := p.history.ParquetFrom, min(p.history.ParquetTo, p.log.LocalStart())
		p.state.ForgetAborted(func(a partition.Aborted) bool { return a.FirstOffset >= from && a.LastOffset < to })
		p.log.Prune(offset)
	})
}

func (l *archivedLog) Prepend(baseOffset, generation int64, fill func(add func(batch.Batch, int64) error) error) (err error) {
	p := l.partition
	p.owner.Await(func(done func()) {
		if !p.hasLog() || p.tierLog != l {
			err = errNotLeader
			done()
			return
		}
		p.log.Prepend(baseOffset, generation, fill, func(failure error) {
			err = failure
			done()
		})
	})
	return err
}
