package jsonschema

import (
	"math"
	"unicode/utf8"
)

// declined is the offset after a value that does not meet its rule. It records no cause: that is for the slow path.
const declined = -1

// maxExactDigits is how many digits a float64 always holds exactly.
const maxExactDigits = 15

// accepts reports whether the body is well-formed and meets the rule, in one pass.
func (s *scanner) accepts(r *rule) bool {
	at := s.accept(r, s.space(0), 0)
	return at >= 0 && s.space(at) == len(s.body)
}

func (s *scanner) accept(r *rule, at, depth int) int {
	found := typeAt(s.peek(at))
	switch {
	case r.types&found == 0:
		return declined
	case r.choices != nil:
		for _, choice := range r.choices {
			if choice.types&found != 0 {
				return s.accept(choice, at, depth)
			}
		}
		return declined
	case found == texts:
		end, plain := s.stringEnd(at)
		if end >= 0 && !r.free && !r.acceptsString(quoted{s.body[at+1 : end-1], plain}) {
			return declined
		}
		return end
	case found == numbers:
		end, plain := s.number(at)
		if end < 0 || !plain && r.types&fractions == 0 || !r.free && !r.acceptsNumber(s.body[at:end], plain) {
			return declined
		}
		return end
	case r.free:
		return s.value(at, depth)
	case found == objects:
		return s.acceptObject(r, at, depth+1)
	case found == arrays:
		return s.acceptArray(r, at, depth+1)
	}
	end := s.value(at, depth)
	if end >= 0 && !r.acceptsLiteral(s.body[at:end]) {
		return declined
	}
	return end
}

// acceptObject holds every repeat of a name to the rule, so it does not matter which of them counts.
func (s *scanner) acceptObject(r *rule, at, depth int) int {
	var seen uint64
	var more bool
	for at, more = s.open(at, '}', depth); more; at, more = s.next(at, '}') {
		var key quoted
		if key, at = s.key(at); at < 0 {
			return at
		}
		m := member{rule: r.additional}
		if i := r.names.find(key); i >= 0 {
			m = r.members[i]
		}
		if seen |= m.bit; m.rule == anything {
			at = s.value(at, depth)
		} else {
			at = s.accept(m.rule, at, depth)
		}
	}
	if seen != r.required {
		return declined
	}
	return at
}

func (s *scanner) acceptArray(r *rule, at, depth int) int {
	count := 0
	var more bool
	for at, more = s.open(at, ']', depth); more; at, more = s.next(at, ']') {
		at = s.accept(r.items, at, depth)
		count++
	}
	if count < r.minItems || count > r.maxItems {
		return declined
	}
	return at
}

func (r *rule) acceptsLiteral(literal []byte) bool {
	return !r.listed || r.literals.find(quoted{literal, true}) >= 0
}

func (r *rule) acceptsNumber(number []byte, plain bool) bool {
	if len(r.bounds) == 0 {
		return r.acceptsLiteral(number)
	}
	var value float64
	exact := plain && len(number) <= maxExactDigits
	if exact {
		whole, _ := parseInteger(number, plain)
		value = float64(whole)
	} else if value, _ = parseFloat(number); math.IsInf(value, 0) {
		return false
	}
	for _, b := range r.bounds {
		if value == b.limit {
			if !exact {
				_, exact = parseInteger(number, plain)
				exact = exact && math.Abs(value) < 1<<53
			}
			if !exact || !b.inclusive {
				return false
			}
		} else if b.upper != (value < b.limit) {
			return false
		}
	}
	return r.acceptsLiteral(number)
}

func (r *rule) acceptsString(value quoted) bool {
	if r.listed && r.strings.find(value) < 0 {
		return false
	}
	text, length := value.raw, len(value.raw)
	if !value.plain {
		// A text with escapes is built on the stack, unless a pattern or a format must see it.
		if r.pattern != nil || r.format != nil {
			text = value.text(nil)
		}
		var scratch [1024]byte
		length = utf8.RuneCount(value.text(scratch[:]))
	}
	return r.minLength <= length && length <= r.maxLength && (r.pattern == nil || r.pattern.Match(text)) && r.acceptsFormat(text)
}

func (r *rule) acceptsFormat(text []byte) (ok bool) {
	switch {
	case r.format == nil:
		return true
	case r.format.Name == "date":
		_, ok = parseDate(text)
	case r.format.Name == "date-time":
		_, ok = parseDateTime(text)
	default:
		ok = r.format.Validate(string(text)) == nil
	}
	return ok
}
