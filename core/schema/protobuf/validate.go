package protobuf

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/penstock-io/penstock/core/schema/internal/codec"
	"github.com/penstock-io/penstock/core/schema/model"
)

// validator makes one pass for up to 64 required fields, which have a bit each.
type validator struct {
	// root is a copy of the tables along the required paths, marked with their bits. The rest is shared.
	root    *message
	missing []model.ViolationError // by bit
	next    *validator             // for the required fields beyond 64
}

func newValidator(m *message, required []string) (model.Validator, error) {
	first := &validator{root: m}
	last := first
	for _, path := range required {
		if len(last.missing) == 64 {
			last.next = &validator{root: m}
			last = last.next
		}
		root, leaf, err := demand(last.root, strings.Split(path, "."), 1<<len(last.missing))
		if err != nil {
			return nil, fmt.Errorf("the required field %.200q: %w", path, err)
		}
		last.root, last.missing = root, append(last.missing, model.ViolationError{Field: path, Cause: whyMissing(leaf)})
	}
	return first, nil
}

// demand returns a copy of m in which the field at path sets bit, and that field.
func demand(m *message, path []string, bit uint64) (*message, protoreflect.FieldDescriptor, error) {
	leaf := m.descriptor.Fields().ByName(protoreflect.Name(path[0]))
	if leaf == nil {
		return nil, nil, fmt.Errorf("%s has no field %.200q", m.descriptor.FullName(), path[0])
	}
	marked := &message{descriptor: m.descriptor, fields: slices.Clone(m.fields), required: m.required}
	marked.indexFields()
	f := &marked.fields[leaf.Index()]
	if f.oneof != nil {
		for _, member := range each(f.oneof.Fields()) {
			if member.Index() != f.index {
				marked.fields[member.Index()].clears |= bit
			}
		}
	}
	if len(path) == 1 {
		f.sets |= bit
		return marked, leaf, nil
	}
	if f.message == nil || f.repeated {
		return nil, nil, fmt.Errorf("%s is not a single message", leaf.FullName())
	}
	var err error
	f.message, leaf, err = demand(f.message, path[1:], bit)
	return marked, leaf, err
}

const causeMissing = "is required, and missing"

func whyMissing(d protoreflect.FieldDescriptor) string {
	switch {
	case d.Cardinality() == protoreflect.Repeated:
		return "is required, and empty"
	case d.HasPresence():
		return causeMissing
	}
	return causeMissing + ": proto3 omits a zero value from the wire, unless the field is declared optional"
}

func (v *validator) Validate(body []byte) error {
	for ; v != nil; v = v.next {
		seen, violation := check(v.root, body)
		if violation != nil {
			return violation
		}
		if first := bits.TrailingZeros64(^seen); first < len(v.missing) {
			missing := v.missing[first]
			return &missing
		}
	}
	return nil
}

// check accepts what proto.Unmarshal does, and returns the bits that the body's fields set.
func check(m *message, body []byte) (seen uint64, violation *model.ViolationError) {
	var s scan
	if violation = s.message(m, body, 1); violation == nil && s.partial {
		violation = uninitialized(m, [][]byte{body})
	}
	return s.seen, violation
}

// scan is a pass over the tags of one body.
type scan struct {
	seen uint64
	// partial says that some message lacks a field that its schema requires. A later one may complete or replace it.
	partial bool
}

func (s *scan) message(m *message, b []byte, depth int) *model.ViolationError {
	if depth > model.MaxDepth {
		return &model.ViolationError{Cause: codec.TooDeep}
	}
	var required uint64
	for len(b) > 0 {
		tag, _, payload, n := cut(b)
		if n < 0 {
			return malformed(m, tag, n)
		}
		b = b[n:]
		f := m.find(tag)
		switch {
		case f == nil:
			continue
		case f.checksUTF8:
			if !utf8.Valid(payload) {
				return &model.ViolationError{Field: f.name(), Cause: "is not valid UTF-8"}
			}
		case f.message != nil:
			if violation := s.message(f.message, payload, depth+1); violation != nil {
				return within(f, violation)
			}
		case f.packedIn(tag):
			if len(payload) == 0 {
				continue
			}
			if !wholeRun(f.wireType, payload) {
				return &model.ViolationError{Field: f.name(), Cause: "has a packed value that is cut short or malformed"}
			}
		}
		required |= f.requiredBit
		s.seen = s.seen&^f.clears | f.sets
	}
	if required != m.required {
		s.partial = true
	}
	return nil
}
