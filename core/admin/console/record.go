package console

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/penstock-io/penstock/core/batch"
)

// How much of a record is shown.
const (
	valueBytes   = 8 << 10
	keyBytes     = 1 << 10
	headerBytes  = 256
	headersShown = 16
)

type record struct {
	Partition   int32    `json:"partition"`
	Offset      int64    `json:"offset,string"`
	TimestampMs int64    `json:"timestamp_ms"`
	Local       bool     `json:"local"`
	Key         field    `json:"key"`
	Value       field    `json:"value"`
	Headers     []header `json:"headers"`
	MoreHeaders int      `json:"more_headers"`
}

type header struct {
	Key   field `json:"key"`
	Value field `json:"value"`
}

// fieldKind is what a field's bytes look like.
type fieldKind string

const (
	nullField   fieldKind = "null"
	jsonField   fieldKind = "json" // an object or an array
	textField   fieldKind = "text"
	binaryField fieldKind = "binary" // its Text is hex
)

// field is the start of a key or a value.
type field struct {
	Kind       fieldKind `json:"kind"`
	Text       string    `json:"text"`
	Bytes      int       `json:"bytes"`
	ShownBytes int       `json:"shown_bytes"`
}

// recordOf copies what is shown of r.
func recordOf(index int32, r *batch.Record, local bool) record {
	headers := r.Headers[:min(len(r.Headers), headersShown)]
	shown := record{
		Partition: index, Offset: r.Offset, TimestampMs: r.TimestampMs, Local: local,
		Key: fieldOf(r.Key, keyBytes), Value: fieldOf(r.Value, valueBytes), MoreHeaders: len(r.Headers) - len(headers),
	}
	for _, h := range headers {
		shown.Headers = append(shown.Headers, header{fieldOf(h.Key, headerBytes), fieldOf(h.Value, headerBytes)})
	}
	return shown
}

func fieldOf(data []byte, maxBytes int) field {
	if data == nil {
		return field{Kind: nullField}
	}
	start := data[:min(len(data), maxBytes)]
	text := start
	for len(text) < len(data) && len(text) > len(start)-utf8.UTFMax && !utf8.RuneStart(data[len(text)]) {
		text = text[:len(text)-1] // a cut must not split a character
	}
	if !utf8.Valid(text) || bytes.ContainsFunc(text, betraysBinary) {
		return field{Kind: binaryField, Text: hex.EncodeToString(start), Bytes: len(data), ShownBytes: len(start)}
	}
	f := field{Kind: textField, Text: string(text), Bytes: len(data), ShownBytes: len(text)}
	if isJSON(text, len(text) < len(data)) {
		f.Kind = jsonField
	}
	return f
}

// betraysBinary allows the controls that logs and terminals' output have. The page spells those out.
func betraysBinary(r rune) bool {
	return unicode.IsControl(r) && !strings.ContainsRune("\a\t\n\r\x1b", r)
}

func isJSON(text []byte, cut bool) bool {
	if text = bytes.TrimSpace(text); len(text) == 0 || text[0] != '{' && text[0] != '[' {
		return false
	}
	if cut {
		return errors.Is(json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF)
	}
	return json.Valid(text)
}
