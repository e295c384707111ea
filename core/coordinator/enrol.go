package coordinator

import (
	"time"

	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/core/txn"
)

// Enroller is the shard.Enroller of one request.
type Enroller struct {
	Transactions    *Transactions
	TransactionalID string
	V2              bool
	// Recast turns the coordinator's refusal into that of the request's API at Version.
	Recast  func(err error, version int16) error
	Version int16
}

// Implicit reports whether the request is of version 2 of the transaction protocol.
func (e *Enroller) Implicit() bool { return e.V2 }

// Enrol asks the transaction's coordinator to add p, or to confirm that it has.
func (e *Enroller) Enrol(p *shard.Partition, producerID int64, epoch int16, done func(error)) {
	asked := txn.Enrolment{
		TransactionalID: e.TransactionalID, ProducerID: producerID, Epoch: epoch, V2: e.V2,
		Partition: txn.Partition{Topic: p.Topic(), Index: p.Index()},
	}
	Ask(p.Owner(), e.Transactions.For(e.TransactionalID),
		func(c *txn.Coordinator, now time.Time, reply func(error)) { c.Enrol(now, asked, reply) },
		flatten(func(err error) {
			if err != nil {
				err = e.Recast(err, e.Version)
			}
			done(err)
		}))
}
