package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/partition"
	"github.com/penstock-io/penstock/wal"
)

const (
	// unwanted is the tag of a log that is set aside for the operator alone. Any other is the epoch in which it served.
	unwanted = -2
	// maxRangesNamed keeps a message short. penstock wal verify names the others.
	maxRangesNamed = 10
)

// remains is what this broker knows of a log that cannot serve, from where the store ends.
type remains struct {
	log         *wal.StoredLog // nil if nothing can be read
	holes       []wal.Offsets
	endOffset   int64 // the log had reached this
	sure        bool  // and no more that was durable
	newestEpoch int32
}

// servedEpoch is the assignment's, except that a broker that is alone counts an epoch as served before it has tried.
func (o *opening) servedEpoch() int32 { return min(o.a.ServedEpoch, o.a.Epoch-1) }

// examine finds the remains. Where a drive has come back with a log that was since rebuilt, they are the newer of the two.
func (o *opening) examine(ctx context.Context, noLog error) error {
	logs, err := o.storedLogs()
	if err != nil || len(logs) == 0 && !o.holds() {
		o.salvaging = false
		return err
	}
	stored := partition.New()
	if len(o.claim.State) > 0 {
		if err := stored.Restore(o.claim.State); err != nil {
			return err
		}
	}
	best := remains{}
	for _, log := range logs {
		found, err := survey(ctx, log, o.claim.EndOffset)
		if err != nil {
			return err
		}
		replaced := found.newestEpoch >= 0 && found.newestEpoch < stored.EpochAt(o.claim.EndOffset-1)
		if !replaced && (best.log == nil || cmp.Or(cmp.Compare(found.newestEpoch, best.newestEpoch), cmp.Compare(found.endOffset, best.endOffset)) > 0) {
			best = found
		}
	}
	if len(logs) == 0 && o.loaded { // its drive has failed under this process
		end := o.partition.Reach()
		best = remains{holes: []wal.Offsets{{End: end}}, endOffset: end, sure: true}
	}
	// A log that failed to load for another reason may be fine, and one that ends early is an old copy.
	damaged := o.loaded || !o.holds() || errors.Is(noLog, wal.ErrCorrupt)
	best.sure = best.sure && damaged && len(logs) <= 1 && best.endOffset >= max(o.claim.EndOffset, o.tail.FirstOffset)
	o.remains, o.salvaging = best, best.log != nil && !o.holds()
	return nil
}

func (o *opening) holds() bool { return o.a.Holder == o.c.opts.NodeID }

// storedLogs returns the partition's logs on the working drives, or those that an unfinished rebuild has set aside.
func (o *opening) storedLogs() (logs []*wal.StoredLog, err error) {
	if o.a.Holder == meta.NoNode {
		return o.c.placement.aside(o.id, o.servedEpoch())
	}
	if !o.holds() {
		return nil, nil
	}
	for _, d := range o.c.placement.working(o.id) {
		log, err := d.Stored(o.id, o.partition.Reach())
		if err != nil {
			return nil, err
		}
		logs = append(logs, log)
	}
	return logs, nil
}

func survey(ctx context.Context, log *wal.StoredLog, from int64) (found remains, err error) {
	found = remains{log: log, sure: true, newestEpoch: noEpoch}
	found.endOffset, err = log.Walk(from, wal.Visitor{
		Batch: func(b wal.Located) error {
			if b.NextOffset() > from {
				found.newestEpoch = b.LeaderEpoch()
			}
			return ctx.Err()
		},
		Finding: func(f wal.Finding) error {
			if found.sure = found.sure && f.Kind != wal.UnknownEnd; !f.Lost.Empty() {
				found.holes = append(found.holes, f.Lost)
			}
			return nil
		},
	})
	found.holes = slices.Insert(found.holes, 0, wal.Offsets{End: log.LocalStart()})
	return found, err
}

// origin is where the rebuilt log starts: where the store ends, unless the records there were deleted.
func (o *opening) origin() wal.Origin {
	origin := o.claim.Origin
	if log := o.remains.log; log != nil && log.StartOffset() > origin.EndOffset {
		return wal.Origin{StartOffset: log.StartOffset(), EndOffset: log.StartOffset()}
	} else if log != nil {
		origin.StartOffset = max(origin.StartOffset, log.StartOffset())
	}
	return origin
}

// lost returns the offsets that are known to have been given out, and that neither the store, the stream nor the
// remains have. endOffset is where they all end.
func (o *opening) lost() (ranges []wal.Offsets, endOffset int64) {
	from := o.origin().EndOffset
	endOffset = max(from, o.remains.endOffset, o.tail.EndOffset, o.a.VouchedOffset)
	for _, hole := range append(slices.Clip(o.remains.holes), wal.Offsets{Start: o.remains.endOffset, End: endOffset}) {
		start := max(hole.Start, from)
		for _, part := range []wal.Offsets{{Start: start, End: min(hole.End, o.tail.FirstOffset)}, {Start: max(start, o.tail.EndOffset), End: hole.End}} {
			if last := len(ranges) - 1; !part.Empty() && last >= 0 && ranges[last].End == part.Start {
				ranges[last].End = part.End
			} else if !part.Empty() {
				ranges = append(ranges, part)
			}
		}
	}
	return ranges, endOffset
}

// lack says what a rebuilt log might not have of the acknowledged records.
func (o *opening) lack() error {
	if neverServed(o.a) || o.lossAccepted() {
		return nil
	}
	ranges, endOffset := o.lost()
	var lacks []string
	if o.a.Vouched { // by the last owner, which took no write beyond that
		ranges = slices.DeleteFunc(ranges, func(r wal.Offsets) bool { return r.Start >= o.a.VouchedOffset })
	}
	if len(ranges) > 0 {
		lacks = append(lacks, "offsets "+nameRanges(ranges)+" would be lost")
	}
	if !o.remains.sure && !o.a.Vouched && o.tail.Doubt != nil {
		lacks = append(lacks, fmt.Sprintf("any records from offset %d on would be lost, and their offsets used again (%v)", endOffset, o.tail.Doubt))
	}
	if !o.claim.Whole {
		lacks = append(lacks, "the store lacks its producers and transactions")
	}
	if len(lacks) == 0 {
		return nil
	}
	return errors.New(strings.Join(lacks, ", and "))
}

func nameRanges(ranges []wal.Offsets) string {
	var names []string
	for _, r := range ranges[:min(len(ranges), maxRangesNamed)] {
		names = append(names, r.String())
	}
	if rest := ranges[len(names):]; len(rest) > 0 {
		names = append(names, fmt.Sprintf("%d more ranges up to %d", len(rest), rest[len(rest)-1].End-1))
	}
	return english.WordSeries(names, "and")
}
