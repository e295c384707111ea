package gateway

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/valyala/fasthttp"

	"github.com/penstock-io/penstock/core/gateway/bus"
)

// maxMessageRunes bounds a message that quotes its input.
const maxMessageRunes = 500

// verdict is a kind of refusal, as clients see it.
type verdict struct {
	status int
	code   string
}

var (
	badRequest          = verdict{fasthttp.StatusBadRequest, "BAD_REQUEST"}
	invalidPayload      = verdict{fasthttp.StatusBadRequest, "INVALID_PAYLOAD"}
	missingKey          = verdict{fasthttp.StatusBadRequest, "MISSING_ORDERING_KEY"}
	unauthorized        = verdict{fasthttp.StatusUnauthorized, "UNAUTHORIZED"}
	forbidden           = verdict{fasthttp.StatusForbidden, "FORBIDDEN"}
	notFound            = verdict{fasthttp.StatusNotFound, "NOT_FOUND"}
	wrongMethod         = verdict{fasthttp.StatusMethodNotAllowed, "METHOD_NOT_ALLOWED"}
	slowRequest         = verdict{fasthttp.StatusRequestTimeout, "REQUEST_TIMEOUT"}
	tooLarge            = verdict{fasthttp.StatusRequestEntityTooLarge, "TOO_LARGE"}
	unsupportedEncoding = verdict{fasthttp.StatusUnsupportedMediaType, "UNSUPPORTED_ENCODING"}
	busy                = verdict{fasthttp.StatusTooManyRequests, "BUSY"}
	headersTooLarge     = verdict{fasthttp.StatusRequestHeaderFieldsTooLarge, "HEADERS_TOO_LARGE"}
	internal            = verdict{fasthttp.StatusInternalServerError, "INTERNAL"}
	noSchema            = verdict{fasthttp.StatusServiceUnavailable, "SCHEMA_UNAVAILABLE"}
	skipped             = verdict{fasthttp.StatusServiceUnavailable, "SKIPPED"}
	unavailable         = verdict{fasthttp.StatusServiceUnavailable, "UNAVAILABLE"}
)

var guardVerdicts = map[int]verdict{unauthorized.status: unauthorized, forbidden.status: forbidden, unavailable.status: unavailable}

// refusedError is a refusal of the gateway's own.
type refusedError struct {
	verdict verdict
	reason  string
}

func (e *refusedError) Error() string { return e.reason }

func (v verdict) because(format string, args ...any) error {
	return &refusedError{v, fmt.Sprintf(format, args...)}
}

// verdictOf is the one place where errors, the bus's included, become statuses.
func verdictOf(err error) verdict {
	if own, ok := errors.AsType[*refusedError](err); ok {
		return own.verdict
	}
	switch {
	case errors.Is(err, bus.ErrSkipped):
		return skipped
	case errors.Is(err, bus.ErrTooLarge):
		return tooLarge
	case errors.Is(err, bus.ErrRefused):
		return invalidPayload
	case errors.Is(err, bus.ErrNoTarget):
		return notFound
	case errors.Is(err, bus.ErrDenied):
		return forbidden
	case errors.Is(err, bus.ErrBusy):
		return busy
	}
	return unavailable
}

// refuse answers a whole request with an error.
func (s *Server) refuse(c *fasthttp.RequestCtx, err error) {
	v := verdictOf(err)
	s.metrics.refusals.WithLabelValues(v.code).Inc()
	setRefusal(&c.Response, v, err.Error())
}

func setRefusal(response *fasthttp.Response, v verdict, message string) {
	setRetryAfter(response, v)
	setJSON(response, v.status)
	response.SetBody(append(appendError([]byte{'{'}, v, message), "}\n"...))
}

func setRetryAfter(response *fasthttp.Response, v verdict) {
	if v.status == fasthttp.StatusTooManyRequests || v.status == fasthttp.StatusServiceUnavailable {
		response.Header.Set(fasthttp.HeaderRetryAfter, "1")
	}
}

func setJSON(response *fasthttp.Response, status int) {
	response.SetStatusCode(status)
	response.Header.SetContentType("application/json")
}

// appendOutcome appends the members of a record's result, without braces.
func appendOutcome(out []byte, to *route, rec *record) []byte {
	if rec.err != nil {
		return appendError(out, verdictOf(rec.err), rec.err.Error())
	}
	out = append(append(out, `"status":"ok","metadata":{"topic":`...), to.targetJSON...)
	if id := rec.receipt.MessageID; id != "" {
		return append(appendJSONString(append(out, `,"message_id":`...), id), '}')
	}
	out = strconv.AppendInt(append(out, `,"partition":`...), int64(rec.receipt.Partition), 10)
	if offset := rec.receipt.Offset; offset >= 0 {
		out = strconv.AppendInt(append(out, `,"offset":`...), offset, 10)
	}
	return append(out, '}')
}

func appendError(out []byte, v verdict, message string) []byte {
	out = fmt.Appendf(out, `"status":"error","error":{"code":%q,"message":`, v.code)
	return append(appendJSONString(out, fmt.Sprintf("%.*s", maxMessageRunes, message)), '}')
}

func appendJSONString(out []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // every string can be encoded
	return append(out, quoted...)
}
