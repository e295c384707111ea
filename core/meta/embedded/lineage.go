package embedded

import (
	"encoding/binary"
	"errors"
	"fmt"

	"go.etcd.io/bbolt"

	"github.com/penstock-io/penstock/core/meta"
)

// maxRuns is how many restarts back DescendsFrom can see.
const maxRuns = 1 << 16

// Version returns the version that Image would have.
func (s *Store) Version() meta.Version {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.version
}

// DescendsFrom reports whether the store is, or once was, at version v. An older copy of the file never was, however
// often it has been written since.
func (s *Store) DescendsFrom(v meta.Version) (descends bool, err error) {
	err = s.db.View(func(tx *bbolt.Tx) error {
		current, err := readVersion(tx)
		if err != nil || v.Sequence > current.Sequence {
			return err
		}
		cursor := tx.Bucket(runsBucket).Cursor()
		key, stored := cursor.Last()
		for key != nil && int64(binary.BigEndian.Uint64(key)) > v.Sequence {
			key, stored = cursor.Prev()
		}
		if key == nil {
			return nil
		}
		run, err := unseal(key, stored)
		descends = string(run) == v.Run
		return err
	})
	return descends, err
}

func readVersion(tx *bbolt.Tx) (meta.Version, error) {
	runs := tx.Bucket(runsBucket)
	if runs == nil {
		return meta.Version{}, fmt.Errorf("%w: it lacks the bucket %q", ErrCorrupt, runsBucket)
	}
	run, runErr := unseal(runs.Cursor().Last())
	sequence, err := readNumber(tx, sequenceKey)
	return meta.Version{Run: string(run), Sequence: sequence}, errors.Join(runErr, err)
}

func writeVersion(tx *bbolt.Tx, v meta.Version) error {
	if err := writeNumber(tx, sequenceKey, v.Sequence); err != nil {
		return err
	}
	runs := tx.Bucket(runsBucket)
	if key, stored := runs.Cursor().Last(); key != nil {
		if run, err := unseal(key, stored); err != nil || string(run) == v.Run {
			return err
		}
	}
	if runs.Stats().KeyN >= maxRuns {
		oldest, _ := runs.Cursor().First()
		if err := runs.Delete(oldest); err != nil {
			return err
		}
	}
	return put(runs, binary.BigEndian.AppendUint64(nil, uint64(v.Sequence)), []byte(v.Run))
}
