package records

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/cmd/penstock/internal/position"
	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
)

const (
	writeBytes = 64 << 10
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
	c := &consumer{Selection: s, printer: printer, out: bufio.NewWriterSize(out, writeBytes), progress: progress}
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
	printer  Printer
	out      *bufio.Writer
	progress *show.Progress
	rest     *remainder
	printed  int64
}

func (c *consumer) options() []kgo.Opt {
	// A transaction's marker may be the last offset before the end.
	options := []kgo.Opt{kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(idleTime / 2)}
	if c.Group != "" {
		start := kgo.NewOffset().AtEnd()
		if c.From.Kind == position.Start {
			start = kgo.NewOffset().AtStart()
		}
		return append(options, kgo.ConsumerGroup(c.Group), kgo.ConsumeTopics(c.Topic), kgo.ConsumeStartOffset(start), kgo.AutoCommitMarks(),
			kgo.Balancers(kgo.RangeBalancer(), kgo.CooperativeStickyBalancer())) // other clients' defaults
	}
	offsets := map[int32]kgo.Offset{}
	for partition, span := range c.rest.spans {
		offsets[partition] = kgo.NewOffset().At(span.At)
	}
	return append(options, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{c.Topic: offsets}))
}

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
