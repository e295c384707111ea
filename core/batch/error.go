package batch

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Error says why a batch was refused, in the terms of a Produce response.
type Error struct {
	Code    *kerr.Error
	Reason  string
	Records []RecordError // empty when the fault lies with the batch as a whole
}

// RecordError names one record that broke a topic's rules.
type RecordError struct {
	Index  int32
	Reason string
}

func (e *Error) Error() string { return e.Reason }

// Unwrap returns Code.
func (e *Error) Unwrap() error { return e.Code }

func refuse(code *kerr.Error, reason string) error { return &Error{Code: code, Reason: reason} }

func invalidRecord(index int32, cause error) error {
	return refuse(kerr.InvalidRecord, fmt.Sprintf("record %d is malformed: %v", index, cause))
}
