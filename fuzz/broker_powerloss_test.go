package fuzz

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

// retriable is how many of a producer's latest batches a broker must recognise.
const retriable = 5

// A brokerMoment is the disk at a sync point, and what clients knew by then.
type brokerMoment struct {
	point crashfs.SyncPoint
	image brokerImage
	load  *brokerLoad

	// Read before the image was taken, so it must hold at least this.
	created, deleted bool
	acknowledged     []int // by stream
	read, committed  [loadPartitions]int64
	// Read after it, so it can hold at most this.
	sent          []int
	mayHaveCommit [loadPartitions]int64
}

func (l *brokerLoad) moment(disk *crashfs.FS, point crashfs.SyncPoint) (m brokerMoment, err error) {
	m = brokerMoment{point: point, load: l, created: l.created.Load(), deleted: l.deleted.Load()}
	for _, s := range l.streams {
		m.acknowledged = append(m.acknowledged, int(s.acknowledged.Load()))
	}
	for i := range l.consumers {
		m.read[i], m.committed[i] = l.consumers[i].read.Load(), l.consumers[i].committed.Load()
	}
	m.image, err = takeImage(disk)
	for _, s := range l.streams {
		m.sent = append(m.sent, int(s.sent.Load()))
	}
	for i := range l.consumers {
		m.mayHaveCommit[i] = l.consumers[i].read.Load()
	}
	return m, err
}

// recordBroker returns every sync point of a broker's life, from its first start
// to its shutdown.
func recordBroker(t *testing.T, disk *crashfs.FS, batchesPerStream int) (moments []brokerMoment) {
	load := newBrokerLoad(batchesPerStream)
	record := func(point crashfs.SyncPoint) {
		m, err := load.moment(disk, point)
		if err != nil {
			t.Errorf("at %v: %v", point, err)
		}
		moments = append(moments, m)
	}
	disk.OnSync(record)
	b := mustStartBroker(t, disk, brokerConfig(disk.Root(), 2))
	must(t, load.run(b))
	must(t, b.stop())
	record(crashfs.SyncPoint{Kind: theEnd, Path: disk.Root()})
	return moments
}

// check holds a recovered broker to what clients were told.
func (m brokerMoment) check(c client) error {
	if err := m.checkTopics(c); err != nil || !m.created {
		return err
	}
	for partition := range int32(loadPartitions) {
		p := topicPartition{loadTopic, partition}
		if err := m.checkRecords(c, p); err != nil {
			return fmt.Errorf("%v: %w", p, err)
		}
		if err := m.checkCommit(c, p); err != nil {
			return fmt.Errorf("the offset committed for %v: %w", p, err)
		}
	}
	return nil
}

func (m brokerMoment) checkTopics(c client) error {
	topics, err := c.topics()
	if err != nil {
		return err
	}
	if _, found := topics[loadTopic]; m.created && !found {
		return fmt.Errorf("%w: topic %s", errLost, loadTopic)
	}
	if _, found := topics[doomedTopic]; m.deleted && found {
		return errors.New("a deleted topic is back")
	}
	for name, topic := range topics {
		for _, partition := range topic.Partitions {
			if partition.ErrorCode != 0 || partition.Leader < 0 {
				return fmt.Errorf("%w: %v is offline", errLost, topicPartition{name, partition.Partition})
			}
		}
	}
	return nil
}

// checkRecords looks at what survived, and then again after every producer has
// retried its latest batches, as it would on reconnecting.
func (m brokerMoment) checkRecords(c client, p topicPartition) error {
	survivors, err := m.locateBatches(c, p)
	if err != nil {
		return err
	}
	answers := make([][]int64, len(m.load.streams))
	for i, s := range m.load.streams {
		if s.topicPartition != p {
			continue
		}
		if len(survivors[i]) < m.acknowledged[i] {
			return fmt.Errorf("%w: producer %d has %d batches of %d", errLost, i, len(survivors[i]), m.acknowledged[i])
		}
		if got, want := survivors[i][:m.acknowledged[i]], s.offsets[:m.acknowledged[i]]; !slices.Equal(got, want) {
			return fmt.Errorf("producer %d's batches are at %v, but were acknowledged at %v", i, got, want)
		}
		if answers[i], err = s.retry(c, m.sent[i]); err != nil {
			return fmt.Errorf("producer %d: %w", i, err)
		}
	}
	final, err := m.locateBatches(c, p)
	if err != nil {
		return fmt.Errorf("after the retries: %w", err)
	}
	for i, s := range m.load.streams {
		if s.topicPartition == p && (len(final[i]) != m.sent[i] || !slices.Equal(answers[i], final[i][m.sent[i]-len(answers[i]):])) {
			return fmt.Errorf("producer %d's %d batches are at %v, and the retries were told %v", i, m.sent[i], final[i], answers[i])
		}
	}
	return nil
}

