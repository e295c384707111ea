// Package mirror keeps a copy of a single broker's metadata in its durable store, whose other objects are named only
// by topic id. From that copy a broker that has lost its disk is restored. A backup file has the same form.
//
// Only core/broker and core/cluster/restore call it. The local store stays the authority, so a change never fails for the copy's sake. It must
// never replace a copy that has something that the local store has not had.
package mirror

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/embedded"
)

const (
	// maxWait is how long a change, or Close, waits for its copy.
	maxWait     = 2 * time.Second
	saveTimeout = 2 * time.Minute
	minBackOff  = 200 * time.Millisecond
	maxBackOff  = 15 * time.Second
)

// Store is an embedded store whose every change is copied.
type Store struct {
	*embedded.Store
	logger  *slog.Logger
	wake    chan struct{} // holds a token if there may be something to save
	stop    context.CancelFunc
	stopped chan struct{}

	mu          sync.Mutex
	saved       int64         // the sequence number of the copy; -1 until it is known
	behindSince time.Time     // of the oldest change that the copy may lack; zero if there is none
	troubled    bool          // a save has failed or been slow, and none has worked since; nobody waits then
	attempted   chan struct{} // closed and replaced after each save, good or bad
}

var _ meta.Store = (*Store)(nil)

// Wrap takes over inner, and begins by bringing the copy up to date. Nothing is read or written unless mayWrite has
// just passed.
func Wrap(inner *embedded.Store, store objstore.Store, mayWrite func(context.Context) error, logger *slog.Logger) *Store {
	ctx, stop := context.WithCancel(context.Background())
	s := &Store{
		Store: inner, logger: logger, wake: make(chan struct{}, 1), stop: stop, stopped: make(chan struct{}),
		saved: -1, behindSince: time.Now(), attempted: make(chan struct{}),
	}
	go s.keepSaving(ctx, &saver{local: inner, store: store, mayWrite: mayWrite, logger: logger})
	return s
}

// Update returns once the copy has the change too, unless the durable store is slow or failing.
func (s *Store) Update(ctx context.Context, decide func(*meta.Snapshot) (meta.Change, error)) (*meta.Snapshot, error) {
	var change meta.Change
	snapshot, err := s.Store.Update(ctx, func(current *meta.Snapshot) (_ meta.Change, err error) {
		change, err = decide(current)
		return change, err
	})
	if err == nil && !change.Empty() {
		s.awaitCopy(ctx)
	}
	return snapshot, err
}

// ReserveProducerIDs waits for the copy as Update does.
func (s *Store) ReserveProducerIDs(ctx context.Context, count int64) (int64, error) {
	first, err := s.Store.ReserveProducerIDs(ctx, count)
	if err == nil {
		s.awaitCopy(ctx)
	}
	return first, err
}

// Close gives a copy that is behind one last chance, and closes the local store.
func (s *Store) Close() error {
	select {
	case <-s.stopped:
		return nil
	default:
	}
	s.mu.Lock()
	s.troubled = false
	s.mu.Unlock()
	if !s.awaitCopy(context.Background()) {
		s.logger.Warn("the durable store's copy of the metadata is behind; the next start brings it up to date")
	}
	s.stop()
	<-s.stopped
	return s.Store.Close()
}

// Collector shows whether a restore would miss anything.
func (s *Store) Collector() prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "penstock_metadata_mirror_lag_seconds",
		Help: "Age of the oldest metadata change that the durable store's copy lacks; 0 if it is current.",
	}, func() float64 {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.behindSince.IsZero() {
			return 0
		}
		return time.Since(s.behindSince).Seconds()
	})
}

// awaitCopy asks for all that the local store now has to be saved, and reports whether it was in time.
func (s *Store) awaitCopy(ctx context.Context) bool {
	wanted, deadline := s.Version().Sequence, time.After(maxWait)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.saved >= wanted {
		return true
	}
	if s.behindSince.IsZero() {
		s.behindSince = time.Now()
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
	for s.saved < wanted && !s.troubled && ctx.Err() == nil {
		attempted, late := s.attempted, false
		s.mu.Unlock()
		select {
		case <-attempted:
		case <-ctx.Done():
		case <-deadline:
			late = true
		}
		s.mu.Lock()
		if late && s.saved < wanted {
			s.troubled = true
		}
	}
	return s.saved >= wanted
}

// keepSaving saves one image at a time, so changes that arrive during a save share the next.
func (s *Store) keepSaving(ctx context.Context, saver *saver) {
	defer close(s.stopped)
	var (
		backOff       time.Duration
		wasSuperseded bool
	)
	for {
		began := time.Now()
		sequence, err := saver.save(ctx)
		if ctx.Err() != nil {
			return
		}
		var retry <-chan time.Time
		switch superseded := errors.Is(err, errSuperseded); {
		case err != nil:
			if backOff == 0 || superseded && !wasSuperseded {
				s.logger.Error("cannot copy the metadata to the durable store; a restore would miss recent changes", "cause", err)
			}
			backOff, wasSuperseded = max(backOff, minBackOff), superseded
			retry = time.After(backOff)
		case backOff > 0:
			s.logger.Info("the durable store has a copy of the metadata again")
			backOff = 0
		}
		s.record(sequence, began, err)
		select {
		case <-s.wake:
		case <-retry:
			backOff = min(2*backOff, maxBackOff)
		case <-ctx.Done():
			return
		}
	}
}

// record tells those who wait how the save that began at the given time ended.
func (s *Store) record(sequence int64, began time.Time, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.troubled = err != nil; err == nil {
		s.saved, s.behindSince = sequence, time.Time{}
		if s.Version().Sequence > sequence {
			s.behindSince = began
		}
	}
	close(s.attempted)
	s.attempted = make(chan struct{})
}
