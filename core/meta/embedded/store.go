// Package embedded keeps the metadata of a one-machine cluster in a bbolt file.
//
// Only core/broker opens it, and archive/mirror may wrap it; everyone else sees a meta.Store. It must never take a file that it cannot read for an
// empty one, since the broker would then disown every partition on disk.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"go.etcd.io/bbolt"

	"github.com/penstock-io/penstock/core/meta"
)

// Store is a meta.Store in one local file.
type Store struct {
	nodeID   int32
	run      string // names the writes of this Store in a meta.Version
	snapshot atomic.Pointer[meta.Snapshot]
	changed  chan struct{}

	mu             sync.Mutex // orders writers, so that snapshots appear in commit order
	db             *bbolt.DB
	nextProducerID int64
	version        meta.Version
	unusable       error // why writes are refused for good; nil while they are not
}

var _ meta.Store = (*Store)(nil)

// Snapshot returns the newest metadata.
func (s *Store) Snapshot() *meta.Snapshot {
	return s.snapshot.Load()
}

// Changed gets a token after each new Snapshot.
func (s *Store) Changed() <-chan struct{} { return s.changed }

// Connected is always true: the file has no other writer.
func (s *Store) Connected() bool { return true }

// Update runs decide once, and stores its change in one transaction, which writes only what it names.
func (s *Store) Update(_ context.Context, decide func(*meta.Snapshot) (meta.Change, error)) (*meta.Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(s.unusable, meta.ErrClosed) {
		return nil, s.unusable
	}
	current := s.Snapshot()
	change, err := decide(current)
	if err != nil {
		return nil, err
	}
	if change.Empty() {
		return current, nil
	}
	next, err := current.With(change)
	if err != nil {
		return nil, err
	}
	if err := s.update(func(tx *bbolt.Tx) error { return writeChange(tx, change, next) }); err != nil {
		return nil, err
	}
	s.publish(next)
	return next, nil
}

// Announce makes this broker the only member. Members are not stored.
func (s *Store) Announce(_ context.Context, member meta.Member) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(s.unusable, meta.ErrClosed) {
		return s.unusable
	}
	next := *s.Snapshot()
	next.Members = map[int32]meta.Member{s.nodeID: member}
	s.publish(&next)
	return nil
}

// publish is called with mu held.
func (s *Store) publish(next *meta.Snapshot) {
	s.snapshot.Store(next)
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// Image returns all that the store holds.
func (s *Store) Image() meta.Image {
	s.mu.Lock()
	snapshot, nextProducerID, version := s.Snapshot(), s.nextProducerID, s.version
	s.mu.Unlock()
	image := snapshot.Image()
	image.NextProducerID, image.Version = nextProducerID, version
	return image
}

// ReserveProducerIDs returns the first of count producer ids that nobody has had before.
func (s *Store) ReserveProducerIDs(_ context.Context, count int64) (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := s.nextProducerID
	if err := meta.CheckReservation(first, count); err != nil {
		return 0, err
	}
	if err := s.update(func(tx *bbolt.Tx) error { return writeNumber(tx, nextProducerIDKey, first+count) }); err != nil {
		return 0, err
	}
	s.nextProducerID = first + count
	return first, nil
}

// Close releases the file and its lock. Closing twice is harmless.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unusable = meta.ErrClosed
	return s.db.Close()
}

// update runs one durable transaction. The caller holds mu.
//
// A commit writes to free pages and then switches to them. If it fails before the switch, as on a full disk, the file
// is as it was and the store stays usable. If the switch itself could not be synced, nobody knows which version a
// power loss would leave, so nothing more may be built on either.
func (s *Store) update(write func(*bbolt.Tx) error) error {
	if s.unusable != nil {
		return s.unusable
	}
	var txID int
	version := meta.Version{Run: s.run, Sequence: s.version.Sequence + 1}
	err := s.db.Update(func(tx *bbolt.Tx) error {
		txID = tx.ID()
		return errors.Join(write(tx), writeVersion(tx, version))
	})
	if err == nil {
		s.version = version
		return nil
	}
	err = fmt.Errorf("write metadata to %s: %w", s.db.Path(), err)
	if !s.isBefore(txID) {
		s.unusable = fmt.Errorf("metadata is read-only until the broker restarts: %w", err)
	}
	return err
}

// isBefore reports whether the file is known not to have switched to the given transaction.
func (s *Store) isBefore(txID int) bool {
	var current int
	err := s.db.View(func(tx *bbolt.Tx) error {
		current = tx.ID()
		return nil
	})
	return err == nil && current < txID
}
