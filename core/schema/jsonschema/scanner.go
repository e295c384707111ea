package jsonschema

import (
	"encoding/binary"
	"math/bits"
	"strconv"

	"github.com/penstock-io/penstock/core/schema/internal/codec"
	"github.com/penstock-io/penstock/core/schema/model"
)

// The library computes with exact fractions, so that 1e999999 would cost it a megabyte.
const (
	maxNumberBytes = 400
	maxExponent    = 400
)

// scanner reads the JSON that encoding/json reads. Each method takes an offset and returns the next, which is negative
// on failure. White space before a value is the caller's to skip.
type scanner struct {
	codec.Fault
	body         []byte
	boundNumbers bool
}

// check returns the verdict on the syntax of the whole body.
func (s *scanner) check() error { return s.finish(s.value(s.space(0), 0)) }

func (s *scanner) finish(at int) error {
	if at >= 0 {
		if at = s.space(at); at < len(s.body) {
			s.expected("the end of the body", at)
		}
	}
	return s.Err()
}

func (s *scanner) expected(what string, at int) int {
	if at >= len(s.body) {
		return s.Fail("not valid JSON: it ends before " + what)
	}
	return s.Fail("not valid JSON: expected " + what + " at byte " + strconv.Itoa(at))
}

// peek returns zero at the end of the body, which is valid nowhere.
func (s *scanner) peek(at int) byte {
	if uint(at) < uint(len(s.body)) {
		return s.body[at]
	}
	return 0
}

func (s *scanner) space(at int) int {
	const spaces uint64 = 1<<' ' | 1<<'\t' | 1<<'\r' | 1<<'\n'
	for uint(at) < uint(len(s.body)) && s.body[at] <= ' ' && spaces>>(s.body[at]&63)&1 != 0 {
		at++
	}
	return at
}

// value skips a value that is inside depth objects and arrays.
func (s *scanner) value(at, depth int) int {
	var more bool
	switch s.peek(at) {
	case '"':
		at, _ = s.stringEnd(at)
	case '{':
		for at, more = s.open(at, '}', depth+1); more; at, more = s.next(at, '}') {
			if _, at = s.key(at); at >= 0 {
				at = s.value(at, depth+1)
			}
		}
	case '[':
		for at, more = s.open(at, ']', depth+1); more; at, more = s.next(at, ']') {
			at = s.value(at, depth+1)
		}
	case 't':
		return s.word(at, "true")
	case 'f':
		return s.word(at, "false")
	case 'n':
		return s.word(at, "null")
	default:
		at, _ = s.number(at)
	}
	return at
}

// open enters the object or array that is the depth-th level, and reports whether it has a first member.
func (s *scanner) open(at int, closer byte, depth int) (next int, more bool) {
	if depth > model.MaxDepth {
		return s.Fail(codec.TooDeep), false
	}
	if at = s.space(at + 1); s.peek(at) == closer {
		return at + 1, false
	}
	return at, true
}

// next goes from the end of a member to the one after it, or past the closer. It passes a failure on.
func (s *scanner) next(at int, closer byte) (next int, more bool) {
	at = s.space(at)
	switch c := s.peek(at); {
	case c == ',':
		return s.space(at + 1), true
	case c == closer:
		return at + 1, false
	case at < 0:
		return at, false
	}
	return s.expected("',' or '"+string(closer)+"'", at), false
}

// key reads a member's name and its colon, and returns the start of its value.
func (s *scanner) key(at int) (key quoted, next int) {
	if s.peek(at) != '"' {
		return key, s.expected("a name in quotes", at)
	}
	end, plain := s.stringEnd(at)
	if end < 0 {
		return key, end
	}
	if next = s.space(end); s.peek(next) != ':' {
		return key, s.expected("':'", next)
	}
	return quoted{s.body[at+1 : end-1], plain}, s.space(next + 1)
}

func (s *scanner) word(at int, word string) int {
	if end := at + len(word); end <= len(s.body) && string(s.body[at:end]) == word {
		return end
	}
	return s.expected("a value", at)
}

// stringEnd skips the string whose quote is at the offset. It is plain if it is ASCII without escapes.
func (s *scanner) stringEnd(at int) (next int, plain bool) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	body := s.body
	var seen uint64 // the bits of all its bytes; an escape sets a high bit too
	for at++; ; {
		// Eight bytes at a time. A borrow can only mark bytes after a true match, so the first mark is exact.
		for ; at+8 <= len(body); at += 8 {
			w := binary.LittleEndian.Uint64(body[at : at+8])
			// Flipping one bit puts the quote next to the control characters.
			if marks := (((w ^ ones*0x02) - ones*0x21) | ((w ^ ones*'\\') - ones)) &^ w & highs; marks != 0 {
				seen |= w & (marks ^ (marks - 1))
				at += bits.TrailingZeros64(marks) >> 3
				break
			}
			seen |= w
		}
		switch c := s.peek(at); {
		case c == '"':
			return at + 1, seen&highs == 0
		case c == '\\':
			size := escapeSize(body[at:])
			if size == 0 {
				return s.expected("a valid escape", at), false
			}
			seen, at = highs, at+size
		case c < ' ':
			return s.expected("the end of a string", at), false
		default:
			seen, at = seen|uint64(c), at+1
		}
	}
}

// number skips a number. It is plain if it has neither a fraction nor an exponent.
func (s *scanner) number(start int) (next int, plain bool) {
	at := start
	if s.peek(at) == '-' {
		at++
	}
	if s.peek(at) == '0' {
		at++
	} else if at = s.digits(at, "a value"); at < 0 {
		return at, false
	}
	whole, exponent := at, 0
	if s.peek(at) == '.' {
		at = s.digits(at+1, "a digit")
	}
	if s.peek(at)|0x20 == 'e' {
		sign := at + 1
		if at++; s.peek(at) == '+' || s.peek(at) == '-' {
			at++
		}
		if at = s.digits(at, "a digit"); at >= 0 {
			exponent = parseExponent(s.body[sign:at])
		}
	}
	if s.boundNumbers && (at-start > maxNumberBytes || max(exponent, -exponent) > maxExponent) {
		return s.Fail("a number has more than 400 characters, or an exponent beyond 400"), false
	}
	return at, at == whole
}

func (s *scanner) digits(start int, what string) int {
	at := start
	for s.peek(at)-'0' <= 9 {
		at++
	}
	if at == start {
		return s.expected(what, at)
	}
	return at
}
