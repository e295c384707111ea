package history

import (
	"fmt"
	"slices"
)

// Kind is a way to break a promise.
type Kind string

// The kinds.
const (
	Lost           Kind = "lost"
	Repeated       Kind = "repeated"
	Reordered      Kind = "reordered"
	AbortedVisible Kind = "aborted yet visible"
	PartlyVisible  Kind = "partly visible"
	Diverged       Kind = "two records at one offset"
	Skipped        Kind = "skipped"
	Invented       Kind = "never written"
	OffsetWentBack Kind = "committed offset went back"
	Hanging        Kind = "hanging transaction"
)

// Violation is one broken promise.
type Violation struct {
	Kind   Kind
	Detail string
}

func (v Violation) String() string { return string(v.Kind) + ": " + v.Detail }

type position struct {
	partition int32
	offset    int64
}

func (p position) String() string {
	return fmt.Sprintf("offset %d of partition %d", p.offset, p.partition)
}

// claim is the first word on what a position holds, or on where a record is.
type claim struct {
	id      RecordID
	at      position
	witness string
}

// sent is a record's part in the history.
type sent struct {
	partition int32
	operation *Operation
}

type checker struct {
	*History
	sent       map[RecordID]sent
	final      map[RecordID]bool
	byPosition map[position]claim
	byRecord   map[RecordID]claim
	violations []Violation
}

const finalConsumer = "the final reading"

// Check returns every violation in h. One fault may show as several.
func Check(h *History) []Violation {
	c := &checker{
		History: h, sent: map[RecordID]sent{}, final: map[RecordID]bool{},
		byPosition: map[position]claim{}, byRecord: map[RecordID]claim{},
	}
	for _, seen := range h.Final {
		c.final[seen.ID] = true
	}
	for i := range h.Operations {
		c.checkOperation(&h.Operations[i])
	}
	c.checkReading(Reading{Consumer: finalConsumer, ReadCommitted: true, Records: h.Final})
	for _, reading := range h.Readings {
		c.checkReading(reading)
		c.checkAgainstFinal(reading)
	}
	c.checkOffsets()
	for _, end := range h.Ends {
		if end.LastStableOffset < end.HighWatermark {
			c.report(Hanging, "partition %d is stable up to %d, and ends at %d", end.Partition, end.LastStableOffset, end.HighWatermark)
		}
	}
	return c.violations
}

func (c *checker) report(kind Kind, format string, args ...any) {
	c.violations = append(c.violations, Violation{kind, fmt.Sprintf(format, args...)})
}

// outcome is an operation's fate, settled by the final reading if its client did not learn it.
// It stays Unknown for a lone commit, which leaves no record.
func (c *checker) outcome(op *Operation) Fate {
	switch {
	case op.Fate != Unknown || len(op.Writes) == 0:
		return op.Fate
	case slices.ContainsFunc(op.Writes, func(w Write) bool { return c.final[w.ID] }):
		return Committed
	default:
		return Aborted
	}
}

func (c *checker) checkOperation(op *Operation) {
	var present, missing []Write
	for _, w := range op.Writes {
		c.sent[w.ID] = sent{w.Partition, op}
		if w.Offset != NoOffset {
			c.claim(claim{w.ID, position{w.Partition, w.Offset}, "its producer"})
		}
		if c.final[w.ID] {
			present = append(present, w)
		} else {
			missing = append(missing, w)
		}
	}
	if len(present) > 0 && len(missing) > 0 {
		c.report(PartlyVisible, "%v is visible, and %v of the same transaction is not", present[0].ID, missing[0].ID)
	}
	if op.Fate == Committed {
		for _, w := range missing {
			c.report(Lost, "%v was acknowledged at %v, and is not in %s", w.ID, position{w.Partition, w.Offset}, finalConsumer)
		}
	}
}

// claim holds all witnesses to one record for each position, and one position for each record.
func (c *checker) claim(next claim) {
	if first, ok := c.byPosition[next.at]; !ok {
		c.byPosition[next.at] = next
	} else if first.id != next.id {
		c.report(Diverged, "%v holds %v for %s, and %v for %s", next.at, first.id, first.witness, next.id, next.witness)
	}
	if first, ok := c.byRecord[next.id]; !ok {
		c.byRecord[next.id] = next
	} else if first.at != next.at {
		c.report(Repeated, "%v is at %v for %s, and at %v for %s", next.id, first.at, first.witness, next.at, next.witness)
	}
}

