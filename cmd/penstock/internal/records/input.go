// Package records moves records between a topic and a stream of bytes, for the produce and consume commands.
//
// It never reports success for a record that a broker has not acknowledged, nor commits one that it has not written.
package records

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
)

// Format is how a stream holds records.
type Format string

// The formats.
const (
	Lines Format = "lines" // one value a line, after its key if there is a separator
	JSON  Format = "json"  // one object a line, as Printer writes them
	Whole Format = "whole" // the stream is one value
)

const (
	readBytes = 256 << 10
	// jsonGrowth is how much longer than its bytes a record's JSON can be: \u0000 for each.
	jsonGrowth = 6
)

// Input says how to make records from a stream.
type Input struct {
	Format       Format
	Key          []byte // for records that have none of their own
	KeySeparator []byte
	Headers      []kgo.RecordHeader
	MaxBytes     int // of a batch, and so of a record
}

// scanner yields each record's text. A line loses its LF or CRLF.
func (in Input) scanner(stream io.Reader) *bufio.Scanner {
	scanner, limit := bufio.NewScanner(stream), in.MaxBytes
	switch in.Format {
	case JSON:
		limit *= jsonGrowth
	case Whole:
		scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
			if !atEOF {
				return 0, nil, nil
			}
			return len(data), data, bufio.ErrFinalToken
		})
	}
	scanner.Buffer(make([]byte, min(readBytes, limit)), limit)
	return scanner
}

// fill makes r the record that text stands for. r keeps parts of text.
func (in Input) fill(r *kgo.Record, text []byte, first bool) error {
	r.Key, r.Headers = in.Key, in.Headers
	if first && in.Format != Whole {
		if bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")) {
			return errors.New("the input is UTF-16; save it as UTF-8, or send it as one record with --input whole")
		}
		text = bytes.TrimPrefix(text, []byte("\ufeff"))
	}
	switch {
	case in.Format == JSON:
		return fillFromJSON(r, text)
	case len(in.KeySeparator) == 0:
		r.Value = text
		return nil
	}
	var found bool
	if r.Key, r.Value, found = bytes.Cut(text, in.KeySeparator); !found {
		return fmt.Errorf("the key separator %v is missing", show.Bytes(in.KeySeparator))
	}
	return nil
}

func fillFromJSON(r *kgo.Record, text []byte) error {
	var object struct {
		Key     show.Bytes
		Value   json.RawMessage // to tell a missing value from null, which deletes a key
		Headers []struct{ Key, Value show.Bytes }
	}
	if !utf8.Valid(text) { // encoding/json would replace such bytes without a word
		return errors.New(`the line is not UTF-8; convert it, or give its bytes as {"base64": "..."}`)
	}
	if err := json.Unmarshal(text, &object); err != nil {
		return err
	}
	if object.Value == nil {
		return errors.New(`the object has no "value"; to send each line as it is, leave out --input json`)
	}
	if object.Key != nil {
		r.Key = object.Key
	}
	r.Headers = r.Headers[:len(r.Headers):len(r.Headers)] // every record shares those of the flags
	for _, h := range object.Headers {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: string(h.Key), Value: h.Value})
	}
	return (*show.Bytes)(&r.Value).UnmarshalJSON(object.Value)
}
