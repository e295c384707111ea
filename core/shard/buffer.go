package shard

import (
	"context"

	"github.com/penstock-io/penstock/wal/valkey"
)

type partitionBuffer struct {
	stream *valkey.Stream // nil unless the partition serves, and there is a write buffer

	// The active segment's base, and when it was first seen with records.
	agingBase, agingSinceMs int64
}

func (p *Partition) buffered() bool { return p.owner.sink != nil }

func (p *Partition) attachStream(stream *valkey.Stream) {
	if p.stream = stream; stream == nil {
		return
	}
	keeper, epoch := p.keeper, p.Epoch()
	p.owner.sink.Attach(stream, (*streamObserver)(p), func(ctx context.Context) error { return keeper.ConfirmOwner(ctx, epoch) })
	p.securedMore()
}

func (p *Partition) detachStream() {
	if p.stream != nil {
		p.stream.Close()
		p.stream = nil
	}
}

// confirmedOffset is the offset below which the buffer, if there is one, has everything.
func (p *Partition) confirmedOffset() int64 {
	if p.stream == nil {
		return p.log.EndOffset()
	}
	return p.stream.ConfirmedOffset()
}

// securedOffset is where the tier after the buffer ends: the store, or in local mode the synced, sealed segments. The
// stream must have all that follows, so with a buffer nothing beyond it is deleted or compacted.
func (p *Partition) securedOffset() int64 {
	if p.tier.Exports() {
		return p.history.EndOffset
	}
	return p.log.SettledOffset()
}

func (p *Partition) securedMore() {
	if p.stream != nil {
		p.stream.Release(p.securedOffset())
	}
}

// sealIfExpired lets retention reach the active segment, which it cannot delete before that is secured.
func (p *Partition) sealIfExpired() {
	base, nowMs := p.log.ActiveBase(), p.owner.nowMs
	if base != p.agingBase || base == p.log.EndOffset() || p.agingSinceMs == 0 {
		p.agingBase, p.agingSinceMs = base, nowMs
	}
	if ms := p.settings.RetentionMs; ms >= 0 && nowMs-p.agingSinceMs > ms {
		p.log.Seal()
	}
}

// writeRefusal says why the partition takes no batch just now. own is for those that the broker makes itself.
func (p *Partition) writeRefusal(own bool) error {
	switch {
	case p.quiescing:
		return errNotLeader
	case p.stream != nil:
		return p.stream.Refusal(own)
	}
	return nil
}

// behind reports whether answers that need not wait should, to slow producers to the pace of the disk and the buffer.
func (p *Partition) behind() bool {
	return p.writer.Behind() || p.stream != nil && p.owner.sink.Behind()
}

// streamObserver is a Partition as its stream sees it.
type streamObserver Partition

func (o *streamObserver) Confirmed() { (*Partition)(o).releaseWaiters() }

// Stalled answers the producers now. Their records stay hidden until the buffer has them, and a coordinator's waiters
// stay, since its state has already moved on.
func (o *streamObserver) Stalled(cause error) {
	for i := o.firstWaiter; i < len(o.waiters); i++ {
		if produced := o.waiters[i].produced; produced != nil {
			o.waiters[i].produced = nil
			produced.finish(cause)
		}
	}
}

func (o *streamObserver) Lost(cause error) {
	(*Partition)(o).stopServing(errNotLeader)
	o.keeper.Interrupted(cause)
}

func (o *streamObserver) Crowded() { o.log.Seal() }
