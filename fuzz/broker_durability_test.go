package fuzz

import (
	"fmt"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

// Small values become durable through the journal, and large ones where they lie.
var valueSizes = []int{100, 200 << 10}

func forEachValueSize(t *testing.T, test func(t *testing.T, value []byte)) {
	for _, size := range valueSizes {
		t.Run(fmt.Sprintf("%d bytes", size), func(t *testing.T) { test(t, payload(1, 1, size)) })
	}
}

// survives checks what a partition would hold if the broker crashed now.
func survives(t *testing.T, disk *crashfs.FS, after crash, p topicPartition, want ...[]byte) error {
	image, err := takeImage(disk)
	if err != nil {
		return err
	}
	return image.restart(t, after, 1, func(c client) error { return c.holds(p, want...) })
}

func TestAcksOneSurvivesAKillAtOnceAndPowerLossSoonAfter(t *testing.T) {
	// The commit is due after a second. The rest is for a busy machine, and is far
	// short of the checkpoint that would make the record durable anyway.
	const limit = 5 * time.Second
	forEachValueSize(t, func(t *testing.T, value []byte) {
		disk := newDisk(t)
		b := mustStartBroker(t, disk, brokerConfig(disk.Root(), 1))
		p := b.mustCreate("t", 1)[0]
		b.mustProduce(p, acksOne, value)
		acknowledged := time.Now()
		must(t, survives(t, disk, kill, p, value))
		for tick := time.Tick(100 * time.Millisecond); ; <-tick {
			age := time.Since(acknowledged)
			err := survives(t, disk, powerLoss(crashfs.LoseAll), p, value)
			if err == nil {
				t.Logf("durable after %v", age)
				return
			}
			if age > limit {
				t.Fatalf("not durable after %v: %v", age, err)
			}
		}
	})
}

func awaitAppend(t *testing.T, disk *crashfs.FS, value []byte) {
	t.Helper()
	must(t, eventually(func() error {
		_, err := findSegment(disk.Root(), value)
		return err
	}))
}

func TestConsumerSeesNoAcksAllRecordBeforeItIsDurable(t *testing.T) {
	forEachValueSize(t, func(t *testing.T, value []byte) {
		disk := newDisk(t)
		b := mustStartBroker(t, disk, brokerConfig(disk.Root(), 2))
		p, earlier, later := b.mustCreate("t", 1)[0], []byte("earlier"), []byte("later")
		b.mustProduce(p, acksAll, earlier)
		producer, waiting := b.connect(), b.connect()
		must(t, waiting.sendFetch(p, 1, patience))

		stall := disk.Stall(crashfs.Syncs, disk.Root())
		defer stall.Release()
		must(t, producer.sendProduce(p, acksAll, encode(batch.NoProducer, value)))
		awaitAppend(t, disk, value)
		awaitStall(t, stall)
		must(t, b.holds(p, earlier))
		// Nor does a record that needs no sync pull it into view.
		other := b.connect()
		must(t, other.sendProduce(p, acksOne, encode(batch.NoProducer, later)))
		awaitAppend(t, disk, later)
		must(t, b.holds(p, earlier))

		stall.Release()
		got, err := waiting.receiveFetch(1)
		must(t, err)
		if len(got.values) == 0 {
			t.Fatal("the waiting fetch was answered without the record")
		}
		_, err = producer.receiveProduce()
		must(t, err)
		_, err = other.receiveProduce()
		must(t, err)
		must(t, eventually(func() error { return b.holds(p, earlier, value, later) }))
	})
}
