package jsonschema

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	library "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/penstock-io/penstock/core/schema/model"
)

const maxProblems = 20

// Compatible says why reader may refuse what writer allows, by the rules of Confluent's registry. The one that surprises:
// a property cannot be added to an object that allowed any others, since old records may hold anything under its name.
// Like Confluent it compares neither formats nor conditions. Both schemas must come from Compile.
func Compatible(reader, writer model.Schema) []string {
	c := comparison{known: map[[2]*library.Schema][]string{}, stepsLeft: 2 * baseSteps}
	found := c.compare(cmp.Or(reader.(*schema).compiled, trueSchema), cmp.Or(writer.(*schema).compiled, trueSchema))
	if c.stepsLeft < 0 {
		return []string{"the schemas are too complex to compare"}
	}
	return found
}

type comparison struct {
	known     map[[2]*library.Schema][]string // a pair that is still being compared has no problems
	stepsLeft int
}

// pair is the comparison of one reader's schema with one writer's.
type pair struct {
	*comparison
	reader, writer *library.Schema
	problems       []string
}

func (c *comparison) compare(reader, writer *library.Schema) []string {
	reader, writer = resolve(reader), resolve(writer)
	key := [2]*library.Schema{reader, writer}
	problems, known := c.known[key]
	if c.stepsLeft--; known || c.stepsLeft < 0 || isFalse(writer) {
		return problems
	}
	c.known[key] = nil
	p := pair{comparison: c, reader: reader, writer: writer}
	if parts := split(reader, writer); parts != nil {
		if len(reader.OneOf) > 1 && len(writer.AnyOf) > 1 {
			p.report("COMBINED_TYPE_CHANGED", "anyOf became oneOf")
		}
		for _, part := range parts {
			p.include(reader, part)
		}
	} else {
		p.compareCombinations()
		p.compareKeywords()
	}
	slices.Sort(p.problems)
	p.problems = slices.Compact(p.problems)
	c.known[key] = p.problems[:min(len(p.problems), maxProblems)]
	return c.known[key]
}

func (c *comparison) reads(reader, writer *library.Schema) bool {
	return len(c.compare(reader, writer)) == 0
}

// split returns the kinds of value that a writer may write, where each must be read on its own.
func split(reader, writer *library.Schema) (parts []*library.Schema) {
	if isChoice(writer) {
		return alternatives(writer)
	}
	if isChoice(reader) && writer.Types != nil && len(writer.Types.ToStrings()) > 1 {
		for _, name := range writer.Types.ToStrings() {
			part := *writer
			part.Types = new(library.Types)
			part.Types.Add(name)
			parts = append(parts, &part)
		}
	}
	return parts
}

func (p *pair) include(reader, writer *library.Schema) {
	p.problems = append(p.problems, p.compare(reader, writer)...)
}

// report adds a problem under Confluent's name for it.
func (p *pair) report(name, detail string) {
	pointer := cmp.Or(fragment(p.reader), fragment(p.writer))
	p.problems = append(p.problems, fmt.Sprintf("%s at #%.200s: %.300s", name, pointer, detail))
}

func (p *pair) compareCombinations() {
	reader, writer := p.reader, p.writer
	for _, part := range conjuncts(reader) {
		if !slices.ContainsFunc(conjuncts(writer), func(w *library.Schema) bool { return p.reads(part, w) }) {
			p.include(part, writer)
		}
	}
	for _, choices := range [][]*library.Schema{reader.AnyOf, reader.OneOf} {
		unread := func(w *library.Schema) bool {
			return !slices.ContainsFunc(choices, func(r *library.Schema) bool { return p.reads(r, w) })
		}
		if written := alternatives(writer); len(choices) > 0 && unread(writer) && (len(written) == 0 || slices.ContainsFunc(written, unread)) {
			p.report("COMBINED_TYPE_SUBSCHEMAS_CHANGED", "no alternative reads what the writer's #"+fragment(writer)+" allows")
		}
	}
	if reader.Not != nil && (writer.Not == nil || !p.reads(writer.Not, reader.Not)) {
		p.report("NOT_TYPE_EXTENDED", "the reader excludes more than the writer")
	}
}

func (p *pair) compareKeywords() {
	reader, writer := p.reader, p.writer
	if !hasCommon(reader) && !hasRare(reader) {
		return
	}
	if !hasCommon(writer) && slices.ContainsFunc(conjuncts(writer), func(w *library.Schema) bool { return p.reads(reader, w) }) {
		return
	}
	p.compareListed()
	types := writtenTypes(writer)
	if lost := types &^ declaredTypes(reader); lost == fractions {
		p.report("TYPE_NARROWED", "number became integer")
	} else if lost != 0 {
		p.report("TYPE_CHANGED", "the writer allows a type that the reader does not")
		return
	}
	if types&texts != 0 {
		p.compareCounts("LENGTH", reader.MinLength, writer.MinLength, reader.MaxLength, writer.MaxLength)
		if reader.Pattern != nil && (writer.Pattern == nil || reader.Pattern.String() != writer.Pattern.String()) {
			p.report("PATTERN_CHANGED", "the reader has a pattern that the writer does not")
		}
	}
	if types&numbers != 0 {
		p.compareNumbers()
	}
	if types&arrays != 0 {
		p.compareArrays()
	}
	if types&objects != 0 {
		p.compareProperties()
		p.compareDependencies()
	}
}

// writtenTypes takes a schema without "type" to be of the type that its other keywords are about, as Confluent does.
func writtenTypes(s *library.Schema) typeSet {
	types := columnTypes(s)
	if values, _ := enumerated(s); s.Types != nil || types == allTypes&^nulls || slices.Contains(values, nil) {
		types |= declaredTypes(s) & nulls
	}
	return types
}

