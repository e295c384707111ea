package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/gateway/bus"
)

const byteOrderMark = "\xef\xbb\xbf"

// publishBatch serves a body of JSON Lines. Each line is a record's value, or with ?format=envelope describes a record.
func (r *request) publishBatch(to *route) error {
	format := r.http.QueryArgs().Peek("format")
	enveloped := string(format) == "envelope"
	if !enveloped {
		if len(format) > 0 {
			return badRequest.because("format must be envelope or absent, not %q", format)
		}
		if err := to.checkKey(r.key); err != nil {
			return err
		}
	}
	if err := r.readBody(); err != nil {
		return err
	}
	if err := r.splitLines(); err != nil {
		return err
	}
	if enveloped {
		if err := r.hold(len(r.body)); err != nil { // for what the envelopes decode to
			return err
		}
	}
	for i := range r.records {
		switch rec := &r.records[i]; {
		case enveloped:
			rec.err = openEnvelope(&rec.Message, to)
		case to.schema == nil && !json.Valid(rec.Value): // validation has more to say, if there is any
			rec.err = invalidPayload.because("the line is not JSON")
		}
	}
	if err := r.settle(to); err != nil {
		return err
	}
	r.answerBatch(to)
	return nil
}

// splitLines makes a record of each line that is not blank.
func (r *request) splitLines() error {
	number := 0
	for line := range bytes.Lines(bytes.TrimPrefix(r.body, []byte(byteOrderMark))) {
		number++
		if line = bytes.Trim(line, " \t\r\n"); len(line) == 0 {
			continue
		}
		if limit := r.server.limits.batchLines; len(r.records) == limit {
			return tooLarge.because("a batch may have %d records", limit)
		}
		r.records = append(r.records, record{Message: bus.Message{Key: r.key, Value: line, Headers: r.headers}, line: number})
	}
	if len(r.records) == 0 {
		return invalidPayload.because("the batch has no records")
	}
	// The bus makes a copy of the request's key and headers for each record.
	shared := len(r.key)
	for _, h := range r.headers {
		shared += len(h.Key) + len(h.Value)
	}
	if limit := r.server.limits.bodyBytes; shared*len(r.records) > limit {
		return tooLarge.because("the request's key and record headers may take %d bytes over all of its records", limit)
	}
	return r.hold((shared + bytesPerRecord) * len(r.records))
}

// envelope is a line that describes a record. encoding/json reads the []byte fields from base64.
type envelope struct {
	Key         *string           `json:"key"`
	KeyBase64   []byte            `json:"key_base64"`
	Value       json.RawMessage   `json:"value"`
	ValueBase64 []byte            `json:"value_base64"`
	Headers     map[string]string `json:"headers"`
}

// openEnvelope replaces m, whose value is an envelope, by the record that it describes.
func openEnvelope(m *bus.Message, to *route) error {
	e, err := parseEnvelope(m.Value)
	if err != nil {
		return invalidPayload.because("the line is not an envelope: %v", err)
	}
	if m.Value = e.ValueBase64; m.Value == nil && string(e.Value) != "null" {
		m.Value = e.Value
	}
	if e.Key != nil {
		m.Key = []byte(*e.Key)
	} else if e.KeyBase64 != nil {
		m.Key = e.KeyBase64
	}
	m.Headers = slices.Clip(m.Headers) // they are shared with the other lines
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		m.Headers = append(m.Headers, batch.Header{Key: []byte(name), Value: []byte(e.Headers[name])})
	}
	if m.Key != nil && to.keyHeader == "" {
		return badRequest.because("only a topic with ordering takes keys")
	}
	if err := to.checkKey(m.Key); err != nil {
		return err
	}
	return checkHeaders(m.Headers)
}

func parseEnvelope(line []byte) (e envelope, err error) {
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&e); {
	case err != nil:
		return e, err
	case decoder.InputOffset() < int64(len(line)):
		return e, errors.New("something follows it")
	case !utf8.Valid(line):
		return e, errors.New("it is not UTF-8")
	case (e.Value == nil) == (e.ValueBase64 == nil):
		return e, errors.New("it needs either value or value_base64")
	case e.Key != nil && e.KeyBase64 != nil:
		return e, errors.New("it has both key and key_base64")
	}
	return e, nil
}

func (r *request) answerBatch(to *route) {
	status, opening := fasthttp.StatusOK, `{"status":"ok","results":[`
	if slices.ContainsFunc(r.records, func(rec record) bool { return rec.err != nil }) {
		status, opening = fasthttp.StatusMultiStatus, `{"status":"partial","results":[`
	}
	out := r.answer
	out = append(out, opening...)
	for i := range r.records {
		rec := &r.records[i]
		r.server.metrics.count(rec)
		if rec.err != nil {
			setRetryAfter(&r.http.Response, verdictOf(rec.err))
		}
		out = append(strconv.AppendInt(append(out, `{"line":`...), int64(rec.line), 10), ',')
		out = append(appendOutcome(out, to, rec), "},"...)
	}
	out = append(out[:len(out)-1], "]}\n"...)
	setJSON(&r.http.Response, status)
	r.answer = out
}
