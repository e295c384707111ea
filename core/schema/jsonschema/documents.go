package jsonschema

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	library "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/penstock-io/penstock/core/schema/internal/codec"
	"github.com/penstock-io/penstock/core/schema/model"
)

const (
	rootURL = "schema:///"
	// maxSubschemas bounds the time to compile, which the library makes quadratic.
	maxSubschemas = 10_000
)

// documents is a schema and its references, and all that the library may load.
type documents struct {
	texts map[string][]byte // by name
	// orders has the names of each "properties" as they are written, under orderKey. The library forgets their order.
	orders     map[string][]string
	subschemas int
}

func readDocuments(definition model.Definition) (*documents, error) {
	if err := codec.CheckSize(definition); err != nil {
		return nil, err
	}
	d := &documents{texts: map[string][]byte{}, orders: map[string][]string{}}
	for _, reference := range definition.References {
		d.texts[strings.TrimSuffix(reference.Name, "#")] = []byte(codec.TrimBOM(reference.Text))
	}
	d.texts[rootURL] = []byte(codec.TrimBOM(definition.Text))
	return d, nil
}

// Load finds a reference by its name. The library has resolved a relative name against some $id, so the longest name
// that ends the address is the one.
func (d *documents) Load(address string) (any, error) {
	if unescaped, err := url.PathUnescape(address); err == nil && d.texts[address] == nil {
		address = unescaped
	}
	var text []byte
	longest := 0
	for _, name := range slices.Sorted(maps.Keys(d.texts)) {
		if (name == address || strings.HasSuffix(address, path.Clean("/"+name))) && len(name) > longest {
			text, longest = d.texts[name], len(name)
		}
	}
	if longest == 0 {
		return nil, errors.New("it is not among the schema's references, and nothing is fetched")
	}
	s := scanner{body: text, boundNumbers: true}
	if err := s.check(); err != nil {
		return nil, err
	}
	// Each load counts in full, because one reference can be reached under many addresses.
	d.subschemas += len(text) >> 10
	if d.survey(&s, s.space(0), ""); d.subschemas > maxSubschemas {
		return nil, fmt.Errorf("it has more than %d subschemas", maxSubschemas)
	}
	return library.UnmarshalJSON(bytes.NewReader(text))
}

// survey counts what may be a subschema in a well-formed value, notes the order of properties, and returns its end.
func (d *documents) survey(s *scanner, at int, keyword string) int {
	switch s.body[at] {
	case '{':
		d.subschemas++
		var names []string
		var more bool
		for at, more = s.open(at, '}', 1); more; at, more = s.next(at, '}') {
			var key quoted
			key, at = s.key(at)
			name := string(key.appendText(nil))
			names = append(names, name)
			at = d.survey(s, at, name)
		}
		if key := orderKey(names); keyword == "properties" && d.orders[key] == nil {
			d.orders[key] = names
		}
		return at
	case '[':
		var more bool
		for at, more = s.open(at, ']', 1); more; at, more = s.next(at, ']') {
			at = d.survey(s, at, "")
		}
		return at
	case 't', 'f':
		d.subschemas++
	}
	return s.value(at, 0)
}

func orderKey(names []string) string { return fmt.Sprintf("%q", slices.Sorted(slices.Values(names))) }

// propertyNames returns the names of a schema's properties in the order in which they are written.
func (d *documents) propertyNames(s *library.Schema) []string {
	names := slices.Sorted(maps.Keys(s.Properties))
	if written := d.orders[orderKey(names)]; written != nil {
		return written
	}
	return names
}