func (p *pair) compareListed() {
	allowed, limited := enumerated(p.reader)
	if !limited {
		return
	}
	known := map[string]bool{}
	for _, value := range allowed {
		known[fmt.Sprintf("%T %#[1]v", value)] = true
	}
	written, listed := enumerated(p.writer)
	p.stepsLeft -= (len(allowed) + len(written)) / 8
	if !listed || slices.ContainsFunc(written, func(value any) bool { return !known[fmt.Sprintf("%T %#[1]v", value)] }) {
		p.report("ENUM_ARRAY_NARROWED", "the writer allows a value that the reader does not list")
	}
}

// compareLimit reports a limit that is new, or has moved in the direction of tighter: 1 for up, -1 for down.
func (p *pair) compareLimit(name string, reader, writer *big.Rat, tighter int) {
	switch {
	case reader == nil:
	case writer == nil:
		p.report(name+"_ADDED", "the reader has a limit that the writer does not")
	case reader.Cmp(writer) != tighter:
	case tighter > 0:
		p.report(name+"_INCREASED", "the reader's limit is higher")
	default:
		p.report(name+"_DECREASED", "the reader's limit is lower")
	}
}

func (p *pair) compareCounts(name string, readerMin, writerMin, readerMax, writerMax *int) {
	exact := func(count *int) *big.Rat {
		if count == nil {
			return nil
		}
		return big.NewRat(int64(*count), 1)
	}
	p.compareLimit("MIN_"+name, exact(readerMin), exact(writerMin), 1)
	p.compareLimit("MAX_"+name, exact(readerMax), exact(writerMax), -1)
}

func (p *pair) compareNumbers() {
	reader, writer := p.reader, p.writer
	p.compareLimit("MINIMUM", reader.Minimum, writer.Minimum, 1)
	p.compareLimit("MAXIMUM", reader.Maximum, writer.Maximum, -1)
	p.compareLimit("EXCLUSIVE_MINIMUM", reader.ExclusiveMinimum, writer.ExclusiveMinimum, 1)
	p.compareLimit("EXCLUSIVE_MAXIMUM", reader.ExclusiveMaximum, writer.ExclusiveMaximum, -1)
	if reader.MultipleOf != nil && (writer.MultipleOf == nil || !new(big.Rat).Quo(writer.MultipleOf, reader.MultipleOf).IsInt()) {
		p.report("MULTIPLE_OF_CHANGED", "the writer allows numbers that are not the reader's multiples")
	}
}

func (p *pair) compareArrays() {
	p.compareCounts("ITEMS", p.reader.MinItems, p.writer.MinItems, p.reader.MaxItems, p.writer.MaxItems)
	if p.reader.UniqueItems && !p.writer.UniqueItems {
		p.report("UNIQUE_ITEMS_ADDED", "the writer allows repeats")
	}
	readerPrefix, readerRest := itemSchemas(p.reader)
	writerPrefix, writerRest := itemSchemas(p.writer)
	for i := range max(len(readerPrefix), len(writerPrefix)) + 1 {
		reader, writer := readerRest, writerRest
		if i < len(readerPrefix) {
			reader = readerPrefix[i]
		}
		if i < len(writerPrefix) {
			writer = writerPrefix[i]
		}
		p.include(reader, writer)
	}
}

func (p *pair) compareProperties() {
	reader, writer := p.reader, p.writer
	p.compareCounts("PROPERTIES", reader.MinProperties, writer.MinProperties, reader.MaxProperties, writer.MaxProperties)
	patterns := len(reader.PatternProperties) + len(writer.PatternProperties)
	if p.stepsLeft -= (len(reader.Properties) + len(writer.Properties)) * patterns; p.stepsLeft < 0 {
		return
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(reader.Properties)), slices.Sorted(maps.Keys(writer.Properties))) {
		read, written := memberSchemas(reader, name)[0], memberSchemas(writer, name)[0]
		switch {
		case p.reads(read, written):
		case written == trueSchema:
			p.report("PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL",
				fmt.Sprintf("the writer allows anything under %q, because its additionalProperties is not false", name))
		case read == falseSchema:
			p.report("PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL", fmt.Sprintf("the reader does not allow %q", name))
		default:
			p.include(read, written)
		}
	}
	for _, name := range reader.Required {
		if property := reader.Properties[name]; property != nil && property.Default == nil && !slices.Contains(writer.Required, name) {
			p.report("REQUIRED_ATTRIBUTE_ADDED", fmt.Sprintf("the reader requires %q, which has no default", name))
		}
	}
	switch read, written := asSchema(reader.AdditionalProperties), asSchema(writer.AdditionalProperties); {
	case p.reads(read, written):
	case isFalse(read):
		p.report("ADDITIONAL_PROPERTIES_REMOVED", "the writer allows other properties")
	default:
		p.report("ADDITIONAL_PROPERTIES_NARROWED", "the writer allows more under other properties")
	}
}

func (p *pair) compareDependencies() {
	readerMembers, readerSchemas := dependencies(p.reader)
	writerMembers, writerSchemas := dependencies(p.writer)
	for name, members := range readerMembers {
		if slices.ContainsFunc(members, func(member string) bool { return !slices.Contains(writerMembers[name], member) }) {
			p.report("DEPENDENCY_ARRAY_EXTENDED", fmt.Sprintf("the reader requires more beside %q", name))
		}
	}
	for name, dependent := range readerSchemas {
		p.include(dependent, cmp.Or(writerSchemas[name], trueSchema))
	}
}

// fragment returns a schema's JSON pointer within its document.
func fragment(s *library.Schema) string {
	_, pointer, _ := strings.Cut(s.Location, "#")
	return pointer
}