// locateBatches reads a partition, which must be nothing but each stream's first
// batches, in order and once each. It returns their offsets, by stream.
func (m brokerMoment) locateBatches(c client, p topicPartition) ([][]int64, error) {
	values, err := c.readAll(p)
	if err != nil {
		return nil, err
	}
	if read := m.read[p.partition]; int64(len(values)) < read {
		return nil, fmt.Errorf("%w: a consumer read %d records, and %d are left", errLost, read, len(values))
	}
	offsets := make([][]int64, len(m.load.streams))
scan:
	for offset := 0; offset < len(values); {
		for i, s := range m.load.streams {
			if s.topicPartition != p || len(offsets[i]) == m.sent[i] {
				continue
			}
			next := s.batches[len(offsets[i])]
			if slices.EqualFunc(next, values[offset:min(offset+len(next), len(values))], bytes.Equal) {
				offsets[i] = append(offsets[i], int64(offset))
				offset += len(next)
				continue scan
			}
		}
		return nil, fmt.Errorf("offset %d is repeated, out of order or invented", offset)
	}
	return offsets, nil
}

// retry sends the last of the first sent batches again, and returns their offsets.
func (s *stream) retry(c client, sent int) (offsets []int64, err error) {
	for index := max(0, sent-retriable); index < sent; index++ {
		if err := s.send(c, index); err != nil {
			return nil, err
		}
		offset, err := c.receiveProduce()
		if err != nil {
			return nil, fmt.Errorf("retrying batch %d: %w", index, err)
		}
		offsets = append(offsets, offset)
	}
	return offsets, nil
}

func (m brokerMoment) checkCommit(c client, p topicPartition) error {
	least, most := m.committed[p.partition], m.mayHaveCommit[p.partition]
	if most == 0 {
		return nil
	}
	switch offset, err := c.awaitCoordinator(loadGroup, p); {
	case err != nil:
		return err
	case max(offset, 0) < least:
		return fmt.Errorf("%w: it is %d, and %d was acknowledged", errLost, offset, least)
	case offset > most:
		return fmt.Errorf("it is %d, and nothing above %d was sent", offset, most)
	}
	return nil
}

func TestBrokerKeepsItsPromisesThroughPowerLossAtEverySyncPoint(t *testing.T) {
	moments := recordBroker(t, newDisk(t), 20)
	t.Logf("%d sync points", len(moments))
	// One at a time: a broker sizes the Go scheduler for its own shards alone.
	for i := range len(moments) * *losses {
		m, random := moments[i%len(moments)], newRandom(uint64(1+i))
		if err := m.image.restart(t, randomPowerLoss(random), 1+random.IntN(3), m.check); err != nil {
			t.Fatalf("seed %d: at %v: %v", *seed, m.point, err)
		}
	}
}

func TestBrokerCheckerSeesLossWhenSyncsDoNothing(t *testing.T) {
	disk := newDisk(t)
	load := newBrokerLoad(4)
	b := mustStartBroker(t, disk, brokerConfig(disk.Root(), 2))
	// From the first commit on: any sooner, and the topics themselves would be lost.
	disk.OnSync(func(point crashfs.SyncPoint) {
		if point.Kind == crashfs.QueuedWrite {
			disk.IgnoreSyncs()
		}
	})
	must(t, load.run(b))
	m, err := load.moment(disk, crashfs.SyncPoint{})
	must(t, err)
	must(t, m.image.restart(t, kill, 2, m.check))
	mustFail(t, m.image.restart(t, powerLoss(crashfs.LoseAll), 2, m.check), errLost)
}
