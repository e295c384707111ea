package valkey

import (
	"context"
	"errors"
	"fmt"

	"github.com/valkey-io/valkey-go"

	"github.com/penstock-io/penstock/core/batch"
)

// XRANGE counts entries, not bytes. So a page's count follows the sizes just seen, and has a low limit
// in case they jump.
const (
	pageBytes      = 1 << 20
	maxPageEntries = 64
)

var errEnough = errors.New("the caller has read enough")

// Scan visits each batch once, from the one that holds the offset from to the Tail's end. It fails with
// ErrGone if one is missing or damaged. It is for the time before Attach.
func (s *Stream) Scan(ctx context.Context, from int64, visit func(b batch.Batch, ingestedMs int64) error) error {
	return s.walk(ctx, s.buffer.insist, from, s.ConfirmedOffset(), func(e storedEntry, reached int64) error {
		return e.eachBatch(reached, func(b batch.Batch) error { return visit(b, e.ingestedMs) })
	})
}

// Holds reports whether Read is likely to find offset, and soon. It is for the shard.
func (s *Stream) Holds(offset int64) bool {
	return !s.stalled && !s.ended && offset >= s.first.Load().offset && offset < s.confirmed.offset
}

// Read returns whole, confirmed batches, from the one that holds offset, that begin below limitOffset. Only the
// first may exceed maxBytes. It returns nil if the stream does not hold offset. Any goroutine may call it.
// It does not retry: the caller has another tier to turn to.
func (s *Stream) Read(ctx context.Context, offset, limitOffset int64, maxBytes int) (batches []byte, err error) {
	if offset < s.first.Load().offset {
		return nil, nil
	}
	limitOffset = min(limitOffset, s.ConfirmedOffset())
	err = s.walk(ctx, s.buffer.call, offset, limitOffset, func(e storedEntry, reached int64) error {
		return e.eachBatch(reached, func(b batch.Batch) error {
			if b.BaseOffset() >= limitOffset || len(batches) > 0 && len(batches)+len(b) > maxBytes {
				return errEnough
			}
			batches = append(batches, b...)
			return nil
		})
	})
	s.buffer.metrics.readBytes.Add(int64(len(batches)))
	// A trim may have overtaken the read.
	if len(batches) > 0 || errors.Is(err, errEnough) || errors.Is(err, ErrGone) || errors.Is(err, errNewHistory) {
		return batches, nil
	}
	return nil, err
}

// walk visits the entries that hold [from,to), each with the offset reached before it. Entries may overlap.
//
// An id sought in one epoch lands on the first entry of the next if that epoch ended too early. Offsets rise
// across epochs too, so seeking again in the epoch just found soon arrives.
func (s *Stream) walk(ctx context.Context, send caller, from, to int64, visit func(e storedEntry, reached int64) error) error {
	epoch, count := s.first.Load().minID.epoch, 1
	for from < to {
		page, err := s.page(ctx, send, entryID{epoch, from + 1}, count)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			return gone(fmt.Sprintf("the stream ends before offset %d", from))
		}
		var largest int
		for _, item := range page {
			e, err := parseItem(item)
			if err != nil {
				return err
			}
			if epoch = e.id.epoch; e.id.endOffset <= from {
				continue
			}
			if e.baseOffset > from {
				return gone(fmt.Sprintf("the stream lacks the offsets from %d to %d", from, e.baseOffset))
			}
			if err := visit(e, from); err != nil || e.id.endOffset >= to {
				return err
			}
			from, largest = e.id.endOffset, max(largest, len(e.value))
		}
		if largest > 0 {
			count = max(1, min(pageBytes/largest, 8*count, maxPageEntries))
		}
	}
	return nil
}

// page leaves out the entries of later epochs, and reads only under the history in which the stream was checked.
func (s *Stream) page(ctx context.Context, send caller, start entryID, count int) ([]valkey.ValkeyMessage, error) {
	a, err := send(ctx, s.keys.slot, request{
		command:   []string{"XRANGE", s.keys.stream, start.String(), decimal(int64(s.epoch)), "COUNT", decimal(int64(count))},
		sizeBytes: pageBytes, reads: true, within: s.checked.Load(),
	})
	if err != nil {
		return nil, fmt.Errorf("reading the write buffer: %w", err)
	}
	return a.reply.ToArray()
}

// parseItem reads [id, [field, value]], without copying the value.
func parseItem(item valkey.ValkeyMessage) (storedEntry, error) {
	var fields []valkey.ValkeyMessage
	parts, _ := item.ToArray()
	if len(parts) == 2 {
		fields, _ = parts[1].ToArray()
	}
	if len(fields) != 2 {
		return storedEntry{}, gone("the stream has an entry that no broker wrote")
	}
	id, idErr := parts[0].ToString()
	version, versionErr := fields[0].ToString()
	value, valueErr := fields[1].AsBytes()
	if err := errors.Join(idErr, versionErr, valueErr); err != nil {
		return storedEntry{}, err
	}
	return parseEntry(id, version, value)
}
