package txn

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
)

func TestEachStepIsDurableBeforeTheNext(t *testing.T) {
	w := newWorld(t)
	p := w.open(v2, "x", a0, b0)
	ended := w.end(v2, "x", p, commit)
	if w.tick() || w.stepEnv() {
		t.Fatal("something happened before the decision was durable")
	}
	w.sync(nil)
	w.stepEnv()
	w.stepEnv()
	ended.wantNoReply()
	if w.sync(nil) {
		t.Fatal("a record was written before the markers were durable")
	}
	ended.wantProducer(p.bumped())
	w.wantMarkers(a0, p.bumped().marker(commit))
	w.wantMarkers(b0, p.bumped().marker(commit))
	w.wantMarkers(a1)

	w.advance(time.Second)
	w.crash()
	w.wantState("x", "CompleteCommit")
	w.wantMarkers(a0, p.bumped().marker(commit))
}

func TestBusyProducerPaysTwoCommitsATransaction(t *testing.T) {
	w := newWorld(t)
	p := w.open(v2, "x")
	w.commits = 0
	for range 10 {
		enrolled := w.enrol("x", p, a0, true)
		w.sync(nil) // as the runtime may, before the next Tick
		enrolled.want(nil)
		p = w.end(v2, "x", p, commit).wantProducer(p.bumped())
	}
	if w.commits != 20 {
		t.Errorf("%d commits for 10 transactions", w.commits)
	}
}

func TestEndTxnWithNoTransactionOpen(t *testing.T) {
	const current, previous = 0, -1
	fenced, invalid := kerr.ProducerFenced, kerr.InvalidTxnState
	for _, test := range []struct {
		state      string
		version    int16
		epoch      int16
		commit     bool
		want       *kerr.Error
		wantRaised int16
	}{
		{"Empty", v1, current, commit, invalid, 0}, {"Empty", v1, current, abort, invalid, 0},
		{"CompleteCommit", v1, current, commit, nil, 0}, {"CompleteCommit", v1, current, abort, invalid, 0},
		{"CompleteAbort", v1, current, commit, invalid, 0}, {"CompleteAbort", v1, current, abort, nil, 0},
		{"CompleteCommit", v1, previous, commit, fenced, 0},

		{"Empty", v2, previous, commit, fenced, 0}, {"Empty", v2, previous, abort, fenced, 0},
		{"Empty", v2, current, commit, invalid, 0}, {"Empty", v2, current, abort, nil, 1},
		{"CompleteCommit", v2, previous, commit, nil, 0}, {"CompleteCommit", v2, previous, abort, invalid, 0},
		{"CompleteCommit", v2, current, commit, invalid, 0}, {"CompleteCommit", v2, current, abort, nil, 1},
		{"CompleteAbort", v2, previous, commit, invalid, 0}, {"CompleteAbort", v2, previous, abort, nil, 0},
		{"CompleteAbort", v2, current, commit, invalid, 0}, {"CompleteAbort", v2, current, abort, nil, 1},
		{"CompleteCommit", v2, -2, commit, fenced, 0}, {"CompleteCommit", v2, 1, abort, fenced, 0},
	} {
		t.Run(fmt.Sprintf("%s v%d epoch%+d commit=%t", test.state, test.version, test.epoch, test.commit), func(t *testing.T) {
			w := newWorld(t)
			w.open(v1, "x")
			p := w.plant("x", 5)
			if test.state != "Empty" {
				w.join(test.version, "x", p, a0).want(nil)
				p = w.end(test.version, "x", p, test.state == "CompleteCommit").want(nil)
			}
			attempts := len(w.attempts)
			got := w.end(test.version, "x", producer{p.id, p.epoch + test.epoch}, test.commit).want(test.want)
			p.epoch += test.wantRaised
			if test.want == nil && got != p || w.describe("x").ProducerEpoch != p.epoch || len(w.attempts) != attempts {
				t.Errorf("answered %+v, and left %+v after %d attempts at markers", got, w.describe("x"), len(w.attempts)-attempts)
			}
		})
	}
}

func TestEndTxnNeedsTheRightProducer(t *testing.T) {
	w := newWorld(t)
	p := w.open(v2, "x", a0)
	w.end(v2, "y", p, commit).want(kerr.InvalidProducerIDMapping)
	w.end(v2, "x", producer{7, 0}, commit).want(kerr.InvalidProducerIDMapping)
	w.end(v2, "", p, commit).want(kerr.InvalidRequest)
}

func TestLateEndTxnCannotEndTheNextTransaction(t *testing.T) {
	w := newWorld(t)
	p := w.open(v2, "x", a0)
	w.enrol("x", w.end(v2, "x", p, commit).want(nil), a0, true).want(nil)
	w.end(v2, "x", p, commit).want(kerr.ProducerFenced)
	w.wantState("x", "Ongoing")
}

func TestRequestsWaitForMarkersInFlight(t *testing.T) {
	w := newWorld(t)
	p := w.open(v1, "x", a0)
	first, repeat, opposite := w.end(v1, "x", p, commit), w.end(v1, "x", p, commit), w.end(v1, "x", p, abort)
	next := w.add(3, "x", p, b0)
	w.sync(nil)
	repeat.wantNoReply()

	first.want(nil)
	repeat.want(nil)
	opposite.want(kerr.InvalidTxnState)
	next.want(nil)
	w.wantMarkers(a0, p.marker(commit))
	if got := w.describe("x"); got.State != "Ongoing" || len(got.Topics) != 1 || got.Topics[0].Topic != "b" {
		t.Errorf("the next transaction is %+v", got)
	}
}

