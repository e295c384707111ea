package cluster

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/tools/servers"
)

func TestARestoreKeepsTheLogsThatSurvived(t *testing.T) {
	t.Parallel()
	opts := oneBroker(t)
	opts.NoBuffer = true
	r := newRig(t, opts, nil)
	r.createTopic("events", 1, nil)
	r.produceNumbered("events", 0, 0, 200)
	r.flush("events", 0)
	r.produceNumbered("events", 0, 200, 210)

	r.kill(0)
	r.must(os.RemoveAll(filepath.Join(r.Brokers[0].DataDir, "meta")))
	r.restore()
	r.expectNumbered("events", 0, 0, 210)
}

func TestAPartitionComesBackFromABrokerThatCannotOpenIt(t *testing.T) {
	t.Parallel()
	opts := threeBrokers(t)
	opts.Brokers, opts.Store = 2, nil
	r := newRig(t, opts, nil)
	r.createTopic("events", 2, nil)
	r.awaitShared(0, 1)
	moved := r.ledBy(1, "events")[0]
	r.produceNumbered("events", moved, 0, 10)
	r.must(r.Brokers[1].Stop())
	r.Links[1].Store.Cut(servers.CutRefuse)
	r.restart(1)

	owns := func(count int) func(cluster.Status) bool {
		return func(s cluster.Status) bool { return s.Brokers[0].Partitions == count }
	}
	r.awaitStatus(0, "a hand-over to the broker without a store", owns(1))
	r.awaitStatus(0, "the partition to come back", owns(2))
	for partition := range int32(2) {
		from := map[int32]int64{moved: 10}[partition]
		r.produceNumbered("events", partition, from, from+10)
	}
	r.Links[1].Store.Mend()
	r.awaitShared(0, 1)
	r.expectNumbered("events", moved, 0, 20)
}
