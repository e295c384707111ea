package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/penstock-io/penstock/archive/objstore"
)

// The bounds of the pause before a retry.
const (
	FirstPause = 50 * time.Millisecond
	MaxPause   = time.Second
)

const (
	// retryWindow is how long after its first failure a request is still repeated. It outlasts a throttled second,
	// and is short because every caller has its own way to wait for an outage to end.
	retryWindow = 3 * time.Second

	maxMessageBytes = 1000
)

// StatusError is a service's refusal.
type StatusError struct {
	Status  int    // of HTTP
	Code    string // the service's name for the cause, if it gave one
	Message string
	Passing bool // the service advises a retry, although the status does not
}

func (e *StatusError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the store answered %d %s", e.Status, e.Code))
	if message, _, _ := strings.Cut(e.Message, "\n"); message != "" {
		text += ": " + message
	}
	return text
}

func statusOf(err error) int {
	if answer, ok := errors.AsType[*StatusError](err); ok {
		return answer.Status
	}
	return 0
}

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Final marks an error, if there is one, as not worth a retry.
func Final(err error) error {
	if err == nil {
		return nil
	}
	return finalError{err}
}

// shortError says that an object ends before a range does.
type shortError struct{ endByte int64 }

func (e *shortError) Error() string { return fmt.Sprintf("it has fewer than %d bytes", e.endByte) }

func brokenOff(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the answer broke off: %w", err)
}

// MayPass reports whether the same request could succeed in a moment.
func MayPass(err error) bool {
	if answer, ok := errors.AsType[*StatusError](err); ok && !answer.Passing {
		status := answer.Status
		if status != http.StatusRequestTimeout && status != http.StatusTooManyRequests && (status < 500 || status == http.StatusNotImplemented) {
			return false
		}
	}
	_, final := errors.AsType[finalError](err)
	_, short := errors.AsType[*shortError](err)
	return !final && !short && !errors.Is(err, errStalled) && !errors.Is(err, objstore.ErrNotFound) && !errors.Is(err, objstore.ErrConflict)
}

// retry repeats a request, with pauses that grow and vary, while its failure may pass.
func retry(ctx context.Context, request func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := request()
	deadline := time.Now().Add(retryWindow)
	for pause := FirstPause; err != nil; pause = min(2*pause, MaxPause) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !MayPass(err) || time.Until(deadline) < pause {
			break
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
		err = request()
	}
	return err
}

// query matches that of a URL, which may grant access: an upload's id at GCS does.
var query = regexp.MustCompile(`(https?://[^\s"?]+)\?[^\s"]*`)

// reportedError is all that a caller learns of a failure. It does not wrap the SDK's error, which holds the signed request,
// and which may wrap io.ErrUnexpectedEOF for a broken connection.
type reportedError struct {
	text string
	kind error // one that the contract names, or nil
}

func (e *reportedError) Error() string { return e.text }
func (e *reportedError) Unwrap() error { return e.kind }

func (s *Store) failure(doing, key string, err error) error {
	if err == nil {
		return nil
	}
	cause := query.ReplaceAllString(err.Error(), "$1")
	for _, secret := range s.service.Secrets {
		if secret != "" {
			cause = strings.ReplaceAll(cause, secret, "***")
		}
	}
	if len(cause) > maxMessageBytes {
		cause = strings.ToValidUTF8(cause[:maxMessageBytes], "") + "…"
	}
	return &reportedError{text: doing + " " + s.URL(key) + ": " + cause, kind: kindOf(err)}
}

func kindOf(err error) error {
	if _, ok := errors.AsType[*shortError](err); ok {
		return io.ErrUnexpectedEOF
	}
	for _, kind := range []error{objstore.ErrNotFound, objstore.ErrConflict} {
		if errors.Is(err, kind) {
			return kind
		}
	}
	// Only the caller's own context, which retry returns bare. A dial that timed out would match errors.Is too.
	if err == context.Canceled || err == context.DeadlineExceeded { //nolint:errorlint // see above
		return err
	}
	return nil
}
