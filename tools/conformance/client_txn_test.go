package conformance

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

// txnProtocol is a generation of the transaction protocol, which a client
// chooses by the versions of its requests.
type txnProtocol struct {
	name                             string
	produce, txnOffsetCommit, endTxn int16
}

var (
	// txnV1 enrols each partition with a request of its own, and keeps one epoch for a producer's life.
	txnV1 = txnProtocol{"v1", 11, 4, 4}
	// txnV2 is that of KIP-890: a write enrols its partition, and every transaction has its own epoch.
	txnV2 = txnProtocol{"v2", 12, 5, 5}

	txnProtocols = []txnProtocol{txnV1, txnV2}
)

const (
	commit = true
	abort  = false
)

// onEachProtocol is onEachBroker with a subtest for each generation.
func onEachProtocol(t *testing.T, test func(*client, txnProtocol)) {
	onEachBroker(t, func(c *client) {
		for _, protocol := range txnProtocols {
			c.run(protocol.name, func(c *client) {
				c.Parallel()
				test(c, protocol)
			})
		}
	})
}

// transactor plays a transactional producer. A copy of it is a zombie.
type transactor struct {
	*client
	protocol  txnProtocol
	id        string
	timeoutMs int32
	producer  batch.Producer
	sequences map[slot]int32 // the next of each partition, in this epoch
}

func (c *client) newTransactor(protocol txnProtocol) *transactor {
	c.Helper()
	return c.startTransactor(protocol, uniqueName(), foreverMs)
}

// startTransactor takes over a transactional id.
func (c *client) startTransactor(protocol txnProtocol, id string, timeoutMs int32) *transactor {
	c.Helper()
	c.awaitTxnCoordinator(id)
	p := &transactor{client: c, protocol: protocol, id: id, timeoutMs: timeoutMs}
	c.wantOK("InitProducerId", p.init(initTransactionsRequest(id, timeoutMs)))
	return p
}

func (c *client) awaitTxnCoordinator(id string) {
	c.Helper()
	req := findCoordinatorRequest(id)
	req.CoordinatorType = txnCoordinator
	eventually(c, "FindCoordinator error", func() int16 {
		return only(c, do[*kmsg.FindCoordinatorResponse](c, req).Coordinators).ErrorCode
	}, 0)
	c.settled(func() int16 { return c.describeTransaction(id).ErrorCode })
}

// settled repeats a request, as clients do, while the answer is "not yet".
func (c *client) settled(try func() int16) (code int16) {
	c.Helper()
	notYet := []*kerr.Error{kerr.ConcurrentTransactions, kerr.CoordinatorLoadInProgress, kerr.CoordinatorNotAvailable, kerr.NotCoordinator}
	eventually(c, "the answer is final", func() bool {
		code = try()
		return !slices.Contains(notYet, kerr.TypedErrorForCode(code))
	}, true)
	return code
}

// init adopts the id and the epoch of a successful answer.
func (p *transactor) init(req *kmsg.InitProducerIDRequest) int16 {
	p.Helper()
	return p.settled(func() int16 {
		response := do[*kmsg.InitProducerIDResponse](p.client, req)
		if response.ErrorCode == 0 {
			p.adopt(response.ProducerID, response.ProducerEpoch)
		}
		return response.ErrorCode
	})
}

func (p *transactor) adopt(id int64, epoch int16) {
	p.producer, p.sequences = batch.Producer{ID: id, Epoch: epoch, Transactional: true}, map[slot]int32{}
}

// resumeRequest asks for a new epoch in return for the current one.
func (p *transactor) resumeRequest() *kmsg.InitProducerIDRequest {
	req := initTransactionsRequest(p.id, p.timeoutMs)
	req.ProducerID, req.ProducerEpoch = p.producer.ID, p.producer.Epoch
	return req
}

func (p *transactor) addPartitionsRequest(t topic, partitions ...int32) *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: p.id, ProducerID: p.producer.ID, ProducerEpoch: p.producer.Epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: t.name, Partitions: partitions}},
	}
}

func (c *client) addPartition(req *kmsg.AddPartitionsToTxnRequest) int16 {
	c.Helper()
	return c.settled(func() int16 {
		return only(c, only(c, do[*kmsg.AddPartitionsToTxnResponse](c, req).Topics).Partitions).ErrorCode
	})
}

