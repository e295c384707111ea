package cold

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/archive/objstore"
)

const (
	// stallAfter is how long the store may leave requests unanswered before it counts as hanging.
	stallAfter = 3 * time.Second
	// probeInterval is the least time between loads that are expected to fail.
	probeInterval = 500 * time.Millisecond
	// damageInterval is the least time between loads of a damaged part, which someone may have restored.
	damageInterval = 30 * time.Second
	// failureLife is how long a failure other than damage says anything about the next load.
	failureLife = 10 * time.Second
	maxFailures = 1 << 12
)

// errStalled is the cause that is reported while the store hangs.
var errStalled = fmt.Errorf("the store has not answered for over %v", stallAfter)

// health decides whether a load is worth waiting for. A Fetch that waits for a cold partition holds up its hot ones, so
// a reader never waits for a load that is expected to fail. Such a load is a probe: it runs behind the reader's back, and
// its success ends the trouble.
type health struct {
	logger  *slog.Logger
	metrics *metrics

	mu       sync.Mutex
	pending  map[part]time.Time // when each unanswered request began
	failures map[part]failure   // of the last load of each part
	outage   failure            // the store's own, unless it has answered since
	// answer is when the store last answered, and the latest beginning of any request that it has answered.
	answer struct{ at, began time.Time }
	// Parts that have failed before are probed apart from the others, whose turn they would always take.
	lastProbe struct{ failed, fresh time.Time }
}

type failure struct {
	err error
	at  time.Time
}

// cause returns the error, unless it is too old to matter.
func (f failure) cause() error {
	if time.Since(f.at) > failureLife && !isLasting(f.err) {
		return nil
	}
	return f.err
}

// isLasting reports whether an error is in the object itself.
func isLasting(err error) bool {
	return errors.Is(err, layout.ErrDamaged) || errors.Is(err, errUnreadable)
}

func newHealth(logger *slog.Logger, m *metrics) *health {
	return &health{logger: logger, metrics: m, pending: map[part]time.Time{}, failures: map[part]failure{}}
}

// consult returns why not to wait for a load of p, if there is a reason, and whether to start it even so.
func (h *health) consult(p part) (probe bool, trouble error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	last, storeErr := h.failures[p], h.storeTrouble()
	began, isPending := h.pending[p]
	switch {
	case last.cause() != nil:
		interval := probeInterval
		if isLasting(last.err) {
			interval = damageInterval
		}
		return !isPending && time.Since(last.at) >= interval && (storeErr == nil || takeTurn(&h.lastProbe.failed)), last.err
	case storeErr != nil:
		return !isPending && takeTurn(&h.lastProbe.fresh), storeErr
	case isPending && time.Since(began) >= stallAfter:
		return false, fmt.Errorf("reading %s: %w", p.key, errStalled)
	}
	return false, nil
}

func takeTurn(last *time.Time) bool {
	if time.Since(*last) < probeInterval {
		return false
	}
	*last = time.Now()
	return true
}

// isWell reports whether a load of p is expected to succeed.
func (h *health) isWell(p part) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.failures[p].cause() == nil && h.storeTrouble() == nil
}

// damage returns what is known to be wrong with the bytes of p.
func (h *health) damage(p part) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.failures[p].err; isLasting(err) {
		return err
	}
	return nil
}

func (h *health) isStoreWell() bool { return h.isWell(part{}) }

func (h *health) storeTrouble() error {
	if err := h.outage.cause(); err != nil || time.Since(h.answer.at) < stallAfter {
		return err
	}
	for _, began := range h.pending {
		// A request that a later one has overtaken says nothing about the store as a whole.
		if !began.Before(h.answer.began) && time.Since(began) >= stallAfter {
			return errStalled
		}
	}
	return nil
}

// begin notes that p is being requested from the store. A call to end follows.
func (h *health) begin(p part) {
	h.metrics.requests.Inc()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pending[p] = time.Now()
}

func (h *health) noteAnswer(p part) {
	began, ok := h.pending[p]
	if !ok {
		return
	}
	delete(h.pending, p)
	if h.answer.at = time.Now(); began.After(h.answer.began) {
		h.answer.began = began
	}
	if h.outage.err != nil {
		h.outage = failure{}
		h.logger.Info("the store serves cold reads again")
	}
}

// end notes how the load of p, which ran in ctx and downloaded some bytes, has ended.
func (h *health) end(ctx context.Context, p part, bytes int64, err error) {
	if ctx.Err() != nil {
		return // the reader is closing
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	last := h.failures[p]
	switch {
	case err == nil:
		h.noteAnswer(p)
		h.metrics.downloadedBytes.Add(float64(bytes))
		delete(h.failures, p)
		return
	case errors.Is(err, layout.ErrDamaged):
		if h.noteAnswer(p); !errors.Is(last.err, layout.ErrDamaged) {
			h.metrics.damaged.Inc()
			h.logger.Error("an archive is damaged, and its records cannot be served", "key", p.key, "error", err)
		}
	case errors.Is(err, objstore.ErrNotFound), errors.Is(err, errUnreadable):
		if h.noteAnswer(p); last.err == nil {
			h.logger.Warn("an archive cannot be read", "key", p.key, "error", err)
		}
	default:
		h.noteOutage(p, err, last.cause() != nil)
	}
	h.metrics.failures.Inc()
	h.remember(p, err)
}

// noteOutage blames the store for an error, unless the part has been failing while the store was well.
func (h *health) noteOutage(p part, err error, again bool) {
	delete(h.pending, p)
	if again && h.outage.err == nil {
		return
	}
	if h.outage.err == nil {
		h.logger.Warn("cold reads fail until the store answers again", "error", err)
	}
	h.outage = failure{err, time.Now()}
}

func (h *health) remember(p part, err error) {
	for other := range h.failures {
		if len(h.failures) < maxFailures {
			break
		}
		delete(h.failures, other)
	}
	h.failures[p] = failure{err, time.Now()}
}
