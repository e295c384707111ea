package metatest

import (
	"context"
	"sync/atomic"

	"github.com/penstock-io/penstock/core/meta"
)

// Lagging is a broker of a cluster that hears of others' changes only when it calls Update.
type Lagging struct {
	meta.Store
	CutOff atomic.Bool
	heard  atomic.Pointer[meta.Snapshot]
}

// Lag returns a view of store that stays as store is now.
func Lag(store meta.Store) *Lagging {
	l := &Lagging{Store: store}
	l.hear()
	return l
}

// Snapshot returns what it heard last.
func (l *Lagging) Snapshot() *meta.Snapshot { return l.heard.Load() }

// Connected is true unless CutOff is.
func (l *Lagging) Connected() bool { return !l.CutOff.Load() }

// Update also catches up.
func (l *Lagging) Update(ctx context.Context, decide func(*meta.Snapshot) (meta.Change, error)) (*meta.Snapshot, error) {
	defer l.hear()
	return l.Store.Update(ctx, decide)
}

func (l *Lagging) hear() {
	s := *l.Store.Snapshot()
	s.PeerToken = "a cluster"
	l.heard.Store(&s)
}
