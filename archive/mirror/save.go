package mirror

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/embedded"
)

var errSuperseded = errors.New("it has changes that this data directory never had")

// saver writes the copy. One goroutine owns it.
type saver struct {
	local    *embedded.Store
	store    objstore.Store
	mayWrite func(context.Context) error
	logger   *slog.Logger
	known    *knownCopy // nil before the first look, and after any failure
}

// knownCopy is an object that may be replaced.
type knownCopy struct {
	object   objstore.Version
	sequence int64 // -1 if it is absent or damaged
}

// save brings the copy up to date, and returns its sequence number.
func (s *saver) save(ctx context.Context) (_ int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	known := s.known
	s.known = nil
	if err := s.mayWrite(ctx); err != nil {
		return 0, err
	}
	if known == nil {
		if known, err = s.look(ctx); err != nil {
			return 0, fmt.Errorf("%s: %w", s.store.URL(key), err)
		}
	}
	if known.sequence != s.local.Version().Sequence {
		if known, err = s.replace(ctx, known.object, s.local.Image()); err != nil {
			return 0, err
		}
	}
	s.known = known
	return known.sequence, nil
}

// look refuses a copy that is not an earlier state of the local store.
func (s *saver) look(ctx context.Context) (*knownCopy, error) {
	saved, version, err := get(ctx, s.store)
	switch {
	case errors.Is(err, objstore.ErrNotFound):
		return &knownCopy{objstore.Absent, -1}, nil
	case errors.Is(err, layout.ErrDamaged) && version != objstore.Absent:
		s.logger.Warn("replacing a damaged copy of the metadata", "cause", err)
		return &knownCopy{version, -1}, nil
	case err != nil:
		return nil, err
	}
	descends, err := s.local.DescendsFrom(saved.version())
	if err != nil {
		return nil, err
	}
	if !descends || saved.ClusterID != s.local.Snapshot().ClusterID {
		return nil, fmt.Errorf("%w: this is an old copy of the directory, or the broker was restored elsewhere; "+
			"stop it and restore into an empty data_dir, or delete that object to keep this one's metadata", errSuperseded)
	}
	return &knownCopy{version, saved.Sequence}, nil
}

func (s *saver) replace(ctx context.Context, old objstore.Version, image meta.Image) (*knownCopy, error) {
	data, err := encode(image, time.Now())
	if err != nil {
		return nil, err
	}
	version, err := s.store.Swap(ctx, key, data, old)
	return &knownCopy{version, image.Version.Sequence}, err
}
