package source

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-io/penstock/core/schema"
	"github.com/penstock-io/penstock/core/schema/registry"
)

const (
	// loadTimeout is for all the versions of a subject.
	loadTimeout = time.Minute
	// expiryIntervals is after how many refresh intervals an answer that nobody has used is too old to use once more.
	expiryIntervals = 3
)

var errLoading = unavailable(errors.New("it is being loaded"))

// Watch follows one topic's schemas. It is safe for concurrent use.
type Watch struct {
	topic           Topic
	origin          origin
	refreshInterval time.Duration
	logger          *slog.Logger

	state atomic.Pointer[state] // nil until a load has ended; only loads store it

	mu      sync.Mutex
	loading chan struct{} // closed when the load that runs has ended; nil while none does
	doubts  doubts
}

// state is what a load has left behind.
type state struct {
	edition *edition // the last good one; nil if there is none to go by
	mark    *registry.Mark
	failure error // of this load

	began, ended time.Time
	confirmed    time.Time   // the edition has all that the origin had then
	due          atomic.Bool // a timer sets it, so that callers need not read the clock
}

func newWatch(t Topic, from origin, refreshInterval time.Duration, logger *slog.Logger) *Watch {
	return &Watch{
		topic: t, origin: from, refreshInterval: refreshInterval, doubts: newDoubts(),
		logger: logger.With("topic", t.Target, "subject", t.subject()),
	}
}

// Contract returns what the topic's records must meet, which for a topic known to have no schema is to be JSON. Its
// Validate may block to look up an id. Any error wraps schema.ErrUnavailable.
func (w *Watch) Contract(ctx context.Context) (*schema.Contract, error) {
	st := w.state.Load()
	if !w.usable(st) {
		if st = w.await(ctx, w.usable); ctx.Err() != nil {
			return nil, unavailable(context.Cause(ctx))
		}
	}
	if st.edition == nil {
		return nil, unavailable(st.failure)
	}
	return st.edition.waiting, st.edition.unusable
}

// Cached is Contract for a shard. Neither it nor its contract's Validate blocks or compiles: they start a load instead,
// and fail with schema.ErrUnavailable.
func (w *Watch) Cached() (*schema.Contract, error) {
	switch st := w.state.Load(); {
	case !w.usable(st):
		w.start()
		return nil, errLoading
	case st.edition == nil:
		return nil, unavailable(st.failure)
	default:
		return st.edition.immediate, st.edition.unusable
	}
}

// usable reports whether st may answer, and starts a load if one is due. A known outage makes nobody wait.
func (w *Watch) usable(st *state) bool {
	switch {
	case st == nil || st.mark != nil && !st.mark.Current():
		return false
	case !st.due.Load():
		return true
	case st.edition == nil || st.failure == nil && time.Since(st.ended) > expiryIntervals*w.refreshInterval:
		return false
	}
	w.start()
	return true
}

// await loads until the state is good, or ctx ends. It returns the state either way, which is nil before any load.
func (w *Watch) await(ctx context.Context, good func(*state) bool) *state {
	for {
		if st := w.state.Load(); st != nil && good(st) || ctx.Err() != nil {
			return st
		}
		select {
		case <-w.start():
		case <-ctx.Done():
		}
	}
}

// start begins a load unless one runs, and returns a channel that is closed at its end. The load belongs to no caller,
// so one who gives up spoils nothing for the others.
func (w *Watch) start() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.loading == nil {
		w.loading = make(chan struct{})
		go func() {
			next := w.load()
			w.mu.Lock()
			defer w.mu.Unlock()
			w.state.Store(next)
			close(w.loading)
			w.loading = nil
		}()
	}
	return w.loading
}

func (w *Watch) load() *state {
	ctx, cancel := context.WithTimeout(context.Background(), loadTimeout)
	defer cancel()
	previous := w.state.Load()
	if previous == nil {
		previous = &state{}
	}
	next := &state{edition: previous.edition, confirmed: previous.confirmed, began: time.Now()}
	got, err := w.origin.fetch(ctx)
	if next.failure = err; err == nil {
		next.confirmed = next.began
	} else if next.edition != nil && len(next.edition.live) == 0 {
		next.edition = nil // "no schema" lets any JSON pass, so it holds only while it can be confirmed
	}
	if got != nil {
		next.mark = got.mark
		if next.edition == nil || !reflect.DeepEqual(got.listing, next.edition.listing) {
			next.edition = w.newEdition(got.listing, previous.edition)
		}
	}
	w.report(previous, next)
	next.ended = time.Now()
	if err != nil || got.ages {
		time.AfterFunc(w.refreshInterval, func() { next.due.Store(true) })
	}
	return next
}

// report logs only what has changed.
func (w *Watch) report(previous, next *state) {
	switch {
	case next.failure != nil && previous.failure == nil:
		w.logger.Warn("cannot load a topic's schemas", "using_last_good", next.edition != nil, "cause", next.failure)
	case next.failure == nil && previous.failure != nil:
		w.logger.Info("a topic's schemas can be loaded again")
	}
	if next.edition != nil && next.edition != previous.edition && next.edition.unusable != nil {
		w.logger.Error("a topic's schema cannot be used to validate its records", "cause", next.edition.unusable)
	}
}
