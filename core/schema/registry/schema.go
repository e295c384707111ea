package registry

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/penstock-io/penstock/core/schema"
	"github.com/penstock-io/penstock/core/schema/model"
)

// Limits on all that one schema refers to, directly or not.
const (
	maxReferences     = 256
	maxReferenceBytes = 4 << 20
)

// Schema is a schema as a registry holds it.
type Schema struct {
	Format     model.Format `json:"schemaType"`
	Text       string       `json:"schema"`
	References []Reference  `json:"references,omitempty"`
}

// Reference says which version a schema means by a name that it imports.
type Reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

// Definition gathers all that s refers to, through open. Of the references that share a name, the first counts.
func (s Schema) Definition(open func(Reference) (Schema, error)) (model.Definition, error) {
	definition := model.Definition{Format: s.Format, Text: s.Text}
	seen, totalBytes := map[string]bool{}, 0
	var gather func([]Reference) error
	gather = func(references []Reference) error {
		for _, reference := range references {
			if seen[reference.Name] {
				continue
			}
			seen[reference.Name] = true
			opened, err := open(reference)
			if err != nil {
				return fmt.Errorf("the reference %.200q: %w", reference.Name, err)
			}
			if totalBytes += len(opened.Text); len(seen) > maxReferences || totalBytes > maxReferenceBytes {
				return fmt.Errorf("a schema may refer to at most %d others, of %d MiB in all", maxReferences, maxReferenceBytes>>20)
			}
			if err := gather(opened.References); err != nil {
				return err
			}
			definition.References = append(definition.References, model.Reference{Name: reference.Name, Text: opened.Text})
		}
		return nil
	}
	err := gather(s.References)
	return definition, err
}

// definition counts on a version not being deleted permanently while any refers to it.
func (c *catalog) definition(s Schema) (model.Definition, error) {
	return s.Definition(func(reference Reference) (Schema, error) {
		v, err := c.version(reference.Subject, reference.Version, everything)
		if err != nil {
			return Schema{}, err
		}
		opened := c.schemas[v.ID].Schema
		if opened.Format != s.Format {
			return Schema{}, fmt.Errorf("its type is %s, not %s", opened.Format, s.Format)
		}
		return opened, nil
	})
}

func (c *catalog) compile(s Schema) (compiled model.Schema, err error) {
	definition, err := c.definition(s)
	if err == nil {
		compiled, err = schema.Compile(definition)
	}
	if err != nil {
		return nil, refuse(invalidSchema, "Invalid schema: %v", err)
	}
	return compiled, nil
}

type fingerprint [sha256.Size]byte

// storedSchema has its canonical text, and references with real version numbers.
type storedSchema struct {
	Schema
	exact, normalized func() fingerprint
}

func newStoredSchema(s Schema) *storedSchema {
	return &storedSchema{
		Schema:     s,
		exact:      sync.OnceValue(s.fingerprint),
		normalized: sync.OnceValue(func() fingerprint { return s.normalize().fingerprint() }),
	}
}

func decodeSchema(value string) (*storedSchema, error) {
	var s Schema
	err := json.Unmarshal([]byte(value), &s)
	return newStoredSchema(s), err
}

func (s Schema) fingerprint() fingerprint { return sha256.Sum256([]byte(encode(s))) }

// normalize sorts what has no order: the references, and the keys of JSON objects.
func (s Schema) normalize() Schema {
	s.References = slices.SortedFunc(slices.Values(s.References), func(a, b Reference) int { return cmp.Compare(a.Name, b.Name) })
	decoder := json.NewDecoder(strings.NewReader(s.Text))
	decoder.UseNumber()
	var tree any
	if s.Format != model.Protobuf && decoder.Decode(&tree) == nil {
		s.Text = encode(tree)
	}
	return s
}

// candidate is a schema that a request has brought.
type candidate struct {
	*storedSchema
	compiled  model.Schema
	normalize bool
}

// consider checks a schema, and gives it the form in which it would be stored.
func (c *catalog) consider(s Schema, normalize bool) (candidate, error) {
	s.References = slices.Clone(s.References)
	for i, reference := range s.References {
		if v, err := c.version(reference.Subject, reference.Version, liveOnly); err == nil {
			s.References[i].Version = v.Number
		}
	}
	compiled, err := c.compile(s)
	if err != nil {
		return candidate{}, err
	}
	s.Text = compiled.Canonical()
	return candidate{newStoredSchema(s), compiled, normalize}, nil
}

func (n candidate) is(other *storedSchema) bool {
	if n.normalize {
		return n.normalized() == other.normalized()
	}
	return n.exact() == other.exact()
}

// find returns the newest version of a subject that has the candidate.
func (c *catalog) find(subjectName string, n candidate, to visibility) (version, bool) {
	for _, v := range slices.Backward(c.subjects[subjectName].visible(to)) {
		if n.is(c.schemas[v.ID]) {
			return v, true
		}
	}
	return version{}, false
}
