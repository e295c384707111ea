// Package embedded keeps the metadata of a one-machine cluster in a bbolt file.
//
// Only core/broker opens it; everyone else sees a meta.Store. It must never take a file that it cannot read for an
// empty one, since the broker would then disown every partition on disk.
package embedded

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"go.etcd.io/bbolt"

	"github.com/penstock-io/penstock/core/meta"
)

// Store is a meta.Store in one local file.
type Store struct {
	snapshot atomic.Pointer[meta.Snapshot]

	mu             sync.Mutex // orders writers, so that snapshots appear in commit order
	db             *bbolt.DB
	nextProducerID int64
	unusable       error // why writes are refused for good; nil while they are not
}

var _ meta.Store = (*Store)(nil)

// Snapshot returns the newest metadata.
func (s *Store) Snapshot() *meta.Snapshot {
	return s.snapshot.Load()
}

// Apply stores the change in one transaction, which writes only the topics that it names.
func (s *Store) Apply(change meta.Change) (*meta.Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next, err := s.Snapshot().With(change)
	if err != nil {
		return nil, err
	}
	if err := s.update(func(tx *bbolt.Tx) error { return writeChange(tx, change, next) }); err != nil {
		return nil, err
	}
	s.snapshot.Store(next)
	return next, nil
}

// ReserveProducerIDs returns the first of count producer ids that nobody has had before.
func (s *Store) ReserveProducerIDs(count int64) (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := s.nextProducerID
	if left := math.MaxInt64 - first; count < 1 || count > left {
		return 0, fmt.Errorf("cannot reserve %d producer ids: the count must be from 1 to %d", count, left)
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
	err := s.db.Update(func(tx *bbolt.Tx) error {
		txID = tx.ID()
		return write(tx)
	})
	if err == nil {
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