func (p *transactor) addOffsetsRequest(group string) *kmsg.AddOffsetsToTxnRequest {
	return &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: p.id, ProducerID: p.producer.ID, ProducerEpoch: p.producer.Epoch, Group: group}
}

func (c *client) addOffsets(req *kmsg.AddOffsetsToTxnRequest) int16 {
	c.Helper()
	return c.settled(func() int16 { return do[*kmsg.AddOffsetsToTxnResponse](c, req).ErrorCode })
}

// writeRequest holds the producer's next batch for a partition.
func (p *transactor) writeRequest(t topic, partition int32, pairs ...string) *kmsg.ProduceRequest {
	producer := p.producer
	producer.BaseSequence = p.sequences[slot{t.id, partition}]
	req := at(p.protocol.produce, produceRequest(t, partition, batch.Append(nil, producer, batch.None, keyed(pairs...))))
	req.TransactionID = &p.id
	return req
}

func (p *transactor) tryWrite(req *kmsg.ProduceRequest) int16 {
	p.Helper()
	return p.settled(func() int16 { return p.tryProduce(req).ErrorCode })
}

// write adds one batch to the open transaction, or opens one with it.
func (p *transactor) write(t topic, partition int32, pairs ...string) {
	p.Helper()
	if p.protocol == txnV1 {
		p.wantOK("AddPartitionsToTxn", p.addPartition(p.addPartitionsRequest(t, partition)))
	}
	p.wantOK("Produce in a transaction", p.tryWrite(p.writeRequest(t, partition, pairs...)))
	p.sequences[slot{t.id, partition}] += int32(len(pairs))
}

func (p *transactor) offsetRequest(who identity, t topic, partition int32, offset int64) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		Version: p.protocol.txnOffsetCommit, TransactionalID: p.id, ProducerID: p.producer.ID, ProducerEpoch: p.producer.Epoch,
		Group: who.group, Generation: who.generation, MemberID: who.memberID, InstanceID: who.instanceID,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{
			{Partition: partition, Offset: offset, LeaderEpoch: noEpoch},
		}}},
	}
}

func (p *transactor) tryOffset(req *kmsg.TxnOffsetCommitRequest) int16 {
	p.Helper()
	return p.settled(func() int16 {
		return only(p.client, only(p.client, do[*kmsg.TxnOffsetCommitResponse](p.client, req).Topics).Partitions).ErrorCode
	})
}

// writeOffset adds a group's offset to the open transaction, or opens one with it.
func (p *transactor) writeOffset(who identity, t topic, partition int32, offset int64) {
	p.Helper()
	if p.protocol == txnV1 {
		p.wantOK("AddOffsetsToTxn", p.addOffsets(p.addOffsetsRequest(who.group)))
	}
	p.wantOK("TxnOffsetCommit", p.tryOffset(p.offsetRequest(who, t, partition, offset)))
}

func (p *transactor) endRequest(decision bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{Version: p.protocol.endTxn, TransactionalID: p.id, ProducerID: p.producer.ID, ProducerEpoch: p.producer.Epoch, Commit: decision}
}

func (c *client) tryEnd(req *kmsg.EndTxnRequest) (response *kmsg.EndTxnResponse) {
	c.Helper()
	c.settled(func() int16 {
		response = do[*kmsg.EndTxnResponse](c, req)
		return response.ErrorCode
	})
	return response
}

// decide returns once the decision is acknowledged, maybe before its markers are written.
func (p *transactor) decide(decision bool) {
	p.Helper()
	response := p.tryEnd(p.endRequest(decision))
	p.wantOK("EndTxn", response.ErrorCode)
	if p.protocol == txnV2 {
		p.adopt(response.ProducerID, response.ProducerEpoch)
	}
}

// end returns once the transaction is complete.
func (p *transactor) end(decision bool) {
	p.Helper()
	p.decide(decision)
	p.awaitComplete(decision)
}

func (p *transactor) awaitComplete(decision bool) {
	p.Helper()
	want := map[bool]string{commit: "CompleteCommit", abort: "CompleteAbort"}[decision]
	eventually(p.client, "state of the transaction", func() string { return p.describeTransaction(p.id).State }, want)
}

func (c *client) describeTransaction(id string) kmsg.DescribeTransactionsResponseTransactionState {
	c.Helper()
	return only(c, do[*kmsg.DescribeTransactionsResponse](c, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{id}}).TransactionStates)
}
