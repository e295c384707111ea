package valkey

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/valkey-io/valkey-go"
)

var (
	// ErrFenced means that a later epoch has the stream.
	ErrFenced = errors.New("a later epoch has the partition's stream")
	// ErrGone means that the stream lacks, or may lack, something that it had.
	ErrGone = errors.New("the write buffer's copy of the partition is incomplete")
)

var (
	errNoPrimary    = errors.New("no Valkey primary is known")
	errUnstamped    = errors.New("the cluster's stamp in Valkey has not been checked yet")
	errNotPrimary   = errors.New("it is not a primary")
	errNewHistory   = errors.New("the stream's Valkey node has restarted, failed over or changed")
	errUnreplicated = errors.New("fewer than wait_replicas replicas confirmed the write within wait_timeout_ms")
)

// What producers are told. The causes name hosts, so they go to the log.
var (
	errStalled = fmt.Errorf("the write buffer has not confirmed the write: %w", kerr.NotEnoughReplicasAfterAppend)
	errRefused = fmt.Errorf("the write buffer is not confirming writes: %w", kerr.NotEnoughReplicas)
	errFull    = fmt.Errorf("the write buffer is full until more has been exported: %w", kerr.NotEnoughReplicas)
)

// FencedError is ErrFenced, with the epoch that has the stream.
type FencedError struct{ Epoch int32 }

func (e *FencedError) Error() string { return fmt.Sprintf("%v: epoch %d", ErrFenced, e.Epoch) }
func (e *FencedError) Unwrap() error { return ErrFenced }

func gone(why string) error { return fmt.Errorf("%w: %s", ErrGone, why) }

// setupError is a fault that only an operator can mend.
type setupError struct {
	text string
	kind error // may be nil
}

func (e *setupError) Error() string { return e.text }
func (e *setupError) Unwrap() error { return e.kind }

func needsOperator(err error) bool {
	_, ok := errors.AsType[*setupError](err)
	return ok
}

// answered reports whether err is an error reply that starts with one of codes.
func answered(err error, codes ...string) bool {
	reply, ok := errors.AsType[*valkey.ValkeyError](err)
	for _, code := range codes {
		if ok && strings.HasPrefix(reply.Error(), code) {
			return true
		}
	}
	return false
}
