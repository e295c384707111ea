package shard

import (
	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/wal"
)

// unknownHistory stands in until the manifest has been read. It has no files, so reads of the store fail, and it says
// that nothing is archived, so nothing is let go.
var unknownHistory = new(archive.History)

type partitionArchive struct {
	tier      *archive.Partition // nil outside a tenure
	tierLog   *archivedLog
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
	if p.archiveDue(p.reportBacklog()) || len(p.history.Files) > 0 && p.log.StartOffset() > p.history.StartOffset {
		p.tier.Wake()
	}
}

// archiveDue reports whether a complete archive has yet to be written as Parquet.
func (p *Partition) archiveDue(backlog archive.Backlog) bool {
	return archive.Transcodes(p.settings) && (p.dueOffset > p.archivedOffset() || archive.Full(&p.settings.Archive, backlog.LagBytes))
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

func (p *Partition) wakeArchiver() {
	if p.tier != nil {
		p.tier.Wake()
	}
}

// hold keeps the segments that the store has no copy of as they are, while a table or a new stream may need them.
func (p *Partition) hold() {
	if archive.FeedsTable(p.settings) || p.buffered() && (p.tier == nil || p.tier.Exports()) {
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
	p.tier.ExportWait.Look(backlog.UnexportedBytes > 0, p.history.EndOffset, p.owner.nowMs)
	p.tier.ArchiveWait.Look(p.archiveDue(backlog), p.history.ArchivedOffset, p.owner.nowMs)
	return backlog
}

func (p *Partition) sealedBytesFrom(offset int64) int64 {
	return max(p.log.BytesFrom(offset)-p.log.BytesFrom(p.log.ActiveBase()), 0)
}
