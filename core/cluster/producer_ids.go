package cluster

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
)

const producerIDBlock = 1000

// producerIDs hands out ids from blocks that are reserved durably before use.
type producerIDs struct {
	store meta.Store

	mu        sync.Mutex
	next, end int64
}

// NewProducerID returns an id that no producer has had, or will have.
func (c *Controller) NewProducerID() (int64, error) {
	ids := &c.producerIDs
	ids.mu.Lock()
	defer ids.mu.Unlock()
	if ids.next == ids.end {
		first, err := ids.store.ReserveProducerIDs(context.Background(), producerIDBlock)
		if err != nil {
			c.opts.Logger.Error("cannot reserve producer ids", "cause", err)
			return -1, errcode.Newf(kerr.CoordinatorLoadInProgress, "reserve producer ids: %v", err)
		}
		ids.next, ids.end = first, first+producerIDBlock
	}
	ids.next++
	return ids.next - 1, nil
}