func TestWaitingForMarkersIsBounded(t *testing.T) {
	w := newWorld(t)
	p := w.open(v2, "x", a0)
	ended := w.end(v2, "x", p, commit)
	w.sync(nil)
	slowMarkers := w.envWork
	w.envWork = nil

	var held *result
	for range maxHeld {
		held = w.end(v2, "x", p, commit)
	}
	w.end(v2, "x", p, commit).want(kerr.ConcurrentTransactions)
	w.advance((maxHoldMs - 1) * time.Millisecond)
	held.wantNoReply()
	w.advance(time.Millisecond)
	held.want(kerr.ConcurrentTransactions)
	ended.wantProducer(p.bumped())

	w.advance(time.Hour)
	w.envWork = append(w.envWork, slowMarkers...)
	w.settle()
	w.wantState("x", "CompleteCommit")
	w.wantMarkers(a0, p.bumped().marker(commit))
}

func TestFailedMarkersAreRetriedWithBackoff(t *testing.T) {
	w := newWorld(t)
	p := w.open(v2, "x", a0, b0)
	w.data[b0].offline = true
	next := w.end(v2, "x", p, commit).wantProducer(p.bumped())

	w.end(v2, "x", p, commit).want(kerr.ConcurrentTransactions)
	w.end(v2, "x", p, abort).want(kerr.InvalidTxnState)
	w.end(v2, "x", next, abort).want(kerr.ConcurrentTransactions)
	w.enrol("x", next, a0, true).want(kerr.ConcurrentTransactions)
	w.init("x", noProducer).want(kerr.ConcurrentTransactions)
	if got := w.describe("x"); got.State != "PrepareCommit" || len(got.Topics) != 1 || got.Topics[0].Topic != "b" {
		t.Errorf("got %+v", got)
	}

	w.advance(700 * time.Millisecond)
	var waitsMs []int64
	for i, at := range w.attempts[1:] {
		waitsMs = append(waitsMs, at.Sub(w.attempts[i]).Milliseconds())
	}
	if want := []int64{10, 20, 40, 80, 160, 160, 160}; !slices.Equal(waitsMs, want) {
		t.Errorf("waited %v ms, want %v", waitsMs, want)
	}

	w.advance(2 * timeout)
	w.data[b0].offline = false
	w.advance(time.Second)
	w.wantState("x", "CompleteCommit")
	w.wantMarkers(a0, next.marker(commit))
	w.wantMarkers(b0, next.marker(commit))
}

func TestFullDiskDelaysButNeverChangesTheOutcome(t *testing.T) {
	w := newWorld(t)
	p := w.open(v1, "x", a0)
	w.appendErr = errUnavailable
	w.end(v1, "x", p, commit).want(kerr.CoordinatorNotAvailable)
	w.wantState("x", "Ongoing")

	w.appendErr = nil
	ended := w.end(v1, "x", p, commit)
	w.appendErr = errUnavailable
	ended.want(nil)
	w.add(3, "x", p, b0).want(kerr.ConcurrentTransactions)
	w.enrol("x", p, a0, false).want(kerr.TransactionAbortable)
	w.advance(2 * timeout)

	w.appendErr = nil
	w.advance(time.Second)
	w.crash()
	w.wantState("x", "CompleteCommit")
	w.wantMarkers(a0, p.marker(commit))
}

func TestLastEpochEndsWithANewProducerID(t *testing.T) {
	w := newWorld(t)
	w.open(v2, "x")
	last, fresh := w.plant("x", lastClientEpoch), producer{101, 0}
	w.enrol("x", last, a0, true).want(nil)
	w.end(v2, "x", last, commit).wantProducer(fresh)
	w.wantMarkers(a0, batch.Marker{ProducerID: last.id, ProducerEpoch: math.MaxInt16, Commit: true, CoordinatorEpoch: 1})

	w.crash()
	w.end(v2, "x", last, commit).wantProducer(fresh)
	w.end(v2, "x", last, abort).want(kerr.InvalidTxnState)
	w.enrol("x", last, a0, true).want(kerr.InvalidProducerIDMapping)
	w.enrol("x", fresh, a0, true).want(nil)
	w.end(v2, "x", last, commit).want(kerr.InvalidProducerIDMapping)

	w.end(v2, "x", fresh, commit).want(nil)
	w.wantState("x", "CompleteCommit")
	w.end(v2, "x", w.plant("x", lastClientEpoch), abort).wantProducer(producer{102, 0})
}

func TestLostLogAnswersEveryoneAndWritesNoMarker(t *testing.T) {
	w := newWorld(t)
	p, other := w.open(v2, "x", a0), w.open(v2, "other")
	results := []*result{w.end(v2, "x", p, commit), w.init("x", noProducer), w.enrol("other", other, a0, true), w.init("new", noProducer)}
	w.sync(errUnavailable)
	for _, r := range append(results, w.init("x", noProducer)) {
		r.want(kerr.CoordinatorNotAvailable)
	}
	w.wantMarkers(a0)
}

func TestShutdownAnswersEveryoneAndRepeatsNoMarker(t *testing.T) {
	w := newWorld(t)
	done, p := w.open(v2, "done", b0), w.open(v2, "x", a0)
	w.end(v2, "done", done, commit).want(nil)
	ended := w.end(v2, "x", p, commit)
	w.c.Abandon(kerr.NotCoordinator)
	ended.want(kerr.NotCoordinator)

	w.crash()
	w.end(v2, "x", p, commit).wantProducer(p.bumped())
	w.wantMarkers(b0, done.bumped().marker(commit))
}
