package valkey

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/valkey-io/valkey-go"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal"
)

// maxOverdraftBytes is how much one Begin may add to a Valkey that is full. Without it a partition could
// be unable to open, and so to export what fills Valkey, for the sake of a few batches.
const maxOverdraftBytes = 16 << 20

// Tail is what a stream held when it was fenced.
type Tail struct {
	FirstOffset, EndOffset int64 // what it holds without a gap; equal if it is empty
	WriterEpoch            int32 // of the last Begin, or -1
	// Doubt is nil if the stream surely has everything that was ever confirmed from FirstOffset on.
	// Otherwise it wraps ErrGone and says why.
	Doubt error
}

// Fence shuts lower epochs out of a partition's stream, creating it if it is missing, and waits until that is
// replicated. It may be repeated with the same epoch, and changes neither the doubt nor the writer's epoch.
// If a later epoch has the stream, the error is a *FencedError.
func (b *Buffer) Fence(ctx context.Context, id wal.ID, epoch int32) (*Stream, Tail, error) {
	s := &Stream{buffer: b, id: id, keys: keysOf(b.options.Prefix, id), epoch: epoch}
	tail, err := s.fence(ctx)
	if err != nil {
		return nil, Tail{}, fmt.Errorf("fencing the write buffer: %w", err)
	}
	return s, tail, nil
}

func (s *Stream) fence(ctx context.Context) (Tail, error) {
	r, node, err := s.runScript(ctx, request{command: s.script(fenceScript), replicate: true})
	if err != nil {
		return Tail{}, err
	}
	s.token, s.trusted = r["token"], node.history
	s.checked.Store(&node.history)
	s.startEmpty(r.number("end"), r.number("added"))
	if r.number("length") > 0 {
		if err := s.inherit(ctx, r); err != nil {
			return Tail{}, err
		}
	}
	tail := Tail{FirstOffset: s.first.Load().offset, EndOffset: s.confirmed.offset, WriterEpoch: -1, Doubt: s.doubt(r, node)}
	if r["writer"] != "" {
		tail.WriterEpoch = int32(r.number("writer"))
	}
	return tail, nil
}

func (s *Stream) startEmpty(offset, entries int64) {
	s.first.Store(&cut{minID: entryID{s.epoch, offset}, offset: offset})
	s.startAt(tip{offset: offset, entries: entries})
}

func (s *Stream) startAt(t tip) {
	s.confirmed, s.appended = t, t
	s.confirmedOffset.Store(t.offset)
	s.endPosition.Store(t.position)
}

// inherit learns the stream's extent from its first and last entries. Only if they do not fit together is it read.
func (s *Stream) inherit(ctx context.Context, r report) error {
	first, firstErr := parseEntry(r["first.id"], r["first.format"], []byte(r["first.header"]))
	last, lastErr := parseEntry(r["last.id"], r["last.format"], []byte(r["last.header"]))
	if err := errors.Join(firstErr, lastErr); errors.Is(err, wal.ErrNewerFormat) {
		return err
	}
	s.torn = firstErr != nil || lastErr != nil || last.id.endOffset != s.confirmed.offset ||
		last.ordinal-first.ordinal+1 != r.number("length")
	if firstErr != nil {
		return nil //nolint:nilerr // it holds nothing that can be read, and is in doubt
	}
	s.first.Store(new(first.before()))
	end := s.confirmed
	end.position = last.position + weight(int(r.number("last.bytes")))
	if s.torn {
		end.offset = first.baseOffset
		err := s.walk(ctx, s.buffer.insist, first.baseOffset, s.confirmed.offset, func(e storedEntry, _ int64) error {
			end.offset = e.id.endOffset
			return nil
		})
		if err != nil && !errors.Is(err, ErrGone) {
			return err
		}
	}
	s.startAt(end)
	return nil
}

func (s *Stream) doubt(r report, node identity) error {
	recorded := history{run: r["run"], replication: r["history"], covered: r["covered"] == flag(true)}
	switch {
	case r["writer"] == "" || r["lost"] != "":
		return gone("Valkey does not have the stream")
	case s.torn:
		return gone(fmt.Sprintf("the stream has a gap at offset %d", s.confirmed.offset))
	case s.confirmed.offset < r.number("needs"):
		return gone(fmt.Sprintf("the stream ends at offset %d, and was being filled up to %s", s.confirmed.offset, r["needs"]))
	case !node.inherits(recorded):
		return gone("Valkey has restarted, failed over or moved the stream since its writer last checked it, and may have lost its end")
	}
	return nil
}

