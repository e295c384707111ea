package txn

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestEachInitRaisesTheEpoch(t *testing.T) {
	w := newWorld(t)
	w.init("x", noProducer).wantProducer(producer{100, 0})
	w.init("y", noProducer).wantProducer(producer{101, 0})
	w.init("x", noProducer).wantProducer(producer{100, 1})
	w.crash()
	w.initWith(2, "x", producer{}, 1).wantProducer(producer{100, 2})
}

func TestRacingFirstInitsShareAProducerID(t *testing.T) {
	w := newWorld(t)
	first, second := w.init("x", noProducer), w.init("x", noProducer)
	first.wantProducer(producer{100, 0})
	second.wantProducer(producer{100, 1})
}

func TestBadInitIsRefused(t *testing.T) {
	w := newWorld(t)
	w.initWith(5, "", noProducer, 0).want(kerr.InvalidRequest)
	w.init(strings.Repeat("x", maxIDBytes+1), noProducer).want(kerr.InvalidRequest)
	w.init("x", producer{7, -1}).want(kerr.InvalidRequest)
	w.init("x", producer{-1, 0}).want(kerr.InvalidRequest)
	w.initWith(5, "x", noProducer, 0).want(kerr.InvalidTransactionTimeout)
	if got := w.initWith(5, "x", noProducer, 900_001).want(kerr.InvalidTransactionTimeout); got != noProducer {
		t.Errorf("the refusal names %+v", got)
	}
	w.initWith(5, strings.Repeat("x", maxIDBytes), noProducer, 900_000).want(nil)
}

func TestFailedInitLeavesNoTrace(t *testing.T) {
	w := newWorld(t)
	w.nextIDErr = errUnavailable
	w.init("x", noProducer).want(kerr.CoordinatorNotAvailable)
	w.nextIDErr, w.appendErr = nil, errUnavailable
	w.init("x", noProducer).want(kerr.CoordinatorNotAvailable)
	if got := w.describe("x"); got.ErrorCode != kerr.TransactionalIDNotFound.Code {
		t.Errorf("got %+v", got)
	}
}

func TestSecondProducerFencesTheFirst(t *testing.T) {
	w := newWorld(t)
	old := w.open(v1, "x", a0)
	w.init("x", noProducer).want(kerr.ConcurrentTransactions)
	w.wantMarkers(a0, old.bumped().marker(abort))
	w.init("x", noProducer).wantProducer(old.bumped().bumped())

	w.initWith(3, "x", old, 1).want(kerr.InvalidProducerEpoch)
	w.initWith(4, "x", old, 1).want(kerr.ProducerFenced)
	w.add(1, "x", old, a0).want(kerr.InvalidProducerEpoch)
	w.add(2, "x", old, a0).want(kerr.ProducerFenced)
	w.end(1, "x", old, commit).want(kerr.InvalidProducerEpoch)
	w.end(2, "x", old, commit).want(kerr.ProducerFenced)
	w.end(v2, "x", old.bumped(), abort).want(kerr.ProducerFenced)
	w.enrol("x", old, a0, true).want(kerr.ProducerFenced)
	w.enrol("x", old, a0, false).want(kerr.ProducerFenced)
}

func TestProducerRaisesItsOwnEpochOnce(t *testing.T) {
	w := newWorld(t)
	first := w.init("x", producer{7, 7}).wantProducer(producer{100, 0})
	second := w.init("x", first).wantProducer(first.bumped())
	w.crash()
	w.init("x", first).wantProducer(second)
	w.init("x", producer{7, second.epoch}).want(kerr.ProducerFenced)

	w.init("x", noProducer).wantProducer(second.bumped())
	w.init("x", second).want(kerr.ProducerFenced)
}

func TestProducerAbortsItsOwnTransactionByInit(t *testing.T) {
	w := newWorld(t)
	p := w.open(v1, "x", a0)
	w.init("x", p).want(kerr.ConcurrentTransactions)
	w.init("x", p).wantProducer(p.bumped())
	w.wantState("x", "Empty")
}

func TestInitReplacesAnExhaustedProducerID(t *testing.T) {
	w := newWorld(t)
	w.open(v1, "x")
	old := w.plant("x", lastClientEpoch-1)
	last := w.init("x", old).wantProducer(old.bumped())
	w.init("x", old).wantProducer(last)

	fresh := w.init("x", last).wantProducer(producer{101, 0})
	w.crash()
	w.init("x", last).wantProducer(fresh)
	w.init("x", noProducer).wantProducer(fresh.bumped())
	w.init("x", last).want(kerr.ProducerFenced)
}
