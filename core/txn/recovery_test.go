package txn

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/penstock-io/penstock/core/batch"
)

// committed reports what a read_committed consumer makes of the record at offset.
func (w *world) committed(p Partition, producerID, offset int64) bool {
	w.t.Helper()
	d := w.data[p]
	if stable := d.StableOffset(d.endOffset); stable != d.endOffset {
		w.t.Fatalf("%v has a transaction hanging from offset %d", p, stable)
	}
	for _, a := range d.AppendAborted(nil, offset, offset+1) {
		if a.ProducerID == producerID {
			return false
		}
	}
	return true
}

func TestCommitIsAtomicWhereverTheBrokerDies(t *testing.T) {
	for _, version := range []int16{v1, v2} {
		for _, epoch := range []int16{0, lastClientEpoch} {
			for _, retry := range []bool{false, true} {
				t.Run(fmt.Sprintf("v%d epoch %d retry=%t", version, epoch, retry), func(t *testing.T) {
					for steps := 0; crashWhileCommitting(t, version, epoch, retry, steps); steps++ {
						t.Logf("survived a crash after %d steps", steps)
					}
				})
			}
		}
	}
}

// crashWhileCommitting reports whether the commit had that many steps.
func crashWhileCommitting(t *testing.T, version, epoch int16, retry bool, steps int) (more bool) {
	w := newWorld(t)
	w.open(version, "x")
	p := w.plant("x", epoch)
	for _, to := range []Partition{a0, b0} {
		w.join(version, "x", p, to).want(nil)
		w.write(p, to)
	}
	durable := w.safeBatches
	ended := w.end(version, "x", p, commit)
	more = true
	for range steps {
		w.now = w.now.Add(completionDelayMs * time.Millisecond)
		more = w.step()
	}
	decided := w.safeBatches > durable
	if ended.replies > 0 && !decided {
		t.Fatal("the commit was answered before it was durable")
	}

	w.crash()
	if retry {
		if got := w.end(version, "x", p, commit).want(nil); ended.replies > 0 && got != ended.producer {
			t.Fatalf("the answers name %+v and then %+v", ended.producer, got)
		}
	}
	w.advance(2 * timeout)
	if first, second := w.committed(a0, p.id, 0), w.committed(b0, p.id, 0); first != second || first != (decided || retry) {
		t.Fatalf("after %d steps, decided=%t: committed=%t in one partition and %t in the other", steps, decided, first, second)
	}
	return more
}

// wantReplayToMatch holds the live state against one loaded from the log, whole and compacted.
func (w *world) wantReplayToMatch() {
	records, seen := w.records(), map[string]bool{}
	var compacted []batch.Batch
	for _, r := range slices.Backward(records) {
		if !seen[string(r.Key)] && r.Value != nil {
			compacted = append(compacted, batch.Append(nil, batch.NoProducer, batch.None, []batch.Record{r}))
		}
		seen[string(r.Key)] = true
	}
	statuses := func(c *Coordinator) map[string]status {
		all := map[string]status{}
		for id, t := range c.transactions {
			all[id] = t.status
			if idle := t.idlePlace != nil; !t.marking && idle == t.timer.Running() {
				w.t.Fatalf("%q must be either idle or timed", id)
			}
		}
		return all
	}
	for _, log := range [][]batch.Batch{w.batches, compacted} {
		if got, want := statuses(w.load(log)), statuses(w.c); !reflect.DeepEqual(got, want) {
			w.t.Fatalf("replay gives %+v, want %+v", got, want)
		}
	}
}

// client runs one transaction after another, retrying as a producer does, and notes what it was told.
type client struct {
	w        *world
	id       string
	version  int16
	producer producer
	current  *attempt
	attempts []*attempt
	inFlight *result
	onReply  func(*result)
}

// attempt is one transaction as its producer saw it.
type attempt struct {
	producerID    int64
	offsets       map[Partition]int64
	ending, acked bool
	commit        bool
}

func (c *client) act(t *rapid.T) {
	if c.inFlight != nil {
		return
	}
	if c.producer == noProducer {
		c.inFlight, c.onReply = c.w.init(c.id, noProducer), func(r *result) { c.producer, c.current = r.producer, nil }
		return
	}
	if c.current == nil {
		c.current = &attempt{producerID: c.producer.id, offsets: map[Partition]int64{}, commit: rapid.Bool().Draw(t, "commit")}
		c.attempts = append(c.attempts, c.current)
	}
	a, to := c.current, rapid.SampledFrom([]Partition{a0, a1, b0}).Draw(t, "partition")
	if _, written := a.offsets[to]; written || a.ending {
		a.ending = true
		c.inFlight = c.w.end(c.version, c.id, c.producer, a.commit)
		c.onReply = func(r *result) { a.acked, c.producer, c.current = true, r.producer, nil }
		return
	}
	c.inFlight = c.w.join(c.version, c.id, c.producer, to)
	c.onReply = func(*result) {
		if d := c.w.data[to]; d.NoteAttempt(c.producer.id, c.producer.epoch, math.MaxInt32, false, 0) == nil {
			a.offsets[to] = d.endOffset
			c.w.write(c.producer, to)
		}
	}
}

