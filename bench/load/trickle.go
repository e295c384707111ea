package load

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Trickle writes a record to each partition at every interval while fault runs, and then until each partition has
// acknowledged one more. It returns the longest that any partition went without an acknowledgement.
//
// It uses franz-go's idempotent producer, which follows a partition from leader to leader.
func (c *Cluster) Trickle(ctx context.Context, topic *Topic, interval time.Duration, fault func() error) (time.Duration, error) {
	perPartition := int(retryLimit / interval)
	client, err := newClient(c.options, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedRecords(perPartition*topic.shape.Partitions))
	if err != nil {
		return 0, err
	}
	defer client.Close()
	t := &trickle{client: client, topic: topic, random: rand.New(rand.NewPCG(1, 0)), acknowledgedAt: make([]time.Time, topic.shape.Partitions)}
	// A pause begins at an acknowledgement, so the first connections are no part of one.
	if err := t.finishRound(ctx); err != nil {
		return 0, err
	}

	rounds := time.NewTicker(interval)
	defer rounds.Stop()
	ended := make(chan error)
	go func() { ended <- fault() }()
	for {
		select {
		case <-rounds.C:
			t.round(ctx)
		case err := <-ended:
			if err := errors.Join(err, t.finishRound(ctx)); err != nil {
				return 0, err
			}
			return t.longestPause, nil
		}
	}
}

type trickle struct {
	client *kgo.Client
	topic  *Topic
	random *rand.Rand

	mu             sync.Mutex
	acknowledgedAt []time.Time // by partition
	longestPause   time.Duration
	err            error // the first
}

func (t *trickle) round(ctx context.Context) {
	shape := t.topic.shape
	key, value := randomBytes(t.random, shape.KeyBytes), randomBytes(t.random, shape.ValueBytes)
	for partition := range int32(shape.Partitions) {
		record := &kgo.Record{Topic: t.topic.Name, Partition: partition, Key: key, Value: slices.Clone(value)}
		binary.BigEndian.PutUint64(record.Value, uint64(t.topic.written))
		t.topic.AddWritten(1, shape.payloadBytes())
		t.client.Produce(ctx, record, t.answered)
	}
}

// finishRound sends one more round, and waits until all that was sent is acknowledged.
func (t *trickle) finishRound(ctx context.Context) error {
	t.round(ctx)
	ctx, cancel := context.WithTimeout(ctx, retryLimit)
	defer cancel()
	if err := t.client.Flush(ctx); err != nil {
		return fmt.Errorf("wait for every partition to take a write: %w", err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err
}

func (t *trickle) answered(record *kgo.Record, err error) {
	now := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil && t.err == nil {
		t.err = fmt.Errorf("produce to partition %d: %w", record.Partition, err)
	}
	if last := t.acknowledgedAt[record.Partition]; !last.IsZero() {
		t.longestPause = max(t.longestPause, now.Sub(last))
	}
	t.acknowledgedAt[record.Partition] = now
}
