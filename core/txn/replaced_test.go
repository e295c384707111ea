package txn

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func newReplaceableWorld(t *testing.T) *world {
	w := newWorld(t)
	w.config.Replaceable = true
	w.crash()
	return w
}

// Each of these is answered from memory, which a successor may have made stale.
func TestReplaceableCoordinatorAnswersOnlyOnceItHasWritten(t *testing.T) {
	for name, c := range map[string]struct {
		ask  func(w *world, open, ended producer) *result
		want *kerr.Error
	}{
		"a verification":    {func(w *world, open, _ producer) *result { return w.enrol("open", open, a0, false) }, nil},
		"a repeated EndTxn": {func(w *world, _, ended producer) *result { return w.end(v1, "ended", ended, commit) }, nil},
		"a newer epoch":     {func(w *world, open, _ producer) *result { return w.end(v2, "open", open.bumped(), commit) }, kerr.ProducerFenced},
		"an unknown id":     {func(w *world, open, _ producer) *result { return w.end(v2, "new", open, commit) }, kerr.InvalidProducerIDMapping},
	} {
		t.Run(name, func(t *testing.T) {
			w := newReplaceableWorld(t)
			open, ended := w.open(v1, "open", a0), w.open(v1, "ended", a1)
			w.end(v1, "ended", ended, commit).want(nil)
			w.wantState("ended", "CompleteCommit")
			c.ask(w, open, ended).want(c.want)

			w.appendErr = errUnavailable
			c.ask(w, open, ended).want(kerr.CoordinatorNotAvailable)
			w.appendErr = nil

			replaced := c.ask(w, open, ended)
			replaced.wantNoReply()
			w.sync(kerr.NotCoordinator)
			replaced.want(kerr.NotCoordinator)

			w.crash()
			w.wantState("open", "Ongoing")
		})
	}
}

func TestReplaceableCoordinatorWritesNoMoreInATransactionOfVersion2(t *testing.T) {
	written := func(w *world) int {
		w.end(v2, "x", w.open(v2, "x", a0, b0), commit).want(nil)
		return len(w.batches)
	}
	if got, want := written(newReplaceableWorld(t)), written(newWorld(t)); got != want {
		t.Errorf("%d batches, want %d", got, want)
	}
}
