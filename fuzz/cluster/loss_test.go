package cluster

import (
	"strconv"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/tools/servers"
)

// loseWithValkey ends a broker and empties Valkey, with no chance of a takeover in between.
func (r *rig) loseWithValkey(end func(broker int), broker int) {
	r.t.Helper()
	for _, links := range r.Links {
		links.Valkey.Cut(servers.CutRefuse)
	}
	end(broker)
	r.must(r.Valkey.RestartEmpty(r.t.Context()))
	for _, links := range r.Links {
		links.Valkey.Mend()
	}
}

func TestWithOwnerAndStreamGoneAPartitionWaitsForItsBroker(t *testing.T) {
	t.Parallel()
	r := newRig(t, threeBrokers(t), steady)
	l := r.startLoad(nil)
	l.awaitOperations(500)
	r.awaitShared(0, 1, 2)

	held := r.ledBy(2, loadTopic)
	r.loseWithValkey(r.kill, 2)
	r.expectStranded(2, loadTopic, held, 0, 1)
	r.restart(2)
	l.resumes("the holder's return")
	r.awaitShared(0, 1, 2)
	l.check()
}

func TestOnlyAnOperatorAcceptsTheLossOfATail(t *testing.T) {
	t.Parallel()
	const topic, stored, written = "events", 200, 210
	r := newRig(t, threeBrokers(t), steady)
	r.createTopic(topic, 3, nil)
	r.awaitShared(0, 1, 2)
	lost, kept := r.ledBy(2, topic)[0], r.ledBy(0, topic)[0]
	r.produceNumbered(topic, lost, 0, stored)
	r.flush(topic, 2)
	r.produceNumbered(topic, lost, stored, written)
	r.produceNumbered(topic, kept, 0, 10)

	r.loseWithValkey(r.destroy, 2)
	r.expectStranded(2, topic, []int32{lost}, 0, 1)
	r.produceNumbered(topic, kept, 10, 20)
	r.restart(2)
	r.expectStranded(2, topic, []int32{lost}, 0, 1, 2)

	accept := []string{"cluster", "accept-loss", topic, strconv.Itoa(int(lost)), "--admin-addr", r.Brokers[0].AdminAddr}
	if printed, err := r.penstock(accept...); err == nil || !strings.Contains(printed, "--yes") {
		t.Fatalf("without --yes: got the error %v and %q", err, printed)
	}
	r.expectOffline(2, topic, []int32{lost}, 0, 1, 2)
	_, err := r.penstock(append(accept, "--yes")...)
	r.must(err)
	r.expectNumbered(topic, lost, 0, stored)
	r.produceNumbered(topic, lost, stored, stored+5)
	r.expectNumbered(topic, lost, 0, stored+5)
	r.expectNumbered(topic, kept, 0, 20)
}

// expectStranded is expectOffline once the brokers have done all that they can.
func (r *rig) expectStranded(holder int, topic string, partitions []int32, witnesses ...int) {
	r.t.Helper()
	r.awaitStatus(witnesses[0], "every takeover to be tried", func(s cluster.Status) bool {
		live := 0
		for _, b := range s.Brokers {
			if b.Live && !b.BufferDown {
				live++
			}
		}
		return live == len(witnesses) && s.Unsettled == 0
	})
	r.expectOffline(holder, topic, partitions, witnesses...)
}
