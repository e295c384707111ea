package shard

import (
	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/partition"
	"github.com/penstock-io/penstock/wal"
)

// unknownHistory stands in until the manifest has been read. It has no files, so reads of the store fail, and it says
// that nothing is archived, so nothing is let go.
var unknownHistory = new(archive.History)

type partitionArchive struct {
	tier      *archive.Partition
	history   *archive.History
	window    archive.Window
	dueOffset int64 // where the last archive ends whose time was up
}

// archiveIfDue ends the open archive when its time is up. It reminds the archiver of one that waits for a transaction,
// and of what retention has deleted.
func (p *Partition) archiveIfDue() {
	base := p.log.ActiveBase()
	if archive.Transcodes(p.settings) {
		base = max(p.archivedOffset(), p.dueOffset)
	}
	if p.window.Look(p.settings, p.owner.nowMs, base, p.log.EndOffset(), p.bytesFrom(base)) {
		p.completeArchive()
		p.tier.Completed()
	}
	backlog, limits := p.reportBacklog(), &p.settings.Archive
	waiting := archive.Transcodes(p.settings) && (p.dueOffset > p.archivedOffset() || backlog.LagBytes > max(limits.MaxBytes, limits.MinBytes))
	if waiting || len(p.history.Files) > 0 && p.log.StartOffset() > p.history.StartOffset {
		p.tier.Wake()
	}
}

func (p *Partition) completeArchive() {
	p.log.Seal()
	p.dueOffset = p.log.EndOffset()
}

// archivedOffset is where the records start that an archive has yet to take.
func (p *Partition) archivedOffset() int64 {
	if !p.tier.Exports() && p.settings.Archive.Kind == config.Flat {
		return p.log.ActiveBase()
	}
	return max(p.history.ArchivedOffset, p.keptOffset())
}

// keptOffset is the start of the log, or lower while deleted records have yet to reach the topic's table.
func (p *Partition) keptOffset() int64 {
	start := p.log.StartOffset()
	if !archive.FeedsTable(p.settings) {
		return start
	}
	return min(start, max(p.history.ArchivedOffset, p.state.Horizon()))
}

// holdForTable keeps the segments that the store has no copy of, whatever DeleteRecords says.
func (p *Partition) holdForTable() {
	if archive.FeedsTable(p.settings) {
		p.log.Hold(p.history.EndOffset)
	} else {
		p.log.Hold(wal.NoHold)
	}
}

// bytesFrom measures the segments that end above offset, pruned ones included.
func (p *Partition) bytesFrom(offset int64) int64 {
	return p.log.BytesFrom(offset) + p.history.BytesBetween(max(offset, p.log.StartOffset()), p.log.LocalStart())
}

func (p *Partition) reportBacklog() archive.Backlog {
	archived := p.archivedOffset()
	backlog := archive.Backlog{LagOffsets: max(p.log.EndOffset()-archived, 0), LagBytes: p.bytesFrom(archived), LocalBytes: p.log.Size()}
	if p.tier.Exports() {
		backlog.UnexportedBytes = p.sealedBytesFrom(p.history.EndOffset)
	}
	p.tier.Report(backlog)
	return backlog
}

func (p *Partition) sealedBytesFrom(offset int64) int64 {
	return max(p.log.BytesFrom(offset)-p.log.BytesFrom(p.log.ActiveBase()), 0)
}

// archivedLog is a Partition as the archiver sees it, from its own goroutines.
type archivedLog Partition

func (l *archivedLog) Inspect() (state archive.LogState, err error) {
	p := (*Partition)(l)
	err = p.inspect(NoEpoch, func() {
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
	p := (*Partition)(l)
	err = p.inspect(NoEpoch, func() {
		if force || p.window.Open() {
			p.completeArchive()
		}
		offset = p.dueOffset
	})
	return offset, err
}

func (l *archivedLog) Aborted(from, to int64) (aborted []partition.Aborted, firstOffset int64, err error) {
	p := (*Partition)(l)
	err = p.inspect(NoEpoch, func() { aborted, firstOffset = p.state.AppendAborted(nil, from, to), p.keptOffset() })
	return aborted, firstOffset, err
}

func (l *archivedLog) Publish(history *archive.History) {
	p := (*Partition)(l)
	_ = p.inspect(NoEpoch, func() { // a partition that does not serve needs none
		p.history = history
		p.holdForTable()
		p.reportBacklog()
	})
}

func (l *archivedLog) Prune(offset int64) {
	p := (*Partition)(l)
	_ = p.inspect(NoEpoch, func() { // a partition that does not serve keeps what it has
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
	p := (*Partition)(l)
	p.owner.Await(func(done func()) {
		if err = p.refusal; err != nil {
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
