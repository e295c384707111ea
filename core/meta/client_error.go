package meta

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/errcode"
)

// ClientError is what a client is told of the outcome of Store.Update. uncertain says that the change may yet be
// stored, as after a timeout. An error that has a Kafka code already stays as it is.
func ClientError(err error, uncertain bool) error {
	if _, coded := errors.AsType[*kerr.Error](err); coded || err == nil {
		return err
	}
	code := kerr.KafkaStorageError
	if uncertain {
		code = kerr.RequestTimedOut
	}
	return errcode.Newf(code, "store metadata: %v", err)
}
