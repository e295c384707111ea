package coordinator

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/group"
	"github.com/penstock-io/penstock/core/meta"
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
	e.Transactions.enrol(p, asked, func(err error) {
		if err != nil {
			err = e.Recast(err, e.Version)
		}
		done(err)
	})
}

// enrol runs on p's shard, and has done called there later.
func (t *Transactions) enrol(p *shard.Partition, asked txn.Enrolment, done func(error)) {
	topics := t.controller.Directory()
	node, topic := t.leaderOf(topics, asked.TransactionalID), topics.ByName[p.Topic()]
	if node == t.controller.NodeID() || node == meta.NoNode || topic == nil {
		// This broker's host serves, or knows how to refuse.
		Ask(p.Owner(), t.For(asked.TransactionalID), enrolOp(asked), flatten(done))
		return
	}
	req := peerRequest{Enrolment: &remoteEnrolment{Enrolment: asked, TopicID: topic.ID}}
	t.call(p.Owner(), topics.Members[node], req, 1, func(outcomes []error) { done(outcomes[0]) })
}

func enrolOp(asked txn.Enrolment) Op[*txn.Coordinator, error] {
	return func(c *txn.Coordinator, now time.Time, reply func(error)) { c.Enrol(now, asked, reply) }
}

// CommitOffsets adds offsets to a transaction, once the group's partition is known
// to be part of it. done runs on the shard from.
func (t *Transactions) CommitOffsets(from *shard.Shard, client group.Client, req *kmsg.TxnOffsetCommitRequest, done func(*kmsg.TxnOffsetCommitResponse, error)) {
	type response = *kmsg.TxnOffsetCommitResponse
	host := t.groups.For(req.Group)
	writer := shard.Writer{ProducerID: req.ProducerID, Epoch: req.ProducerEpoch, BaseSequence: shard.NoSequence}
	enroller := &Enroller{
		Transactions: t, TransactionalID: req.TransactionalID, V2: req.Version >= implicitOffsetsFrom,
		Recast: txn.OffsetCommitError, Version: req.Version,
	}
	Ask(from, host, func(groups *group.Coordinator, _ time.Time, reply func(response)) {
		tenure := host.tenure
		commit := func(refusal error) {
			tenure.run(func(groups *group.Coordinator, now time.Time) {
				if refusal != nil {
					reply(groups.RefuseTxnOffsetCommit(now, client, req, refusal))
					return
				}
				groups.TxnOffsetCommit(now, client, req, reply)
			}, func(error) { reply(nil) }) // the tenure is over, and Ask says so instead
		}
		if groups.NeedsEnrolment(client, req) {
			host.partition.Enrol(writer, enroller, commit)
		} else {
			commit(nil)
		}
	}, done)
}
