package coordinator

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/group"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/core/txn"
)

// implicitOffsetsFrom is the version of TxnOffsetCommit that enrols by itself.
const implicitOffsetsFrom = 5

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

// CommitOffsets adds offsets to a transaction, once the group's partition is known
// to be part of it. done runs on the shard from.
func (t *Transactions) CommitOffsets(from *shard.Shard, client group.Client, req *kmsg.TxnOffsetCommitRequest, done func(*kmsg.TxnOffsetCommitResponse, error)) {
	type outcome struct {
		resp *kmsg.TxnOffsetCommitResponse
		err  error
	}
	host := t.groups.For(req.Group)
	writer := shard.Writer{ProducerID: req.ProducerID, Epoch: req.ProducerEpoch, BaseSequence: shard.NoSequence}
	enroller := &Enroller{
		Transactions: t, TransactionalID: req.TransactionalID, V2: req.Version >= implicitOffsetsFrom,
		Recast: txn.OffsetCommitError, Version: req.Version,
	}
	Ask(from, host, func(groups *group.Coordinator, _ time.Time, reply func(outcome)) {
		commit := func(refusal error) {
			host.run(func(groups *group.Coordinator, now time.Time) {
				if refusal != nil {
					reply(outcome{resp: groups.RefuseTxnOffsetCommit(now, req, refusal)})
					return
				}
				groups.TxnOffsetCommit(now, client, req, func(resp *kmsg.TxnOffsetCommitResponse) { reply(outcome{resp: resp}) })
			}, func(err error) { reply(outcome{err: err}) })
		}
		if groups.NeedsEnrolment(req) {
			host.log.partition.Enrol(writer, enroller, commit)
		} else {
			commit(nil)
		}
	}, func(got outcome, refusal error) { done(got.resp, cmp.Or(refusal, got.err)) })
}
