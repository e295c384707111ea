package show

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// JSON writes an indented document. It also escapes the characters that JSON allows in a string and Text would not.
func JSON[T any](out io.Writer, value T) error { return encode(out, value, "  ") }

// JSONLine is JSON on one line, for streams.
func JSONLine[T any](out io.Writer, value T) error { return encode(out, value, "") }

func encode[T any](out io.Writer, value T, indent string) error {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	escaped := make([]byte, 0, plain.Len())
	for _, r := range plain.String() {
		if r == '\n' {
			escaped = append(escaped, '\n')
		} else {
			escaped = appendJSONRune(escaped, r)
		}
	}
	_, err := out.Write(escaped)
	return err
}

func appendJSONRune(dst []byte, r rune) []byte {
	if strconv.IsPrint(r) {
		return utf8.AppendRune(dst, r)
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		dst = fmt.Appendf(dst, `\u%04x`, unit)
	}
	return dst
}

// Bytes is whatever a producer sent. Nil is null.
type Bytes []byte

var quotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// String tells null from empty, and shows where the bytes end.
func (b Bytes) String() string {
	if b == nil {
		return "null"
	}
	return `"` + Text(quotes.Replace(string(b))) + `"`
}

// plainInJSON marks the bytes that stand for themselves in a string.
var plainInJSON = func() (plain [256]bool) {
	for c := byte(' '); c <= '~'; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()

// MarshalJSON is AppendJSON for encoding/json.
func (b Bytes) MarshalJSON() ([]byte, error) { return b.AppendJSON(nil), nil }

// AppendJSON loses no byte: it appends null, a string if b is UTF-8, and else {"base64":"..."}.
func (b Bytes) AppendJSON(dst []byte) []byte {
	switch {
	case b == nil:
		return append(dst, "null"...)
	case !utf8.Valid(b):
		return append(base64.StdEncoding.AppendEncode(append(dst, `{"base64":"`...), b), `"}`...)
	}
	dst = append(dst, '"')
	copied := 0 // b[copied:i] needs no escape
	for i := 0; i < len(b); {
		for i < len(b) && plainInJSON[b[i]] {
			i++
		}
		if i == len(b) {
			break
		}
		dst = append(dst, b[copied:i]...)
		r, width := utf8.DecodeRune(b[i:])
		switch c := b[i]; c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		default:
			dst = appendJSONRune(dst, r)
		}
		i += width
		copied = i
	}
	return append(append(dst, b[copied:]...), '"')
}

// UnmarshalJSON reads what AppendJSON writes.
func (b *Bytes) UnmarshalJSON(data []byte) error {
	var (
		text   *string
		binary map[string][]byte
	)
	switch isText := json.Unmarshal(data, &text) == nil; {
	case isText && text == nil:
		*b = nil
	case isText:
		*b = []byte(*text)
	case json.Unmarshal(data, &binary) == nil && len(binary) == 1 && binary["base64"] != nil:
		*b = binary["base64"]
	default:
		return errors.New(`a key or value must be a string, null or {"base64": "..."}`)
	}
	return nil
}
