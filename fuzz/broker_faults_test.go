package fuzz

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

// A filler is an idempotent producer that writes until the disk is full.
type filler struct {
	topicPartition
	producerID int64
	valueBytes int
	stored     [][]byte
}

// next sends the record after the last stored one, so after a refusal it retries.
func (f *filler) next(c client) error {
	value := payload(uint64(f.partition), uint64(len(f.stored)), f.valueBytes)
	producer := batch.Producer{ID: f.producerID, BaseSequence: int32(len(f.stored))}
	_, err := c.produce(f.topicPartition, acksAll, encode(producer, value))
	if err == nil {
		f.stored = append(f.stored, value)
	}
	return err
}

func (f *filler) fill(c client) (err error) {
	for limit := len(f.stored) + 1000; err == nil && len(f.stored) < limit; {
		err = f.next(c)
	}
	return err
}

func TestFullDiskRefusesWritesServesReadsAndRecovers(t *testing.T) {
	forEachValueSize(t, func(t *testing.T, value []byte) {
		disk := newDisk(t)
		cfg := brokerConfig(disk.Root(), 2)
		b := mustStartBroker(t, disk, cfg)
		partitions := b.mustCreate("t", 2)
		producerID, err := b.newProducerID()
		must(t, err)
		f := filler{topicPartition: partitions[0], producerID: producerID, valueBytes: len(value)}
		must(t, f.next(b.client))

		disk.SetCapacity(disk.UsedBytes())
		mustFail(t, f.fill(b.client), kerr.KafkaStorageError)
		_, err = b.produce(partitions[1], acksOne, encode(batch.NoProducer, value))
		mustFail(t, err, kerr.KafkaStorageError)
		must(t, b.holds(f.topicPartition, f.stored...))
		must(t, b.holds(partitions[1]))

		disk.SetCapacity(crashfs.Unlimited)
		must(t, f.next(b.client))
		b.mustProduce(partitions[1], acksAll, value)
		must(t, b.holds(partitions[1], value))
		must(t, survives(t, disk, powerLoss(crashfs.LoseAll), f.topicPartition, f.stored...))

		// A restart is the first thing that an operator tries.
		disk.SetCapacity(0)
		mustFail(t, f.fill(b.client), kerr.KafkaStorageError)
		must(t, b.stop())
		b = mustStartBroker(t, disk, cfg)
		must(t, b.holds(f.topicPartition, f.stored...))
		mustFail(t, f.next(b.client), kerr.KafkaStorageError)
		disk.SetCapacity(crashfs.Unlimited)
		must(t, f.next(b.client))
		must(t, survives(t, disk, powerLoss(crashfs.LoseAll), f.topicPartition, f.stored...))
	})
}

func firstValue(p topicPartition) []byte { return payload(uint64(p.partition), 0, 100) }

func twoDriveConfig(root string) config.Config {
	cfg := brokerConfig(root, 2)
	cfg.Storage.LocalWALRoots = []string{filepath.Join(root, "good"), filepath.Join(root, "bad")}
	return cfg
}

// spread stores a record in each of four partitions, and sorts them by drive.
func (b *testBroker) spread(cfg config.Config) (good, bad []topicPartition) {
	b.t.Helper()
	for _, p := range b.mustCreate("t", 4) {
		b.mustProduce(p, acksAll, firstValue(p))
		path, err := findSegment(cfg.DataDir, firstValue(p))
		must(b.t, err)
		if strings.HasPrefix(path, cfg.WALRoots()[0]) {
			good = append(good, p)
		} else {
			bad = append(bad, p)
		}
	}
	if len(good) != len(bad) {
		b.t.Fatalf("the drives have %v and %v", good, bad)
	}
	return good, bad
}

// mustBeOffline checks that these partitions of topic t, and no others, refuse
// producers and consumers and have no leader.
func (b *testBroker) mustBeOffline(offline ...topicPartition) {
	b.t.Helper()
	for _, p := range offline {
		_, err := b.produce(p, acksAll, encode(batch.NoProducer, []byte("refused")))
		mustFail(b.t, err, kerr.KafkaStorageError)
		_, err = b.fetch(p, 0, 0)
		mustFail(b.t, err, kerr.KafkaStorageError)
	}
	topics, err := b.topics()
	must(b.t, err)
	for _, partition := range topics["t"].Partitions {
		if p := (topicPartition{"t", partition.Partition}); slices.Contains(offline, p) != (partition.Leader < 0) {
			b.t.Fatalf("%v has leader %d, with %v offline", p, partition.Leader, offline)
		}
	}
}

