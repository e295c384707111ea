package jsonschema

import (
	"strconv"
	"unicode/utf8"

	"github.com/penstock-io/penstock/core/schema/internal/codec"
	"github.com/penstock-io/penstock/core/schema/model"
)

type decoder struct {
	scanner
	arena      *model.Arena
	valuesLeft int
}

// Decode checks the syntax, and that each value fits its column. The schema's other keywords are a Validator's concern.
// Without a Type, the value is the JSON text.
func (s *schema) Decode(body []byte, arena *model.Arena) (*model.Value, error) {
	d := decoder{scanner: scanner{body: body}, arena: arena, valuesLeft: codec.MaxValues(body)}
	value := &arena.Values(1)[0]
	if err := d.finish(d.decode(s.columns, d.space(0), 0, value)); err != nil {
		return nil, err
	}
	return value, nil
}

// decode fills out, which is null, and returns the end of the value.
func (d *decoder) decode(c *column, at, depth int, out *model.Value) int {
	found := typeAt(d.peek(at))
	if found == nulls {
		return d.word(at, "null")
	}
	out.Present = true
	if c == textColumn || found&c.takes == 0 {
		end := d.value(at, depth)
		switch {
		case end < 0:
			return end
		case c != textColumn:
			return d.Fail("must be " + c.want)
		case !utf8.Valid(d.body[at:end]):
			return d.Fail("is not valid UTF-8")
		}
		out.Bytes = d.body[at:end]
		return end
	}
	switch c.typ.Kind {
	case model.Boolean:
		if d.body[at] == 't' {
			out.Int = 1
		}
		return d.value(at, depth)
	case model.Long, model.Double:
		return d.decodeNumber(c, at, out)
	case model.Struct:
		return d.decodeStruct(c, at, depth+1, out)
	case model.List:
		return d.decodeList(c, at, depth+1, out)
	case model.Map:
		return d.decodeMap(c, at, depth+1, out)
	}
	return d.decodeString(c, at, out)
}

func (d *decoder) decodeNumber(c *column, at int, out *model.Value) int {
	end, plain := d.number(at)
	var ok bool
	if end < 0 {
		return end
	}
	if c.typ.Kind == model.Long {
		if out.Int, ok = parseInteger(d.body[at:end], plain); !ok {
			return d.Fail("is not an integer of 64 bits")
		}
	} else if out.Float, ok = parseFloat(d.body[at:end]); !ok {
		return d.Fail("is beyond the range of a double")
	}
	return end
}

func (d *decoder) decodeString(c *column, at int, out *model.Value) int {
	end, plain := d.stringEnd(at)
	if end < 0 {
		return end
	}
	text := d.text(quoted{d.body[at+1 : end-1], plain})
	var ok bool
	switch c.typ.Kind {
	case model.Date:
		if out.Int, ok = parseDate(text); !ok {
			return d.Fail("is not a valid date")
		}
	case model.Timestamptz:
		if out.Int, ok = parseDateTime(text); !ok {
			return d.Fail("is not a valid date-time")
		}
	default:
		out.Bytes = text
	}
	return end
}

func (d *decoder) text(q quoted) []byte {
	if q.verbatim() {
		return q.raw
	}
	size := len(q.raw)
	if !utf8.Valid(q.raw) {
		size *= utf8.RuneLen(utf8.RuneError)
	}
	return q.appendText(d.arena.Bytes(size)[:0])
}

func (d *decoder) decodeStruct(c *column, at, depth int, out *model.Value) int {
	if d.valuesLeft -= len(c.parts); d.valuesLeft < 0 {
		return d.Fail(codec.TooManyValues)
	}
	out.Items = d.arena.Values(len(c.parts))
	var more bool
	for at, more = d.open(at, '}', depth); more; at, more = d.next(at, '}') {
		var key quoted
		if key, at = d.key(at); at < 0 {
			return at
		}
		i := c.names.find(key)
		if i < 0 {
			at = d.value(at, depth)
			continue
		}
		if out.Items[i].Present {
			out.Items[i] = model.Value{}
		}
		if at = d.decode(c.parts[i], at, depth, &out.Items[i]); at < 0 {
			return d.Within(c.names.list[i])
		}
	}
	return at
}

func (d *decoder) decodeList(c *column, at, depth int, out *model.Value) int {
	var more bool
	for at, more = d.open(at, ']', depth); more; at, more = d.next(at, ']') {
		i := len(out.Items)
		out.Items = d.arena.Append(out.Items)
		if at = d.decode(c.parts[0], at, depth, &out.Items[i]); at < 0 {
			return d.Within(strconv.Itoa(i))
		}
	}
	return at
}

func (d *decoder) decodeMap(c *column, at, depth int, out *model.Value) int {
	var more bool
	for at, more = d.open(at, '}', depth); more; at, more = d.next(at, '}') {
		var key quoted
		if key, at = d.key(at); at < 0 {
			return at
		}
		i := len(out.Items)
		out.Items = d.arena.Append(d.arena.Append(out.Items))
		out.Items[i] = model.Value{Present: true, Bytes: d.text(key)}
		if at = d.decode(c.parts[0], at, depth, &out.Items[i+1]); at < 0 {
			return d.Within(string(out.Items[i].Bytes))
		}
	}
	out.Items = codec.UniqueKeys(out.Items, d.arena)
	return at
}