// Begin makes this epoch the stream's writer, and returns once the offsets [from,to), which scan yields, are
// confirmed. With keep, from is the Tail's EndOffset and the stream goes on behind what it has; otherwise it starts
// anew at from. Either way it is in doubt until it reaches to, and no longer. Begin fails if the node's history has
// changed since Fence. After a failure, fence again.
func (s *Stream) Begin(ctx context.Context, keep bool, from, to int64, scan func(add func(b batch.Batch, ingestedMs int64) error) error) error {
	if from > to || keep && from != s.confirmed.offset {
		return fmt.Errorf("a stream that ends at offset %d cannot be filled from %d to %d", s.confirmed.offset, from, to)
	}
	keep = keep && !s.torn // nothing may follow a gap
	token, h := rand.Text(), s.trusted
	begin := s.script(beginScript, s.token, token, flag(keep), decimal(from), decimal(to), h.run, h.replication, flag(h.covered))
	if _, _, err := s.runScript(ctx, request{command: begin, replicate: from == to, within: &h}); err != nil {
		return fmt.Errorf("starting to write to the write buffer: %w", err)
	}
	if s.token = token; !keep {
		s.startEmpty(from, 0)
	}
	if from < to {
		if err := s.refill(ctx, to, scan); err != nil {
			return fmt.Errorf("filling the write buffer: %w", err)
		}
	}
	s.begun = true
	return nil
}

func (s *Stream) refill(ctx context.Context, to int64, scan func(add func(batch.Batch, int64) error) error) error {
	f := filler{stream: s}
	err := scan(func(b batch.Batch, ingestedMs int64) error {
		if b.NextOffset() <= s.appended.offset {
			return fmt.Errorf("the batch at offset %d does not follow offset %d", b.BaseOffset(), s.appended.offset)
		}
		if len(f.open.value) > 0 && !f.open.takes(b, ingestedMs) {
			if err := f.flush(ctx); err != nil {
				return err
			}
		}
		s.extend(&f.open, b, ingestedMs)
		return nil
	})
	if err != nil {
		return err
	}
	if s.appended.offset != to {
		return fmt.Errorf("the log ends at offset %d, not %d", s.appended.offset, to)
	}
	if err := f.flush(ctx); err != nil {
		return err
	}
	// Replication is in order, so one write and one WAIT prove all that came before.
	proof := request{command: s.checkCommand(s.appended, nil, s.trusted), replicate: true, within: new(s.trusted)}
	if _, _, err := s.runScript(ctx, proof); err != nil {
		return err
	}
	s.startAt(s.appended)
	return nil
}

// filler writes a stream's entries one after another, before it has a shard.
type filler struct {
	stream         *Stream
	open           entry
	overdraftBytes int
}

func (f *filler) flush(ctx context.Context) error {
	s := f.stream
	id, value := entryID{s.epoch, f.open.endOffset}.String(), valkey.BinaryString(f.open.value)
	r := request{command: []string{"XADD", s.keys.stream, "NOMKSTREAM", id, formatVersion, value}, sizeBytes: len(value), within: new(s.trusted)}
	a, err := s.buffer.call(ctx, s.keys.slot, r)
	if answered(err, "OOM") && f.overdraftBytes < maxOverdraftBytes {
		f.overdraftBytes += len(value)
		r.command = []string{"EVAL", overdraftScript, "1", s.keys.stream, id, formatVersion, value}
		a, err = s.buffer.call(ctx, s.keys.slot, r)
	}
	if err != nil {
		return err
	}
	f.open.value = f.open.value[:0]
	return checkAdded(a.reply, id)
}

// checkAdded accepts only the id itself as the reply to an XADD. That an id is too small does not say who wrote it.
func checkAdded(reply valkey.ValkeyResult, id string) error {
	got, err := reply.ToString()
	if err == nil && got != id {
		return fmt.Errorf("the entry %s was stored as %s", id, got)
	}
	return err
}
