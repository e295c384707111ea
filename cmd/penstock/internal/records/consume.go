package records

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/cmd/penstock/internal/position"
	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
)

const (
	writeBytes = 64 << 10
	fetchBytes = 4 << 20 // a larger batch still arrives
	// idleTime without a record is when a consumer with an end asks whether any is left.
	idleTime      = time.Second
	commitTimeout = 30 * time.Second
)

// Selection says which records to read. Only committed ones ever are.
type Selection struct {
	Topic      string
	Partitions []int32 // none: all
	From       position.Place
	Group      string // if not empty, From is Start or End, and counts only where the group has no offset
	Count      int64  // 0: no limit
	StopAtEnd  bool   // at the end as it is when reading starts
}

// Consume prints records until the selection or ctx ends, and returns how many. lookup answers questions about
// offsets, and options make the client that reads.
func Consume(ctx context.Context, lookup *kgo.Client, options []kgo.Opt, s Selection, printer Printer, out io.Writer, progress *show.Progress) (int64, error) {
	c := &consumer{Selection: s, printer: printer, out: bufio.NewWriterSize(out, writeBytes), progress: progress, made: make(chan struct{})}
	var err error
	if c.rest, err = findRemainder(ctx, lookup, s); err != nil {
		return 0, err
	}
	if c.finished() {
		return 0, nil
	}
	if c.client, err = kgo.NewClient(append(c.options(), options...)...); err != nil {
		return 0, err
	}
	close(c.made)
	defer c.client.Close()
	defer progress.Clear()

	for err == nil && ctx.Err() == nil && !c.finished() {
		err = c.poll(ctx)
	}
	if ctx.Err() != nil {
		err = nil // being interrupted is how an endless read ends
	}
	return c.printed, cmp.Or(c.commit(context.WithoutCancel(ctx)), err)
}

type consumer struct {
	Selection
	client   *kgo.Client
	made     chan struct{} // closed once client is set, for its own callbacks
	printer  Printer
	out      *bufio.Writer
	progress *show.Progress
	rest     *remainder
	printed  int64
}

func (c *consumer) options() []kgo.Opt {
	// A transaction's marker may be the last offset before the end.
	options := []kgo.Opt{kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(idleTime / 2),
		kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxPartitionBytes(fetchBytes)}
	if c.Group != "" {
		return append(options, kgo.ConsumerGroup(c.Group), kgo.ConsumeTopics(c.Topic), kgo.AutoCommitMarks(),
			kgo.AdjustFetchOffsetsFn(c.settleAt(maps.Clone(c.rest.spans))),
			kgo.Balancers(kgo.RangeBalancer(), kgo.CooperativeStickyBalancer())) // other clients' defaults
	}
	offsets := map[int32]kgo.Offset{}
	for partition, span := range c.rest.spans {
		offsets[partition] = kgo.NewOffset().At(span.At)
	}
	return append(options, kgo.ConsumePartitions(assignment{c.Topic: offsets}))
}

// settleAt commits a start for each assigned partition in which the group has no offset. Otherwise one that yields no
// record in this run would start at the end again in the next, and miss what came between.
func (c *consumer) settleAt(starts map[int32]position.Span) func(context.Context, assignment) (assignment, error) {
	return func(ctx context.Context, assigned assignment) (assignment, error) {
		fresh := map[int32]kgo.EpochOffset{}
		for partition, offset := range assigned[c.Topic] {
			if offset.EpochOffset().Offset < 0 {
				fresh[partition] = kgo.EpochOffset{Epoch: -1, Offset: starts[partition].At}
				assigned[c.Topic][partition] = kgo.NewOffset().At(starts[partition].At)
			}
		}
		if len(fresh) > 0 {
			// A partition's refusal is left for the commit of its first record to report.
			<-c.made
			c.client.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{c.Topic: fresh}, nil)
		}
		return assigned, nil
	}
}

type assignment = map[string]map[int32]kgo.Offset

func (c *consumer) counted() bool  { return c.Count > 0 && c.printed == c.Count }
func (c *consumer) finished() bool { return c.counted() || c.StopAtEnd && c.rest.isEmpty() }

func (c *consumer) poll(ctx context.Context) error {
	wait, cancel := context.WithTimeout(ctx, idleTime)
	defer cancel()
	fetches := c.client.PollFetches(wait)
	var (
		lasts   []*kgo.Record
		failure error
	)
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if p.Err != nil && !errors.Is(p.Err, wait.Err()) {
			failure = cmp.Or(failure, fmt.Errorf("reading topic %s: %w", c.Topic, p.Err))
		}
		if last := c.print(p.Partition, p.Records); last != nil {
			c.rest.advance(p.Partition, last.Offset+1)
			lasts = append(lasts, last)
		}
	})
	if err := c.out.Flush(); err != nil {
		return err
	}
	c.client.MarkCommitRecords(lasts...) // only now, when they are written
	c.progress.Update(func() string { return "consumed " + show.Count(c.printed) + " records" })
	if failure == nil && c.StopAtEnd && len(lasts) == 0 {
		return c.rest.skipGaps(ctx)
	}
	return failure
}

// print returns the last record that it has dealt with, if any.
func (c *consumer) print(partition int32, records []*kgo.Record) (last *kgo.Record) {
	end := c.rest.spans[partition].End
	for _, r := range records {
		if c.StopAtEnd && r.Offset >= end {
			c.rest.advance(partition, end)
			c.client.PauseFetchPartitions(map[string][]int32{c.Topic: {partition}})
			break
		}
		if !r.Attrs.IsControl() {
			if c.counted() {
				break
			}
			c.printer.print(c.out, r)
			c.printed++
		}
		last = r
	}
	return last
}

func (c *consumer) commit(ctx context.Context) error {
	if c.Group == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	if err := c.client.CommitMarkedOffsets(ctx); err != nil {
		return fmt.Errorf("group %s may get some of these records again, since the commit failed: %w", c.Group, err)
	}
	return nil
}
