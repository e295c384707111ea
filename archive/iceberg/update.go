package iceberg

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/penstock-io/penstock/archive/objstore"
)

const (
	// A lost race means that somebody made progress, so it is tried far more often than a commit that failed.
	maxAttempts        = 30
	maxUnknownOutcomes = 3

	firstBackoff = 10 * time.Millisecond
	maxBackoff   = 2 * time.Second
)

// mayDeleteProperty is false in a table whose files other tables may share.
const mayDeleteProperty = "gc.enabled"

var (
	// errRefused marks a commit that certainly was not applied, and never will be.
	errRefused = errors.New("the commit was refused")
	// errUnswept marks an update that is done, except that unused files remain.
	errUnswept = errors.New("deleting expired files")
)

// update brings a table to where plan adds nothing more to a draft. Every attempt plans afresh from the catalog's
// current state, so one whose answer was lost is not applied twice.
func (c *Catalogs) update(ctx context.Context, t Table, plan func(*draft) error) error {
	home, name, err := c.find(t)
	if err != nil {
		return t.wrap(err)
	}
	u := updater{Catalogs: c, table: t, home: home, name: name, plan: plan}
	for attempt, backoff := 1, firstBackoff; ; attempt, backoff = attempt+1, min(2*backoff, maxBackoff) {
		again, err := u.attempt(ctx)
		if !again || attempt == maxAttempts {
			return t.wrap(err)
		}
		select {
		case <-ctx.Done():
			return t.wrap(fmt.Errorf("%w, after: %w", ctx.Err(), err))
		case <-time.After(rand.N(backoff)):
		}
	}
}

// updater is the state of one call of update.
type updater struct {
	*Catalogs
	table Table
	home  catalog
	name  table.Identifier
	plan  func(*draft) error

	// failed holds the drafts that were sent without success. Each may have been applied, or may yet be, for as long as
	// the pin's tag has not moved.
	failed          []*draft
	unknownOutcomes int
}

func (u *updater) attempt(ctx context.Context) (again bool, err error) {
	base, err := u.home.load(ctx, u.name)
	if err != nil {
		return isOvertaken(err), err
	}
	d := u.newDraft(base)
	if err := u.plan(d); err != nil {
		u.abandon(ctx, d)
		return isOvertaken(err), err
	}
	if len(d.updates) == 0 {
		return false, u.tidy(ctx, base)
	}

	next, err := u.home.commit(ctx, base, d.requirements, d.updates)
	switch {
	case err == nil && len(d.snapshots) == 0: // it only prepared the table
		return true, errors.New("the table keeps changing")
	case err == nil:
		return false, u.tidy(ctx, next)
	case errors.Is(err, errRefused):
		u.abandon(ctx, d)
		return false, err
	}
	u.failed = append(u.failed, d)
	if !errors.Is(err, table.ErrCommitFailed) {
		u.unknownOutcomes++
	}
	return u.unknownOutcomes < maxUnknownOutcomes, err
}

// isOvertaken recognises a file that a later commit has cleaned up since the table was loaded.
func isOvertaken(err error) bool { return errors.Is(err, objstore.ErrNotFound) }

// abandon deletes the files of a draft that the catalog will never apply.
func (u *updater) abandon(ctx context.Context, d *draft) {
	if err := u.files.remove(ctx, d.written...); err != nil {
		u.logger.Warn("the files of an abandoned Iceberg commit were not deleted", "table", u.table.Name, "error", err)
	}
}

// tidy sweeps, and starts over if a rival's commit pulls files from under it.
func (u *updater) tidy(ctx context.Context, current *state) error {
	err := u.sweep(ctx, current)
	for attempt := 1; isOvertaken(err) && attempt < maxAttempts; attempt++ {
		later, loadErr := u.home.load(ctx, u.name)
		if loadErr != nil || later.metadataURL == current.metadataURL {
			break
		}
		current, err = later, u.sweep(ctx, later)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errUnswept, err)
	}
	return nil
}

// sweep cleans up after the table's latest commit, and after our failed ones that can no longer be applied.
func (u *updater) sweep(ctx context.Context, current *state) error {
	if !u.table.owns(current) || !current.Properties().GetBool(mayDeleteProperty, true) {
		return nil
	}
	lists := garbageOf(current)
	for _, d := range u.failed {
		if d.base.TableUUID() != current.TableUUID() || idOf(d.base.SnapshotByName(pinTag)) == idOf(current.SnapshotByName(pinTag)) {
			continue
		}
		for _, snapshot := range d.snapshots {
			lists = append(lists, garbage{List: snapshot.ManifestList})
		}
	}
	return u.files.sweep(ctx, current, lists)
}

// despiteGarbage is for callers that have what they came for once the commit stands. The next commit takes over the
// garbage.
func (c *Catalogs) despiteGarbage(err error) error {
	if errors.Is(err, errUnswept) {
		c.logger.Warn("Iceberg garbage remains", "error", err)
		return nil
	}
	return err
}
