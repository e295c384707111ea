// Package source finds a topic's schemas: in an override file, else in an outside registry, else on the Pub/Sub topic
// or in the built-in registry.
//
// The gateway, the shards and the archiver call it. It must never take a schema that cannot be had for a topic that
// has none, and never lets its callers' traffic decide how often an outside service is asked.
package source

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/schema/model"
	"github.com/penstock-io/penstock/core/schema/registry"
)

const (
	// refreshInterval is the age at which a use of an outside answer, or of a failure, has it asked for again.
	refreshInterval = 5 * time.Second
	// maxWatches bounds those that are kept for sharing. One that is dropped goes on working for those who hold it.
	maxWatches = 10_000
)

// Options says where schemas come from. Any may be left out.
type Options struct {
	OverrideDir  string
	RegistryURL  string // one, or several with commas between them
	RegistryAuth config.BasicAuth
	// Attached returns the schema of a Pub/Sub topic, if it has one.
	Attached func(ctx context.Context, target string) (model.Definition, bool, error)
	Builtin  *registry.Registry
	// Routes lend their logical names and messages to a Topic that is known only by its target.
	Routes map[string]config.Route
	Logger *slog.Logger
}

// Topic says whose schemas are wanted, and what its records must have.
type Topic struct {
	Name     string // the logical name; it may be empty
	Target   string
	Message  string // the Protobuf message of a body without a frame
	Required []string
	Key      bool // the schemas of the records' keys, which only a registry has
}

func (t Topic) subject() string {
	if t.Key {
		return t.Target + "-key"
	}
	return t.Target + "-value"
}

// Sources is safe for concurrent use. It runs nothing between loads, and so needs no closing.
type Sources struct {
	opts            Options
	overrides       map[string]model.Definition // by name
	outside         *outside
	routes          map[string]config.Route // by target
	refreshInterval time.Duration

	mu      sync.Mutex
	watches map[string]*Watch
}

// Open reads and compiles the override files. It asks no registry yet.
func Open(opts Options) (_ *Sources, err error) {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	s := &Sources{opts: opts, routes: map[string]config.Route{}, refreshInterval: refreshInterval, watches: map[string]*Watch{}}
	if opts.OverrideDir != "" {
		if s.overrides, err = readOverrides(opts.OverrideDir); err != nil {
			return nil, fmt.Errorf("schema_override: %w", err)
		}
	}
	if opts.RegistryURL != "" {
		if s.outside, err = newOutside(opts.RegistryURL, opts.RegistryAuth); err != nil {
			return nil, fmt.Errorf("schema_registry_url: %w", err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(opts.Routes)) {
		route := opts.Routes[name]
		_, overridden := s.overrides[name]
		if _, taken := s.routes[route.Target]; !taken && len(route.Tuning.BootstrapServers) == 0 && (overridden || route.Validation.Message != "") {
			route.Name = name
			s.routes[route.Target] = route
		}
	}
	return s, nil
}

// Watch does no I/O. Callers who ask about the same topic share one.
func (s *Sources) Watch(t Topic) *Watch {
	if route, ok := s.routes[t.Target]; ok && t.Name == "" && !t.Key {
		t.Name, t.Message = route.Name, cmp.Or(t.Message, route.Validation.Message)
	}
	key := fmt.Sprintf("%#v", t)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watches[key] == nil {
		if len(s.watches) == maxWatches {
			clear(s.watches)
		}
		s.watches[key] = newWatch(t, s.originOf(t), s.refreshInterval, s.opts.Logger)
	}
	return s.watches[key]
}

// Bundle returns every version of the topic's schema, or none if it has none. Records may have been framed with a
// version that is only a moment old, so it asks anew, and an older answer will not do.
func (s *Sources) Bundle(ctx context.Context, t Topic) (model.Bundle, error) {
	w, now := s.Watch(t), time.Now()
	st := w.state.Load()
	if st == nil || st.failure == nil || st.due.Load() {
		st = w.await(ctx, func(st *state) bool { return !st.began.Before(now) })
	}
	switch {
	case st == nil:
		return model.Bundle{}, unavailable(context.Cause(ctx))
	case st.failure != nil:
		return model.Bundle{}, unavailable(st.failure)
	}
	return st.edition.bundle(), nil
}

func (s *Sources) originOf(t Topic) origin {
	for _, name := range []string{t.Name, t.Target} {
		if definition, ok := s.overrides[name]; ok && !t.Key {
			return constant{fixed(definition)}
		}
	}
	switch {
	case s.outside != nil:
		return &outsideSubject{outside: s.outside, subject: t.subject()}
	case s.opts.Attached != nil && !t.Key:
		return attached{s.opts.Attached, t.Target}
	case s.opts.Builtin != nil:
		return builtin{s.opts.Builtin, t.subject()}
	}
	return constant{}
}

// Builtin returns the built-in registry, or nil if there is none.
func (s *Sources) Builtin() *registry.Registry { return s.opts.Builtin }
