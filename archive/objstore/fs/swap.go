package fs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/archive/objstore"
)

// A small object is a directory with one entry, a directory named for the current version. The content is the file of
// that version in there:
//
//	<key>/.penstock-v7-<nonce>/7-<nonce>
//
// A writer adds its own file beside that one, and then renames the directory from the old version to its own. The
// rename is the compare-and-swap: it fails unless the old version is current. Since a nonce is never used twice,
// no version comes back, however long a writer was stopped and even if the object was deleted and made again.

func newVersion(sequence uint64) objstore.Version {
	return objstore.Version(strconv.FormatUint(sequence, 10) + "-" + rand.Text())
}

// sequenceOf returns how many writes led to a version, or 0 if it is none of this package's.
func sequenceOf(version string) uint64 {
	digits, nonce, _ := strings.Cut(version, "-")
	sequence, err := strconv.ParseUint(digits, 10, 64)
	if err != nil || strings.Contains(nonce, "/") {
		return 0
	}
	return sequence
}

func versionDir(object string, v objstore.Version) string {
	return filepath.Join(object, versionPrefix+string(v))
}

// Get implements objstore.Store.
func (s *Store) Get(ctx context.Context, key string) (data []byte, version objstore.Version, err error) {
	for range maxRaces {
		if version, err = s.currentVersion(ctx, key); err == nil {
			data, err = os.ReadFile(filepath.Join(versionDir(s.path(key), version), string(version)))
		}
		if !isMissing(err) { // else a writer came in between
			break
		}
	}
	if err != nil {
		return nil, objstore.Absent, err
	}
	return data, version, nil
}

func (s *Store) currentVersion(ctx context.Context, key string) (objstore.Version, error) {
	dir, err := s.open(ctx, key)
	if err != nil {
		return objstore.Absent, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil {
		return objstore.Absent, err
	}
	for _, name := range names {
		if version, ok := strings.CutPrefix(name, versionPrefix); ok {
			return objstore.Version(version), nil
		}
	}
	// A listing may miss an entry that is being renamed.
	return objstore.Absent, fmt.Errorf("%s holds no version: %w", dir.Name(), unix.ENOENT)
}

// Swap implements objstore.Store.
func (s *Store) Swap(ctx context.Context, key string, data []byte, old objstore.Version) (objstore.Version, error) {
	if err := admit(ctx, key); err != nil {
		return objstore.Absent, err
	}
	err := s.prepare()
	if err != nil {
		return objstore.Absent, err
	}
	sequence := sequenceOf(string(old))
	next := newVersion(sequence + 1)
	switch {
	case old == objstore.Absent:
		err = s.writeFirst(key, data, next)
	case sequence == 0:
		err = s.conflict(key)
	default:
		err = s.writeNext(key, data, old, next)
	}
	if err != nil {
		return objstore.Absent, err
	}
	return next, nil
}

// writeFirst builds the whole directory elsewhere. A rename cannot replace a directory that has an entry.
func (s *Store) writeFirst(key string, data []byte, first objstore.Version) error {
	temp := s.tempPath()
	defer func() { _ = os.RemoveAll(temp) }() // a sweep gets what stays
	if err := makeDir(temp); err != nil {
		return err
	}
	dir := versionDir(temp, first)
	if err := makeDir(dir); err != nil {
		return err
	}
	if err := errors.Join(writeSynced(filepath.Join(dir, string(first)), data), syncPath(temp)); err != nil {
		return err
	}
	return s.publish(temp, key, os.Rename)
}

// writeNext leaves its file behind if it loses, for a winner to remove. On NFS a rename that was sent twice
// reports failure although it took effect, and the file is then the object's content.
func (s *Store) writeNext(key string, data []byte, old, next objstore.Version) error {
	from, to := versionDir(s.path(key), old), versionDir(s.path(key), next)
	err := writeSynced(filepath.Join(from, string(next)), data)
	if err == nil {
		err = os.Rename(from, to)
	}
	if isMissing(err) {
		if err := s.checkRoot(); err != nil {
			return err
		}
		return s.conflict(key)
	}
	if err != nil {
		return err
	}
	if err := s.syncDir(key); err != nil {
		return err
	}
	removeSuperseded(to, next)
	return nil
}

// removeSuperseded removes the files that can no longer become current. Those of a higher sequence are the next
// writers'. What it misses, the next winner removes.
func removeSuperseded(dir string, current objstore.Version) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); name != string(current) && sequenceOf(name) <= sequenceOf(string(current)) {
			_ = os.Remove(filepath.Join(dir, name))
		}
	}
}
