package jsonschema

import (
	"bytes"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"
)

// quoted is what stands between the quotes of a well-formed string.
type quoted struct {
	raw   []byte
	plain bool // it is ASCII without escapes
}

// verbatim reports whether the raw bytes are the text.
func (q quoted) verbatim() bool {
	return q.plain || bytes.IndexByte(q.raw, '\\') < 0 && utf8.Valid(q.raw)
}

// text returns the string's value. It is built in scratch if it must be built.
func (q quoted) text(scratch []byte) []byte {
	if q.verbatim() {
		return q.raw
	}
	return q.appendText(scratch[:0])
}

const escapeLetters, escapedBytes = `"\/bfnrt`, "\"\\/\b\f\n\r\t"

// appendText resolves escapes. Like encoding/json it turns bad UTF-8 and lone surrogates into U+FFFD.
func (q quoted) appendText(text []byte) []byte {
	for raw := q.raw; len(raw) > 0; {
		r, size := rune(raw[0]), 1
		switch {
		case r >= utf8.RuneSelf:
			r, size = utf8.DecodeRune(raw)
		case r != '\\':
		case raw[1] != 'u':
			r, size = rune(escapedBytes[strings.IndexByte(escapeLetters, raw[1])]), 2
		default:
			if r, size = codeUnit(raw), 6; utf16.IsSurrogate(r) {
				if r = utf16.DecodeRune(r, codeUnit(raw[6:])); r != utf8.RuneError {
					size = 12
				}
			}
		}
		text, raw = utf8.AppendRune(text, r), raw[size:]
	}
	return text
}

// escapeSize returns the length of the escape that raw starts with, or zero if it is not valid.
func escapeSize(raw []byte) int {
	switch {
	case len(raw) > 1 && strings.IndexByte(escapeLetters, raw[1]) >= 0:
		return 2
	case codeUnit(raw) >= 0:
		return 6
	}
	return 0
}

// codeUnit returns the value of the \uXXXX that raw starts with, or -1.
func codeUnit(raw []byte) rune {
	var unit [2]byte
	if len(raw) < 6 || raw[0] != '\\' || raw[1] != 'u' {
		return -1
	}
	if _, err := hex.Decode(unit[:], raw[2:6]); err != nil {
		return -1
	}
	return rune(unit[0])<<8 | rune(unit[1])
}

// parseExponent reads signed digits, and saturates at a value beyond the length of any body.
func parseExponent(text []byte) int {
	exponent := 0
	for _, c := range text {
		if c >= '0' {
			exponent = min(10*exponent+int(c-'0'), math.MaxInt32)
		}
	}
	if text[0] == '-' {
		return -exponent
	}
	return exponent
}

// parseInteger reads a well-formed number exactly, if it is a whole one of 64 bits. 1.0 and 1e3 are.
func parseInteger(number []byte, plain bool) (value int64, ok bool) {
	digits, negative := bytes.CutPrefix(number, []byte("-"))
	whole := len(digits) // how many digits stand before the point, once the exponent has moved it
	if !plain {
		exponent := 0
		if e := bytes.IndexAny(digits, "eE"); e >= 0 {
			digits, exponent = digits[:e], parseExponent(digits[e+1:])
		}
		before, _, _ := bytes.Cut(digits, []byte("."))
		whole = len(before) + exponent
	}
	const overflows = math.MaxInt64/10 + 1
	var size uint64
	for _, c := range digits {
		switch {
		case c == '.':
		case whole > 0 && size < overflows:
			size, whole = 10*size+uint64(c-'0'), whole-1
		case whole > 0 || c != '0':
			return 0, false
		}
	}
	for ; whole > 0 && size != 0; whole-- {
		if size >= overflows {
			return 0, false
		}
		size *= 10
	}
	if negative {
		return -int64(size), size <= 1<<63
	}
	return int64(size), size <= math.MaxInt64
}

// parseFloat reads a well-formed number, if it is within the range of a float64.
func parseFloat(number []byte) (value float64, ok bool) {
	value, err := strconv.ParseFloat(unsafe.String(&number[0], len(number)), 64)
	return value, err == nil
}

const secondsPerDay = 24 * 60 * 60

// twoDigits reads the number at the offset, and reports whether it is one no greater than limit.
func twoDigits(text []byte, at, limit int) (value int, ok bool) {
	tens, units := text[at]-'0', text[at+1]-'0'
	value = 10*int(tens) + int(units)
	return value, tens <= 9 && units <= 9 && value <= limit
}

// parseDate reads RFC 3339's full-date as days since 1970.
func parseDate(text []byte) (days int64, ok bool) {
	if len(text) != len(time.DateOnly) || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	century, centuryOK := twoDigits(text, 0, 99)
	year, yearOK := twoDigits(text, 2, 99)
	month, monthOK := twoDigits(text, 5, 12)
	day, dayOK := twoDigits(text, 8, 31)
	date := time.Date(100*century+year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	return date.Unix() / secondsPerDay, centuryOK && yearOK && monthOK && dayOK && month > 0 && date.Day() == day
}

// parseClock reads hh:mm as minutes.
func parseClock(text []byte) (minutes int, ok bool) {
	hour, hourOK := twoDigits(text, 0, 23)
	minute, minuteOK := twoDigits(text, 3, 59)
	return 60*hour + minute, hourOK && minuteOK && text[2] == ':'
}

// parseDateTime reads RFC 3339's date-time as microseconds since 1970. A leap second counts as the second after it.
func parseDateTime(text []byte) (micros int64, ok bool) {
	if len(text) < len("2006-01-02T15:04:05Z") || text[10]|0x20 != 't' || text[16] != ':' {
		return 0, false
	}
	days, dateOK := parseDate(text[:10])
	minutes, clockOK := parseClock(text[11:])
	second, secondOK := twoDigits(text, 17, 60)
	zone := text[19:]
	if zone[0] == '.' {
		at := 1
		for unit := int64(100_000); at < len(zone) && zone[at]-'0' <= 9; at, unit = at+1, unit/10 {
			micros += unit * int64(zone[at]-'0')
		}
		if zone = zone[at:]; at == 1 {
			return 0, false
		}
	}
	offset, zoneOK := 0, len(zone) == 1 && zone[0]|0x20 == 'z'
	if len(zone) == len("+07:00") && (zone[0] == '+' || zone[0] == '-') {
		if offset, zoneOK = parseClock(zone[1:]); zone[0] == '-' {
			offset = -offset
		}
	}
	minutes -= offset
	secondOK = secondOK && (second < 60 || (minutes+1)%(24*60) == 0)
	return micros + 1e6*(days*secondsPerDay+int64(60*minutes+second)), dateOK && clockOK && secondOK && zoneOK
}
