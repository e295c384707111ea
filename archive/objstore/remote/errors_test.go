package remote

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-io/penstock/archive/objstore"
)

func TestRetriesBackOffAndEnd(t *testing.T) {
	for _, c := range []struct {
		err     error
		retried bool
	}{
		{io.ErrUnexpectedEOF, true},
		{&StatusError{Status: http.StatusServiceUnavailable}, true},
		{&StatusError{Status: http.StatusTooManyRequests}, true},
		{&StatusError{Status: http.StatusConflict, Passing: true}, true},
		{&StatusError{Status: http.StatusForbidden}, false},
		{&StatusError{Status: http.StatusNotImplemented}, false},
		{Final(&StatusError{Status: http.StatusServiceUnavailable}), false},
		{objstore.ErrConflict, false},
		{objstore.ErrNotFound, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, tries := time.Now(), 0
			err := retry(t.Context(), func() error { tries++; return c.err })
			took := time.Since(start)
			ok := tries == 1 && took == 0
			if c.retried {
				ok = tries >= 7 && tries <= 10 && took >= retryWindow-MaxPause && took <= retryWindow
			}
			if !ok || !errors.Is(err, c.err) {
				t.Errorf("%v: %d tries in %v ended with %v", c.err, tries, took, err)
			}
		})
	}
}

func TestAFailureHoldsNoSecretAndNoFalseKind(t *testing.T) {
	s := &Store{service: &Service{Schemes: []string{"s3"}, Secrets: []string{"", "hunter2"}}, bucketName: "b"}
	err := s.failure("reading", "k", fmt.Errorf(`Put "https://host/o?id=7": hunter2 is wrong: %w`, io.ErrUnexpectedEOF))
	const want = `reading s3://b/k: Put "https://host/o": *** is wrong: unexpected EOF`
	if err.Error() != want || errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("got %v, which wraps %v", err, errors.Unwrap(err))
	}
}
