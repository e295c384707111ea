package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/fuzz/cluster/history"
)

// closingWriter writes the last record of each partition, at which consumers stop.
const closingWriter = 0

func (l *load) tail(consumer string, readCommitted bool) {
	l.reading.Go(func() {
		reading := history.Reading{Consumer: consumer, ReadCommitted: readCommitted, Records: l.read(consumer, readCommitted)}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.history.Readings = append(l.history.Readings, reading)
	})
}

// read consumes each partition from offset 0 to its closing record.
func (l *load) read(consumer string, readCommitted bool) (records []history.Seen) {
	open, isolation := map[int32]kgo.Offset{}, kgo.ReadUncommitted()
	for partition := range int32(loadPartitions) {
		open[partition] = kgo.NewOffset().At(0)
	}
	if readCommitted {
		isolation = kgo.ReadCommitted()
	}
	client, release := l.connect(kgo.FetchIsolationLevel(isolation), kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{loadTopic: open}))
	defer release()

	for closed := 0; closed < loadPartitions && l.ctx.Err() == nil; {
		fetches := client.PollFetches(l.ctx)
		fetches.EachError(func(_ string, partition int32, err error) {
			if isFinal(err) {
				l.surprise(fmt.Errorf("%s, in partition %d: %w", consumer, partition, err))
			}
		})
		for record := range fetches.RecordsAll() {
			id, err := idOf(record.Value)
			if err != nil {
				l.surprise(fmt.Errorf("%s, at offset %d of partition %d: %w", consumer, record.Offset, record.Partition, err))
				continue
			}
			records = append(records, history.Seen{Partition: record.Partition, Offset: record.Offset, ID: id})
			l.advance(readsOf(record.Partition), record.Timestamp)
			if id.Writer == closingWriter {
				closed++
			}
		}
		time.Sleep(20 * time.Millisecond) // fewer and larger fetches spare the cores
	}
	return records
}

// isFinal tells a consumer's errors that say something of the data from those of a broken connection.
func isFinal(err error) bool {
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return !code.Retriable
	}
	_, truncated := errors.AsType[*kgo.ErrDataLoss](err)
	return truncated
}

// finish stops the clients, reads the topic once more, and returns its history.
func (l *load) finish() *history.History {
	l.t.Helper()
	close(l.stopping)
	l.awaitGroup("the writers to finish", &l.writing)
	l.writing.Go(l.closePartitions)
	l.awaitGroup("the closing records", &l.writing)

	ends, stable := l.awaitStable()
	if !stable {
		return &history.History{Ends: ends} // a read_committed consumer would never finish
	}
	var final []history.Seen
	l.reading.Go(func() { final = l.read("the final consumer", true) })
	l.awaitGroup("the consumers to reach the end", &l.reading)
	l.history.Final, l.history.Ends = final, ends
	return &l.history
}

// check finishes the load, and fails the test if its history has a violation.
func (l *load) check() *history.History {
	l.t.Helper()
	h := l.finish()
	violations := history.Check(h)
	for _, v := range violations[:min(len(violations), 20)] {
		l.t.Error(v)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.must(l.firstSurprises())
	l.t.Logf("%d violations in %d operations, which left %d records", len(violations), len(h.Operations), len(h.Final))
	return h
}

func (l *load) awaitGroup(what string, group *sync.WaitGroup) {
	l.t.Helper()
	done := make(chan struct{})
	go func() {
		group.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(patience):
		l.mu.Lock()
		defer l.mu.Unlock()
		l.t.Fatal(errors.Join(fmt.Errorf("waited %v for %s", patience, what), l.firstSurprises()))
	}
}

func (l *load) closePartitions() {
	client, release := l.connect()
	defer release()
	w := &writer{load: l, id: closingWriter}
	for partition := range int32(loadPartitions) {
		write, record := w.newRecord(partition)
		err := client.ProduceSync(l.ctx, record).FirstErr()
		l.answered(write, time.Now(), record.Offset, err)
	}
}

// awaitStable gives open transactions ample time to run into their timeout.
func (l *load) awaitStable() (ends []history.End, stable bool) {
	l.t.Helper()
	admin, deadline := l.admin(), time.Now().Add(patience/2)
	l.await("the partitions' ends", func(ctx context.Context) error {
		highs, highErr := admin.ListEndOffsets(ctx, loadTopic)
		stables, stableErr := admin.ListCommittedOffsets(ctx, loadTopic)
		if err := errors.Join(highErr, stableErr, highs.Error(), stables.Error()); err != nil {
			return err
		}
		ends, stable = nil, true
		for partition := range int32(loadPartitions) {
			end := history.End{Partition: partition, LastStableOffset: stables[loadTopic][partition].Offset, HighWatermark: highs[loadTopic][partition].Offset}
			ends, stable = append(ends, end), stable && end.LastStableOffset >= end.HighWatermark
		}
		if !stable && time.Now().Before(deadline) {
			return fmt.Errorf("transactions are open: %+v", ends)
		}
		return nil
	})
	return ends, stable
}
