// Package registry is the built-in schema registry, with Confluent's HTTP API.
//
// core/broker opens it, and core/schema/source reads it. All its state is entries in the metadata, so every broker
// has the same. It must never give an id a second meaning, and never compiles a schema while it holds up the metadata's
// other writers.
package registry

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/schema/model"
)

// Registry is safe for concurrent use.
type Registry struct {
	store meta.Store

	indexing sync.Mutex
	catalog  *catalog // of the entries that were read last

	writing turn

	catchingUp    turn
	catchUpsBegun atomic.Int64
	caughtUp      int64 // the number of the last that succeeded; guarded by catchingUp
}

// New does no I/O, and the registry needs no closing.
func New(store meta.Store) *Registry {
	return &Registry{store: store, catalog: &catalog{}, writing: make(turn, 1), catchingUp: make(turn, 1)}
}

// turn is a mutex that one can give up waiting for.
type turn chan struct{}

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t turn) end() { <-t }

// current returns the registry as this broker has last heard of it.
func (r *Registry) current() (*catalog, error) {
	r.indexing.Lock()
	defer r.indexing.Unlock()
	if entries := r.store.Snapshot().Entries; entries != r.catalog.entries {
		next, err := r.catalog.reindex(entries)
		if err != nil {
			return nil, err
		}
		r.catalog = next
	}
	return r.catalog, nil
}

// MayLag reports whether other brokers can make changes that this one has yet to hear of. It never blocks.
func (r *Registry) MayLag() bool { return r.store.Snapshot().PeerToken != "" }

var errCutOff = errors.New("this broker is cut off from the cluster's metadata")

// CatchUp returns once this broker has every change that was made before the call. Callers who wait together share
// one round trip.
func (r *Registry) CatchUp(ctx context.Context) error {
	if !r.MayLag() {
		return nil
	}
	if !r.store.Connected() {
		return errCutOff
	}
	tooEarly := r.catchUpsBegun.Load()
	if err := r.catchingUp.take(ctx); err != nil {
		return err
	}
	defer r.catchingUp.end()
	if r.caughtUp > tooEarly {
		return nil
	}
	number := r.catchUpsBegun.Add(1)
	_, err := r.store.Update(ctx, func(*meta.Snapshot) (meta.Change, error) { return meta.Change{}, nil })
	if err == nil {
		r.caughtUp = number
	}
	return err
}

// read answers from what this broker has, but refuses only once it has caught up.
func read[Reply any](ctx context.Context, r *Registry, answer func(*catalog) (Reply, error)) (reply Reply, err error) {
	c, err := r.current()
	if err != nil {
		return reply, err
	}
	reply, refused := answer(c)
	if refused == nil {
		return reply, nil
	}
	if err := r.CatchUp(ctx); err != nil {
		return reply, err
	}
	newer, err := r.current()
	switch {
	case err != nil:
		return reply, err
	case newer == c:
		return reply, refused
	}
	return answer(newer)
}

var errOvertaken = errors.New("the registry has changed")

// write stores the edits that plan makes of a catalog. Its reply, or its refusal, counts only if that catalog turns out
// to have been current; otherwise it plans again.
func write[Reply any](ctx context.Context, r *Registry, plan func(*catalog, edits) (Reply, error)) (reply Reply, err error) {
	if err := r.writing.take(ctx); err != nil {
		return reply, err
	}
	defer r.writing.end()
	for ctx.Err() == nil {
		c, err := r.current()
		if err != nil {
			return reply, err
		}
		planned := edits{}
		reply, refused := plan(c, planned)
		_, err = r.store.Update(ctx, func(s *meta.Snapshot) (meta.Change, error) {
			if s.Entries != c.entries {
				return meta.Change{}, errOvertaken
			}
			return meta.Change{Entries: planned}, refused
		})
		if !errors.Is(err, errOvertaken) {
			return reply, err
		}
	}
	return reply, context.Cause(ctx)
}

// Version is one of a subject's schemas.
type Version struct {
	model.Version
	Deleted bool // softly
}

// Versions returns what this broker has of a subject, oldest first, and a Mark that tells when that is out of date.
func (r *Registry) Versions(subjectName string) ([]Version, *Mark, error) {
	c, err := r.current()
	if err != nil {
		return nil, nil, err
	}
	var versions []Version
	for _, v := range c.subjects[subjectName].Versions {
		definition, err := c.definition(c.schemas[v.ID].Schema)
		if err != nil {
			return nil, nil, err
		}
		versions = append(versions, Version{model.Version{ID: v.ID, Definition: definition}, v.Deleted})
	}
	mark := &Mark{store: r.store, name: subjectEntries + subjectName, value: c.subjects[subjectName].value}
	mark.checked.Store(new(c.entries))
	return versions, mark, nil
}

// Mark is a subject at one moment. An id never changes its schema, so the subject's own entry stands for all of it.
type Mark struct {
	store       meta.Store
	name, value string
	checked     atomic.Pointer[meta.Entries] // in which the entry was last seen to have that value
}

// Current reports whether the subject is still as it was. It never blocks, and only compares pointers unless some entry
// has changed since the last call.
func (m *Mark) Current() bool {
	entries := m.store.Snapshot().Entries
	if entries == *m.checked.Load() {
		return true
	}
	if entries.Get(m.name) != m.value {
		return false
	}
	m.checked.Store(new(entries))
	return true
}
