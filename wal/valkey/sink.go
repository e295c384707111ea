package valkey

import (
	"context"
	"slices"
)

// maxUnconfirmedBytes is how far a shard may run ahead of Valkey before it is Behind.
const maxUnconfirmedBytes = 16 << 20

// Host is a shard: Post runs a function on its thread, in a turn that ends with Sink.Turn.
type Host interface{ Post(func()) }

// Sink is one shard's way into the buffer. Only that shard may call it and its streams.
// None of their methods blocks, and none allocates while all is well.
type Sink struct {
	buffer *Buffer
	host   Host

	lanes            []*lane
	due              bool // some lane may be free and have a queue
	resting          []*Stream
	pool             entryPool
	appendedBytes    int64 // in this turn
	unconfirmedBytes int64 // of the streams that are not stalled
}

// NewSink returns the sink for one shard.
func (b *Buffer) NewSink(host Host) *Sink { return &Sink{buffer: b, host: host} }

// Attach gives the shard a stream on which Begin has succeeded. confirmOwner is called, off the shard, when a later
// owner's fence could have been lost. It returns nil if this epoch is still the partition's, an error that wraps
// ErrFenced if it is not, and any other error to be asked again.
func (k *Sink) Attach(s *Stream, o Observer, confirmOwner func(ctx context.Context) error) {
	if !s.begun || s.sink != nil {
		panic("valkey: a stream is attached once, after Begin")
	}
	s.sink, s.observer, s.confirmOwner = k, o, confirmOwner
	s.ledger = newLedger(*s.first.Load())
	k.buffer.streams.Store(s, struct{}{})
}

// Turn hands what has been appended to the lanes that are free. The others take it when their pipeline returns.
func (k *Sink) Turn() {
	if k.appendedBytes > 0 {
		k.buffer.budget.charge(k.appendedBytes)
		k.appendedBytes = 0
	}
	if !k.due {
		return
	}
	k.due = false
	for _, l := range k.lanes {
		l.dispatch()
	}
}

// Behind reports whether so much is unconfirmed that the shard should hold back answers that do not wait for it.
func (k *Sink) Behind() bool { return k.unconfirmedBytes > maxUnconfirmedBytes }

func (k *Sink) laneTo(n *node) *lane {
	if i := slices.IndexFunc(k.lanes, func(l *lane) bool { return l.node == n }); i >= 0 {
		return k.lanes[i]
	}
	k.lanes = slices.DeleteFunc(k.lanes, func(l *lane) bool {
		obsolete := l.node.ctx.Err() != nil && !l.busy && l.first == nil
		if obsolete {
			close(l.work)
		}
		return obsolete
	})
	l := &lane{sink: k, node: n, work: newSignal()}
	k.lanes = append(k.lanes, l)
	k.buffer.spawn(l.run)
	return l
}
