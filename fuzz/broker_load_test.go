package fuzz

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/core/batch"
)

const (
	loadTopic      = "load"
	doomedTopic    = "doomed"
	loadGroup      = "readers"
	loadPartitions = 3
	// inFlight is how many batches a producer has unanswered.
	inFlight = 2
)

// A stream is what one idempotent producer writes to one partition.
type stream struct {
	topicPartition
	batches    [][][]byte // each batch's values
	producerID int64      // set before the first batch is sent
	offsets    []int64    // each batch's; set before it counts as acknowledged

	sent, acknowledged atomic.Int64 // batches
}

func newStream(random *rand.Rand, number, batches int) *stream {
	s := &stream{topicPartition: topicPartition{loadTopic, int32(number % loadPartitions)}, offsets: make([]int64, batches)}
	position := uint64(0)
	for range batches {
		maxBytes := 600
		if random.IntN(10) == 0 {
			maxBytes = 200 << 10
		}
		values := make([][]byte, 1+random.IntN(3))
		for i := range values {
			values[i] = payload(uint64(number), position, 16+random.IntN(maxBytes))
			position++
		}
		s.batches = append(s.batches, values)
	}
	return s
}

func (s *stream) send(c client, index int) error {
	producer := batch.Producer{ID: s.producerID}
	for _, earlier := range s.batches[:index] {
		producer.BaseSequence += int32(len(earlier))
	}
	return c.sendProduce(s.topicPartition, acksAll, encode(producer, s.batches[index]...))
}

func (s *stream) produce(c client) (err error) {
	if s.producerID, err = c.newProducerID(); err != nil {
		return err
	}
	for answered, next := 0, 0; answered < len(s.batches); answered++ {
		for ; next < min(answered+inFlight, len(s.batches)); next++ {
			s.sent.Add(1)
			if err := s.send(c, next); err != nil {
				return err
			}
		}
		if s.offsets[answered], err = c.receiveProduce(); err != nil {
			return err
		}
		s.acknowledged.Add(1)
	}
	return nil
}

// A brokerLoad is producers, consumers that commit what they read, and a topic
// that is created and deleted meanwhile. Its counters may be read at any time.
type brokerLoad struct {
	streams          []*stream
	consumers        [loadPartitions]consumerProgress
	created, deleted atomic.Bool // loadTopic and doomedTopic, as acknowledged
}

type consumerProgress struct{ read, committed atomic.Int64 }

func newBrokerLoad(batchesPerStream int) *brokerLoad {
	load, random := &brokerLoad{}, newRandom(0)
	for number := range loadPartitions + 1 { // so one partition has two producers
		load.streams = append(load.streams, newStream(random, number, batchesPerStream))
	}
	return load
}

func (l *brokerLoad) run(b *testBroker) error {
	partitions := b.mustCreate(loadTopic, loadPartitions)
	l.created.Store(true)
	if _, err := b.awaitCoordinator(loadGroup, partitions[0]); err != nil {
		return err
	}
	var clients errgroup.Group
	start := func(work func(client) error) {
		c := b.connect()
		clients.Go(func() error { return work(c) })
	}
	for _, s := range l.streams {
		start(s.produce)
	}
	for _, p := range partitions {
		start(func(c client) error { return l.consume(c, p) })
	}
	start(l.createAndDelete)
	return clients.Wait()
}

func (l *brokerLoad) consume(c client, p topicPartition) error {
	progress, total := &l.consumers[p.partition], int64(0)
	for _, s := range l.streams {
		for _, values := range s.batches {
			if s.topicPartition == p {
				total += int64(len(values))
			}
		}
	}
	for offset := int64(0); offset < total; progress.committed.Store(offset) {
		got, err := c.fetch(p, offset, patience/2)
		if err != nil {
			return err
		}
		if len(got.values) == 0 {
			return fmt.Errorf("no record reached %v at offset %d", p, offset)
		}
		offset = progress.read.Add(int64(len(got.values)))
		if err := c.commit(loadGroup, p, offset); err != nil {
			return err
		}
	}
	return nil
}

func (l *brokerLoad) createAndDelete(c client) error {
	if err := c.createTopic(doomedTopic, 2); err != nil {
		return err
	}
	if _, err := c.produce(topicPartition{doomedTopic, 0}, acksAll, encode(batch.NoProducer, []byte("doomed"))); err != nil {
		return err
	}
	if err := c.deleteTopic(doomedTopic); err != nil {
		return err
	}
	l.deleted.Store(true)
	return nil
}