// checkReading finds what is wrong with the records that a consumer got.
func (c *checker) checkReading(r Reading) {
	type lane struct{ partition, writer int32 }
	lastOffsets, lastSequences := map[int32]int64{}, map[lane]int64{}
	for _, seen := range r.Records {
		at := position{seen.Partition, seen.Offset}
		c.claim(claim{seen.ID, at, r.Consumer})
		if last, ok := lastOffsets[seen.Partition]; ok && seen.Offset <= last {
			c.report(Reordered, "%s got %v after offset %d", r.Consumer, at, last)
		}
		lastOffsets[seen.Partition] = seen.Offset

		origin, ok := c.sent[seen.ID]
		if !ok || origin.partition != seen.Partition {
			c.report(Invented, "%s got %v at %v", r.Consumer, seen.ID, at)
			continue
		}
		if r.ReadCommitted && origin.operation.Fate == Aborted {
			c.report(AbortedVisible, "%s got %v at %v", r.Consumer, seen.ID, at)
		}
		key := lane{seen.Partition, seen.ID.Writer}
		if last, ok := lastSequences[key]; ok && seen.ID.Sequence < last {
			c.report(Reordered, "%s got %v at %v, after that writer's record %d", r.Consumer, seen.ID, at, last)
		}
		lastSequences[key] = seen.ID.Sequence
	}
}

// checkAgainstFinal finds what a consumer passed over, and what it got that is gone now.
func (c *checker) checkAgainstFinal(r Reading) {
	got, reached := map[position]bool{}, map[int32]int64{}
	for _, seen := range r.Records {
		at := position{seen.Partition, seen.Offset}
		got[at], reached[seen.Partition] = true, max(reached[seen.Partition], seen.Offset)
		// Only a transaction can take back a record, and only from a consumer that did not wait for its end.
		origin, ok := c.sent[seen.ID]
		if ok && origin.operation.Fate == Unknown && !c.final[seen.ID] && (r.ReadCommitted || !origin.operation.Transactional) {
			c.report(Lost, "%s got %v at %v, which is not in %s", r.Consumer, seen.ID, at, finalConsumer)
		}
	}
	for _, seen := range c.Final {
		if at := (position{seen.Partition, seen.Offset}); at.offset < reached[at.partition] && !got[at] {
			c.report(Skipped, "%s read past %v without getting %v", r.Consumer, at, seen.ID)
		}
	}
}

func (c *checker) checkOffsets() {
	outcomes := map[Commit]Fate{}
	committed := map[string][]int64{}
	for i := range c.Operations {
		if op := &c.Operations[i]; op.Commit.Group != "" {
			outcomes[op.Commit] = c.outcome(op)
			if outcomes[op.Commit] == Committed {
				committed[op.Commit.Group] = append(committed[op.Commit.Group], op.Commit.Offset)
			}
		}
	}
	for _, offsets := range committed {
		slices.Sort(offsets)
	}

	fetched := map[string]int64{}
	for _, f := range c.OffsetFetches {
		floor, ok := fetched[f.Group]
		if !ok {
			floor = NoOffset
		}
		if sent, _ := slices.BinarySearch(committed[f.Group], f.After+1); sent > 0 {
			floor = max(floor, committed[f.Group][sent-1])
		}
		switch outcome, ok := outcomes[Commit{f.Group, f.Offset}]; {
		case f.Offset < floor:
			c.report(OffsetWentBack, "group %s was at %d, and then at %d", f.Group, floor, f.Offset)
		case f.Offset == NoOffset:
		case !ok || f.Offset > f.After:
			c.report(Invented, "group %s is at %d", f.Group, f.Offset)
		case outcome == Aborted:
			c.report(AbortedVisible, "group %s is at %d, from a transaction whose records are not visible", f.Group, f.Offset)
		}
		fetched[f.Group] = max(floor, f.Offset)
	}
}
