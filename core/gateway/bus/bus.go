// Package bus is what the HTTP gateway asks of the place that it publishes to. Its subpackages are the buses, and
// bustest is the suite that they all pass. It does no I/O itself.
package bus

import (
	"context"
	"errors"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/config"
)

// Message is one record to publish.
type Message struct {
	Key     []byte // nil without ordering
	Value   []byte
	Headers []batch.Header
}

// Receipt says where a message was written.
type Receipt struct {
	Partition int32
	Offset    int64  // -1 with acks=0, and on Pub/Sub
	MessageID string // on Pub/Sub only
}

// Publisher writes to one route's target. It is safe for concurrent use.
type Publisher interface {
	// Publish blocks until each message has its outcome, or ctx ends, and sets receipts[i] or errs[i] for messages[i].
	// Those with one key go in order, and none is written after an earlier one of its key has failed. It retries, without
	// duplicates or reordering, until ctx ends. A message that fails because ctx ended may still be written, but never
	// after one of its key from a later call. It keeps no reference to its arguments afterwards.
	Publish(ctx context.Context, messages []Message, receipts []Receipt, errs []error)
}

// Creator is a Publisher that creates its target whenever that is missing.
type Creator interface {
	Publisher
	// ExistingOnly returns a publisher to the same target that fails with ErrDenied instead.
	ExistingOnly() Publisher
}

// Bus is a set of targets.
type Bus interface {
	// Publisher is cheap, and does not use the network.
	Publisher(route config.Route) (Publisher, error)
	// Close fails the publishes that are still waiting.
	Close() error
}

// A failed publish wraps one of these. Any other error means that the bus is unavailable.
var (
	ErrTooLarge = errors.New("the record is too large for the bus")
	ErrRefused  = errors.New("the bus refused the record")
	ErrNoTarget = errors.New("the target does not exist on the bus")
	ErrDenied   = errors.New("the bus denied access")
	ErrBusy     = errors.New("too many records are waiting for the bus")
	// ErrSkipped is for a message that was not written because an earlier one with its key failed.
	ErrSkipped = errors.New("not sent, because an earlier record with the same key failed")
)
