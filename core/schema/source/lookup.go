package source

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/penstock-io/penstock/core/schema"
	"github.com/penstock-io/penstock/core/schema/model"
)

// A producer may use an id a moment after it has registered it, so an unknown id is worth one load. But ids come from
// records, so those loads are rationed. Beyond the ration an id is judged by the last answer, which is seconds old.
const (
	doubtBurst     = 10
	doubtsInSecond = 2
	maxDoubts      = 256
	lookUpTimeout  = 10 * time.Second
)

// doubts has when each unknown id was first seen. A load that began later settles it, until the listing changes.
type doubts struct {
	since  map[int32]time.Time
	ration *rate.Limiter
}

func newDoubts() doubts {
	return doubts{map[int32]time.Time{}, rate.NewLimiter(doubtsInSecond, doubtBurst)}
}

// doubt returns since when id has been in doubt, or the zero time if it is beyond the ration.
func (w *Watch) doubt(id int32) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, known := w.doubts.since[id]; !known && w.doubts.ration.Allow() {
		if len(w.doubts.since) == maxDoubts {
			clear(w.doubts.since)
		}
		w.doubts.since[id] = time.Now()
	}
	return w.doubts.since[id]
}

// lookUp is a schema.Lookup that never blocks. It fails with errLoading if a load that it has started will tell.
func (w *Watch) lookUp(id int32) (model.Schema, error) {
	st := w.state.Load()
	if st.edition == nil { // since the caller got its contract
		return nil, unavailable(st.failure)
	}
	if c, ok := st.edition.live[id]; ok {
		if c.err != nil {
			return nil, unavailable(c.err)
		}
		return c.schema, nil
	}
	if st.mark != nil && !st.mark.Current() {
		w.start()
		return nil, errLoading
	}
	if !w.origin.remote() {
		return nil, schema.ErrUnknownID
	}
	switch since := w.doubt(id); {
	case st.failure == nil && since.IsZero(), !since.IsZero() && !st.confirmed.Before(since):
		return nil, schema.ErrUnknownID
	case st.failure != nil && !st.began.Before(since):
		return nil, unavailable(st.failure)
	}
	w.start()
	return nil, errLoading
}

// lookUpWaiting is a schema.Lookup that waits for that load.
func (w *Watch) lookUpWaiting(id int32) (model.Schema, error) {
	found, err := w.lookUp(id)
	if errors.Is(err, errLoading) {
		ctx, cancel := context.WithTimeout(context.Background(), lookUpTimeout)
		defer cancel()
		w.await(ctx, func(*state) bool {
			found, err = w.lookUp(id)
			return !errors.Is(err, errLoading)
		})
	}
	return found, err
}
