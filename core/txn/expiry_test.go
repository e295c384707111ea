package txn

import (
	"log/slog"
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/limit"
)

func TestTimeoutAbortsAndRaisesTheEpoch(t *testing.T) {
	w := newWorld(t)
	p := w.open(v1, "x", a0)
	w.advance(timeout / 2)
	w.add(3, "x", p, b0).want(nil)
	w.crash()
	w.advance(timeout/2 - time.Millisecond)
	w.wantState("x", "Ongoing")
	w.advance(time.Millisecond)
	w.wantState("x", "CompleteAbort")

	marker := p.bumped().marker(abort)
	marker.CoordinatorEpoch = 1
	w.wantMarkers(a0, marker)
	w.wantMarkers(b0, marker)
	w.end(v1, "x", p, commit).want(kerr.ProducerFenced)
	w.end(v2, "x", p, commit).want(kerr.InvalidTxnState)
	w.end(v2, "x", p, abort).wantProducer(p.bumped())
	w.init("x", p).wantProducer(p.bumped())
}

func TestEachTransactionHasItsOwnTimeout(t *testing.T) {
	w := newWorld(t)
	p := w.open(v1, "x")
	for range 3 {
		w.add(3, "x", p, a0).want(nil)
		w.advance(timeout - time.Millisecond)
		w.end(v1, "x", p, commit).want(nil)
	}
}

func TestTimeoutOutlastsFailuresAtTheLastEpoch(t *testing.T) {
	w := newWorld(t)
	w.open(v1, "x")
	last := w.plant("x", lastClientEpoch)
	w.add(3, "x", last, a0).want(nil)
	w.nextIDErr, w.appendErr = errUnavailable, errUnavailable
	w.advance(timeout + time.Second)
	w.nextIDErr = nil
	w.advance(time.Second)
	w.wantState("x", "Ongoing")

	w.appendErr = nil
	w.advance(time.Second)
	if got := w.data[a0].markers; len(got) != 1 || got[0].ProducerID != last.id || got[0].ProducerEpoch != math.MaxInt16 {
		t.Errorf("the markers are %+v", got)
	}
	w.init("x", last).wantProducer(producer{w.nextID - 1, 0})
}

func TestIdleIDsExpire(t *testing.T) {
	w := newWorld(t)
	for i := range 2 * maxExpiredPerTick {
		w.open(v1, strconv.Itoa(i))
	}
	p := w.open(v1, "x")
	w.open(v1, "used")
	w.advance(w.config.IDExpiry - time.Millisecond)
	w.open(v1, "used")

	w.appendErr = errUnavailable
	w.advance(time.Minute)
	w.wantState("x", "Empty")
	w.appendErr = nil
	w.advance(time.Second)
	w.crash()
	if len(w.c.transactions) != 1 {
		t.Errorf("%d ids are left", len(w.c.transactions))
	}
	w.wantState("used", "Empty")
	w.add(3, "x", p, a0).want(kerr.InvalidProducerIDMapping)
	if got := w.init("x", p).want(nil); got.id == p.id {
		t.Errorf("producer id %d was issued again", got.id)
	}
}

func TestIDsAreBounded(t *testing.T) {
	w := newWorld(t)
	w.config.IDs = limit.NewPool(3, "ids", "limits.transactional_ids", slog.New(slog.DiscardHandler))
	w.crash()
	opener := w.open(v2, "open")
	w.open(v2, "oldest")
	w.open(v2, "old")
	w.init("too soon", noProducer).want(kerr.PolicyViolation)
	w.now = w.now.Add(leastIdleTime)
	w.join(v2, "open", opener, a0).want(nil)
	w.open(v2, "new")
	w.wantState("oldest", "")
	w.wantState("open", "Ongoing")

	w.open(v2, "old", a0)
	w.open(v2, "new", a0)
	w.init("one more", noProducer).want(kerr.PolicyViolation)
}