func (b *testBroker) mustServe(partitions ...topicPartition) {
	b.t.Helper()
	for _, p := range partitions {
		before, err := b.readAll(p)
		must(b.t, err)
		if len(before) == 0 || !bytes.Equal(before[0], firstValue(p)) {
			b.t.Fatalf("%v has lost its first record", p)
		}
		b.mustProduce(p, acksAll, []byte("more"))
		must(b.t, b.holds(p, append(before, []byte("more"))...))
	}
}

func TestFailingDriveTakesOnlyItsOwnPartitionsOffline(t *testing.T) {
	for name, ops := range map[string]crashfs.Ops{"writes": crashfs.Writes, "syncs": crashfs.Syncs} {
		t.Run(name, func(t *testing.T) {
			disk := newDisk(t)
			cfg := twoDriveConfig(disk.Root())
			b := mustStartBroker(t, disk, cfg)
			good, bad := b.spread(cfg)

			repair := disk.Fail(ops, cfg.WALRoots()[1])
			b.mustBeOffline(bad...)
			b.mustServe(good...)
			for _, p := range b.mustCreate("new", 2) {
				b.mustProduce(p, acksAll, firstValue(p))
			}

			// The kernel has forgotten what it could not write, so the drive stays out.
			repair()
			b.mustBeOffline(bad...)
			mustFail(t, b.stop(), kerr.KafkaStorageError)
			mustStartBroker(t, disk, cfg).mustServe(slices.Concat(good, bad)...)
		})
	}
}

func TestBrokerStartsWithoutADriveThatCannotBeRead(t *testing.T) {
	disk := newDisk(t)
	cfg := twoDriveConfig(disk.Root())
	b := mustStartBroker(t, disk, cfg)
	good, bad := b.spread(cfg)
	must(t, b.stop())

	disk.Fail(crashfs.Reads, cfg.WALRoots()[1])
	b = mustStartBroker(t, disk, cfg)
	b.mustBeOffline(bad...)
	b.mustServe(good...)
}

func TestColdFetchDoesNotHoldUpItsShard(t *testing.T) {
	disk := newDisk(t)
	cfg := brokerConfig(disk.Root(), 1)
	b := mustStartBroker(t, disk, cfg)
	partitions := b.mustCreate("t", 2)
	cold, hot, value := partitions[0], partitions[1], payload(7, 0, 200<<10)
	b.mustProduce(cold, acksAll, value)
	b.mustProduce(hot, acksAll, firstValue(hot))
	must(t, b.stop())
	segment, err := findSegment(disk.Root(), value)
	must(t, err)

	b = mustStartBroker(t, disk, cfg)
	for _, why := range []string{"not opened since the start", "open, but evicted from memory"} {
		t.Log("the segment is", why)
		must(t, disk.Evict(segment))
		reader, stall := b.connect(), disk.Stall(crashfs.Reads, segment)
		t.Cleanup(stall.Release)
		must(t, reader.sendFetch(cold, 0, patience))
		awaitStall(t, stall)
		b.mustServe(hot)

		stall.Release()
		got, err := reader.receiveFetch(0)
		must(t, err)
		if !slices.EqualFunc(got.values, [][]byte{value}, bytes.Equal) {
			t.Fatalf("the cold fetch got %d records, not the one due", len(got.values))
		}
	}
}

func awaitStall(t *testing.T, stall *crashfs.Stall) {
	t.Helper()
	select {
	case <-stall.Reached():
	case <-time.After(patience):
		t.Fatal("the broker never waited for the disk")
	}
}

// Without a reboot, pages that a sync failed to write can still be read, and pass
// for clean. Recovery must not build on them.
func TestRestartAfterAFailedSyncSurvivesPowerLoss(t *testing.T) {
	forEachValueSize(t, func(t *testing.T, value []byte) {
		disk := newDisk(t)
		cfg := brokerConfig(disk.Root(), 1)
		b := mustStartBroker(t, disk, cfg)
		p := b.mustCreate("t", 1)[0]
		b.mustProduce(p, acksAll, firstValue(p))
		repair := disk.Fail(crashfs.Syncs, disk.Root())
		_, err := b.produce(p, acksAll, encode(batch.NoProducer, value))
		mustFail(t, err, kerr.KafkaStorageError)
		mustFail(t, b.stop(), kerr.KafkaStorageError)
		repair()

		b = mustStartBroker(t, disk, cfg)
		b.mustServe(p)
		served, err := b.readAll(p)
		must(t, err)
		must(t, survives(t, disk, powerLoss(crashfs.LoseAll), p, served...))
	})
}