func (c *client) receive() {
	r := c.inFlight
	if r == nil || r.replies == 0 {
		return
	}
	c.inFlight = nil
	switch r.code {
	case 0:
		c.onReply(r)
	case kerr.ConcurrentTransactions.Code, kerr.CoordinatorNotAvailable.Code:
	default:
		c.producer = noProducer
	}
}

// Two clients fight over one id and a third has its own, while the broker crashes, its disks fail and time passes.
func TestTransactionsStayAtomicUnderFaults(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		var clients []*client
		for _, id := range []string{"x", "y"} {
			w.open(v1, id)
			w.plant(id, rapid.SampledFrom([]int16{0, lastClientEpoch - 3}).Draw(t, "epoch"))
		}
		version := rapid.SampledFrom([]int16{v1, v2}).Draw(t, "version")
		for _, id := range []string{"x", "x", "y"} {
			clients = append(clients, &client{w: w, id: id, version: version, producer: noProducer})
		}
		for range 400 {
			switch action := rapid.IntRange(0, 99).Draw(t, "action"); {
			case action < 30:
				clients[action%len(clients)].act(t)
			case action < 90:
				[]func() bool{w.tick, w.stepEnv, func() bool { return w.sync(nil) }}[action%3]()
			case action < 93:
				w.now = w.now.Add([]time.Duration{20 * time.Millisecond, 6 * time.Second, timeout}[action%3])
			case action < 97:
				w.appendErr, w.data[b0].offline = nil, action == 93
			case action < 98:
				w.appendErr = errUnavailable
			default:
				w.wantReplayToMatch()
				w.crash()
				for _, c := range clients {
					c.inFlight = nil
				}
			}
			for _, c := range clients {
				c.receive()
			}
		}
		w.appendErr, w.data[b0].offline = nil, false
		w.advance(2 * timeout)
		w.wantReplayToMatch()
		for _, c := range clients {
			c.wantAtomic()
		}
	})
}

func (c *client) wantAtomic() {
	if c.inFlight != nil && c.inFlight.replies == 0 {
		c.w.t.Fatalf("%s never got its reply", c.id)
	}
	for _, a := range c.attempts {
		committed := 0
		for p, offset := range a.offsets {
			if c.w.committed(p, a.producerID, offset) {
				committed++
			}
		}
		mayCommit, mustCommit := a.ending && a.commit, a.acked && a.commit
		if all := committed == len(a.offsets); (mustCommit && !all) || (committed > 0 && (!all || !mayCommit)) {
			c.w.t.Fatalf("%d records are committed of %+v", committed, a)
		}
	}
}

func TestRecordsAreKafkas(t *testing.T) {
	w := newWorld(t)
	w.end(v2, "x", w.open(v2, "x", a1), commit).want(nil)
	w.advance(w.config.IDExpiry + time.Second)

	var states []string
	for _, r := range w.records() {
		if string(r.Key) != "\x00\x00\x00\x01x" {
			t.Errorf("the key is %q", r.Key)
		}
		if r.Value == nil {
			states = append(states, "tombstone")
			continue
		}
		var v kmsg.TxnMetadataValue
		if err := v.ReadFrom(r.Value); err != nil {
			t.Fatal(err)
		}
		states = append(states, fmt.Sprintf("%v %d/%d v%d, %d topics", v.State, v.ProducerID, v.ProducerEpoch, v.ClientTransactionVersion, len(v.Topics)))
	}
	want := []string{
		"Empty 100/0 v0, 0 topics", "Ongoing 100/0 v2, 1 topics", "PrepareCommit 100/1 v2, 1 topics", "CompleteCommit 100/1 v2, 0 topics", "tombstone",
	}
	if !slices.Equal(states, want) {
		t.Errorf("got %q, want %q", states, want)
	}
}

func TestUnreadableRecordStopsLoading(t *testing.T) {
	key, value := appendKey(nil, "x"), appendValue(nil, &status{})
	for name, r := range map[string]batch.Record{
		"no key":          {Value: value},
		"a newer key":     {Key: append([]byte{0, 1}, key[2:]...), Value: value},
		"a newer value":   {Key: key, Value: append([]byte{0, 2}, value[2:]...)},
		"a short value":   {Key: key, Value: value[:10]},
		"a passing state": {Key: key, Value: appendValue(nil, &status{state: kmsg.TransactionStateDead})},
	} {
		if err := newWorld(t).c.Replay(batch.Append(nil, batch.NoProducer, batch.None, []batch.Record{r})); err == nil {
			t.Errorf("%s was loaded", name)
		}
	}
}
