// Package position turns places in a topic, as people name them, into offsets. Commands call it. It changes nothing.
package position

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// Kind is a way to name a place.
type Kind int8

// The kinds. Those with a number say what Place.Value is.
const (
	End     Kind = iota
	Start        // the oldest record that is kept
	Offset       // an offset, or if negative, a distance from the end
	Time         // the first record at or after a time, in Unix milliseconds
	Shifted      // a distance from where one is
)

// Place names an offset in each partition.
type Place struct {
	Kind  Kind
	Value int64
}

// Span is a partition's offsets that a reader of committed records can reach, and the place among them.
type Span struct {
	Start, End int64
	At         int64
}

// Find returns the span of each of a topic's partitions. A place outside a span moves to its nearer end. current is
// where a Shifted place counts from; a partition that it lacks counts from its start.
func Find(ctx context.Context, admin *kadm.Client, topic string, place Place, current kadm.OffsetResponses) (map[int32]Span, error) {
	starts, err := admin.ListStartOffsets(ctx, topic)
	if err = cmp.Or(err, starts.Error()); err != nil {
		return nil, fmt.Errorf("topic %s: %w", topic, err)
	}
	ends, err := admin.ListCommittedOffsets(ctx, topic)
	var timed kadm.ListedOffsets
	if err == nil && place.Kind == Time {
		timed, err = admin.ListOffsetsAfterMilli(ctx, max(place.Value, 0), topic)
	}
	if err = cmp.Or(err, ends.Error(), timed.Error()); err != nil {
		return nil, fmt.Errorf("topic %s: %w", topic, err)
	}
	spans := map[int32]Span{}
	for partition, start := range starts[topic] {
		span := Span{Start: start.Offset, End: max(start.Offset, ends[topic][partition].Offset)}
		switch place.Kind {
		case Start:
			span.At = span.Start
		case End:
			span.At = span.End
		case Time:
			span.At = timed[topic][partition].Offset
		case Offset:
			if span.At = place.Value; span.At < 0 {
				span.At += span.End
			}
		case Shifted:
			from := max(span.Start, current[topic][partition].At)
			span.At = from + min(place.Value, span.End-from)
		}
		span.At = min(max(span.At, span.Start), span.End)
		spans[partition] = span
	}
	return spans, nil
}

// Keep drops the partitions that are not wanted. None are wanted when all are.
func Keep(spans map[int32]Span, topic string, wanted []int32) (map[int32]Span, error) {
	if len(wanted) == 0 {
		return spans, nil
	}
	kept := map[int32]Span{}
	for _, partition := range wanted {
		span, exists := spans[partition]
		if !exists {
			return nil, fmt.Errorf("topic %s has no partition %d; its last is %d", topic, partition, len(spans)-1)
		}
		kept[partition] = span
	}
	return kept, nil
}

// ParseTime reads a moment, or how long before now it was. A time without a zone is in UTC, as all printed ones are.
func ParseTime(text string, now time.Time) (Place, error) {
	if ago, err := time.ParseDuration(text); err == nil {
		return Place{Time, now.Add(-ago.Abs()).UnixMilli()}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, "2006-01-02T15:04", "2006-01-02 15:04", time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return Place{Time, at.UnixMilli()}, nil
		}
	}
	return Place{}, fmt.Errorf("%q is not a time; write 2026-03-01, 2026-03-01T09:30:00+01:00, or how long ago, as 15m or 48h", text)
}
