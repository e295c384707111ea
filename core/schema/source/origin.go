package source

import (
	"context"
	"time"

	"github.com/penstock-io/penstock/core/schema/model"
	"github.com/penstock-io/penstock/core/schema/registry"
)

// origin is where one topic's schemas are.
type origin interface {
	// fetch is called by one goroutine at a time. With an error it may still return what it has, which may be behind.
	fetch(ctx context.Context) (*answer, error)
	// remote reports whether there can be versions that only a fetch would show. It never blocks.
	remote() bool
}

// listing is a topic's schemas. It is empty if the topic has none.
type listing struct {
	versions []registry.Version // oldest first
	fixed    bool               // as in a model.Bundle
}

func fixed(definition model.Definition) listing {
	return listing{[]registry.Version{{Version: model.Version{Definition: definition}}}, true}
}

// answer is a listing, and how long it holds.
type answer struct {
	listing
	ages bool           // it has to be asked for again from time to time
	mark *registry.Mark // it holds while this is current; nil if there is no telling
}

// constant is an override file, or the lack of any source.
type constant struct{ listing }

func (c constant) fetch(context.Context) (*answer, error) { return &answer{listing: c.listing}, nil }

func (constant) remote() bool { return false }

// attached is the schema on a Pub/Sub topic.
type attached struct {
	get    func(ctx context.Context, target string) (model.Definition, bool, error)
	target string
}

func (a attached) fetch(ctx context.Context) (*answer, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	definition, found, err := a.get(ctx, a.target)
	switch {
	case err != nil:
		return nil, err
	case !found:
		return &answer{ages: true}, nil
	}
	return &answer{listing: fixed(definition), ages: true}, nil
}

// Pub/Sub has no ids to ask about.
func (attached) remote() bool { return false }

// builtin is a subject of the built-in registry.
type builtin struct {
	registry *registry.Registry
	subject  string
}

// catchUpTimeout is short, because records wait meanwhile and what the broker already has will nearly always do.
const catchUpTimeout = 2 * time.Second

func (b builtin) fetch(ctx context.Context) (*answer, error) {
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	behind := b.registry.CatchUp(ctx)
	versions, mark, err := b.registry.Versions(b.subject)
	if err != nil {
		return nil, err
	}
	return &answer{listing: listing{versions: versions}, mark: mark}, behind
}

func (b builtin) remote() bool { return b.registry.MayLag() }
