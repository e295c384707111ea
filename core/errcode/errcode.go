// Package errcode turns Go errors into Kafka's error codes and messages. An
// error meant for a client wraps a *kerr.Error; anything else is a fault of the
// broker's. The package imports nothing else of Penstock's.
package errcode

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

type codedError struct {
	code   *kerr.Error
	reason string
}

func (e *codedError) Error() string { return e.reason }
func (e *codedError) Unwrap() error { return e.code }

// New returns an error that a client sees as code, with the reason as its message.
func New(code *kerr.Error, reason string) error {
	return &codedError{code: code, reason: reason}
}

// Newf is New with a formatted reason.
func Newf(code *kerr.Error, format string, args ...any) error {
	return New(code, fmt.Sprintf(format, args...))
}

// Of returns the code to answer with, which is zero for nil.
func Of(err error) int16 {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return code.Code
	}
	return kerr.UnknownServerError.Code
}

// maxMessageRunes keeps a message that quotes its input within a protocol string.
const maxMessageRunes = 1000

// Message returns the text to answer with, which is nil for nil.
func Message(err error) *string {
	if err == nil {
		return nil
	}
	return new(fmt.Sprintf("%.*s", maxMessageRunes, err.Error()))
}
