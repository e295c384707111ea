package shard

import (
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal"
)

// What a steward asks of a loaded log, whether or not it serves. Each question waits for the owner.

// Extent describes a loaded log.
type Extent struct {
	StartOffset, LocalStart, SettledOffset, EndOffset int64
}

// Extent describes the log.
func (p *Partition) Extent() (e Extent, err error) {
	err = p.withLog(func() error {
		e = Extent{p.log.StartOffset(), p.log.LocalStart(), p.log.SettledOffset(), p.log.EndOffset()}
		return nil
	})
	return e, err
}

// EpochAt returns the leader epoch under which the log got offset, or -1 if it has forgotten.
func (p *Partition) EpochAt(offset int64) (epoch int32, err error) {
	err = p.withLog(func() error {
		epoch = p.state.EpochAt(offset)
		return nil
	})
	return epoch, err
}

// BytesFrom measures the local segments that end above offset.
func (p *Partition) BytesFrom(offset int64) (bytes int64, err error) {
	err = p.withLog(func() error {
		bytes = p.log.BytesFrom(offset)
		return nil
	})
	return bytes, err
}

// ScanLocal visits the local batches from an offset on, with the times at which they arrived.
func (p *Partition) ScanLocal(from int64, visit func(b batch.Batch, ingestedMs int64) error) error {
	var view *wal.View
	err := p.withLog(func() error {
		view = p.log.View(p.log.EndOffset())
		return nil
	})
	if err != nil {
		return err
	}
	defer view.Close()
	return view.ScanIngested(from, visit)
}

// Reach returns where the loaded log ends, even if it has failed, or 0 without one.
func (p *Partition) Reach() (endOffset int64) {
	p.owner.Call(func() {
		if p.log != nil {
			endOffset = p.log.EndOffset()
		}
	})
	return endOffset
}
