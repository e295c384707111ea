package cluster

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/chore"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
)

const (
	producerIDBlock = 1000
	// spareProducerIDs last a broker through an outage of etcd.
	spareProducerIDs = 100_000
)

// producerIDs hands out ids from blocks that are reserved durably before use.
type producerIDs struct {
	store     meta.Store
	blockSize int64
	// reserve keeps a spare block. A single broker, whose store is always there, lets it run only when it has none.
	reserve *chore.Chore

	mu          sync.Mutex
	used, spare idRange
}

type idRange struct{ next, end int64 }

func (c *Controller) startProducerIDs() {
	ids := &c.producerIDs
	ids.store, ids.blockSize = c.opts.Store, producerIDBlock
	ids.reserve = chore.New(c.ctx, ids.reserveSpare, func(err error) { c.opts.Logger.Error("cannot reserve producer ids", "cause", err) })
	if c.Clustered() {
		ids.blockSize = spareProducerIDs
		ids.reserve.Wake()
	}
}

func (ids *producerIDs) reserveSpare(ctx context.Context) error {
	ids.mu.Lock()
	spare := ids.spare
	ids.mu.Unlock()
	if spare.next < spare.end {
		return nil
	}
	first, err := ids.store.ReserveProducerIDs(ctx, ids.blockSize)
	if err == nil {
		ids.mu.Lock()
		defer ids.mu.Unlock()
		ids.spare = idRange{first, first + ids.blockSize}
	}
	return err
}

func (ids *producerIDs) take() (id int64, ok, beganBlock bool) {
	ids.mu.Lock()
	defer ids.mu.Unlock()
	if beganBlock = ids.used.next == ids.used.end; beganBlock {
		ids.used, ids.spare = ids.spare, idRange{}
	}
	if id, ok = ids.used.next, ids.used.next < ids.used.end; ok {
		ids.used.next++
	}
	return id, ok, beganBlock
}

// NewProducerID returns an id that no producer has had, or will have.
func (c *Controller) NewProducerID() (int64, error) {
	ctx, cancel := context.WithTimeout(c.ctx, changeTimeout)
	defer cancel()
	for ids := &c.producerIDs; ; {
		if id, ok, beganBlock := ids.take(); ok {
			if beganBlock && c.Clustered() {
				ids.reserve.Wake()
			}
			return id, nil
		}
		if err := ids.reserve.Now(ctx); err != nil {
			return -1, errcode.Newf(kerr.CoordinatorLoadInProgress, "reserve producer ids: %v", err)
		}
	}
}
