package group

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// mayDescribe is a client's Rights: the topics that it may describe.
type mayDescribe map[string]bool

func (topics mayDescribe) May(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
	return op == kmsg.ACLOperationDescribe && kind == kmsg.ACLResourceTypeTopic && topics[name]
}

// peerOfAll subscribes to whatever it may describe.
func (w *world) peerOfAll(id string, rights Rights) *peer {
	p := w.peer(id)
	p.regex, p.rights = new(".*"), rights
	return p
}

func (p *peer) heartbeat(now time.Time, client Client, req *beatRequest, reply func(*beatResponse)) {
	client.Rights = p.rights
	p.w.c.ConsumerGroupHeartbeat(now, client, req, reply)
}

func TestRegexFollowsEachMembersRights(t *testing.T) {
	w := newWorld(t)
	ofA, ofB := mayDescribe{"orders": true}, mayDescribe{"payments": true}
	a, b := w.peerOfAll("a", ofA), w.peerOfAll("b", ofB)
	w.converge(a, b)
	w.wantConsuming(a, "orders[0 1 2 3]")
	w.wantConsuming(b, "payments[0 1]")

	ofA["payments"], ofB["payments"], ofB["orders"] = true, false, true
	w.converge(a, b)
	w.wantConsuming(a, "orders[0] payments[0 1]")
	w.wantConsuming(b, "orders[1 2 3]")

	clear(ofB)
	b.beat()
	wantEqual(t, len(b.granted), 0)
	w.wantReplayable()
}

func TestHiddenTopicsAndRestartsCauseNoRebalance(t *testing.T) {
	w := newWorld(t)
	rights := mayDescribe{"orders": true}
	a, b := w.peerOfAll("a", rights), w.peerOfAll("b", rights)
	w.converge(a, b)
	epoch := a.epoch

	w.setTopic(Topic{ID: [16]byte{3}, Name: "secrets", Partitions: 1})
	w.converge(a, b)
	w.restart()
	w.converge(a, b)
	wantEqual(t, a.epoch, epoch)
}

func TestRightLostDuringARestartIsNoticed(t *testing.T) {
	w := newWorld(t)
	ofB := mayDescribe{"orders": true}
	a, b := w.peerOfAll("a", mayDescribe{"orders": true}), w.peerOfAll("b", ofB)
	w.converge(a, b)

	w.restart()
	clear(ofB)
	b.beat()
	wantEqual(t, len(b.granted), 0)
	w.converge(a, b)
	w.wantConsuming(a, "orders[0 1 2 3]")
}
