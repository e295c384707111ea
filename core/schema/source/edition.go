package source

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/penstock-io/penstock/core/schema"
	"github.com/penstock-io/penstock/core/schema/model"
	"github.com/penstock-io/penstock/core/schema/registry"
)

// edition is one listing, compiled. It is immutable.
type edition struct {
	listing
	message string
	live    map[int32]compiled // by id; a softly deleted version is one that new records may not use

	waiting, immediate *schema.Contract // they differ in whether they wait for news of an unknown id
	unusable           error            // why there are no contracts
}

type compiled struct {
	definition model.Definition
	schema     model.Schema
	err        error
}

// newEdition compiles only what previous, which may be nil, has not.
func (w *Watch) newEdition(l listing, previous *edition) *edition {
	e := &edition{listing: l, message: w.topic.Message, live: map[int32]compiled{}}
	for _, v := range e.ordered() {
		if v.Deleted {
			continue
		}
		var c compiled
		if previous != nil {
			c = previous.live[v.ID]
		}
		if !reflect.DeepEqual(c.definition, v.Definition) {
			c.definition = v.Definition
			c.schema, c.err = schema.Compile(v.Definition)
		}
		e.live[v.ID] = c
	}
	if err := e.makeContracts(w); err != nil {
		e.unusable = unavailable(err)
	}
	return e
}

func (e *edition) makeContracts(w *Watch) (err error) {
	var plain compiled
	if last := e.lastLive(); last >= 0 {
		plain = e.live[e.versions[last].ID]
	}
	switch {
	case plain.err != nil:
		return plain.err
	case plain.schema != nil && plain.schema.Format() != model.Protobuf && e.message != "":
		return fmt.Errorf("validation.message is for Protobuf, and the schema is %s", plain.schema.Format())
	}
	var waiting, immediate schema.Lookup
	if !e.fixed {
		waiting, immediate = w.lookUpWaiting, w.lookUp
	}
	if e.waiting, err = schema.NewContract(plain.schema, waiting, w.topic.Required); err == nil {
		e.immediate, err = schema.NewContract(plain.schema, immediate, w.topic.Required)
	}
	return err
}

// lastLive returns the index of the version that bodies without a frame have, or -1.
func (l listing) lastLive() int {
	for i, v := range slices.Backward(l.versions) {
		if !v.Deleted {
			return i
		}
	}
	return -1
}

// ordered returns the versions with that of a body without a frame last. A topic with no such version has none.
func (e *edition) ordered() []registry.Version {
	last := e.lastLive()
	if last < 0 {
		return nil
	}
	plain := e.versions[last]
	if plain.Format == model.Protobuf && e.message != "" {
		plain.Message = e.message
	}
	others := slices.DeleteFunc(slices.Clone(e.versions), func(v registry.Version) bool { return v.ID == plain.ID })
	return append(others, plain)
}

func (e *edition) bundle() model.Bundle {
	bundle, seen := model.Bundle{Fixed: e.fixed}, map[int32]bool{}
	for _, v := range e.ordered() {
		if !seen[v.ID] {
			seen[v.ID] = true
			bundle.Versions = append(bundle.Versions, v.Version)
		}
	}
	return bundle
}

func unavailable(cause error) error { return fmt.Errorf("%w: %w", schema.ErrUnavailable, cause) }
