package txn

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

// Describe answers DescribeTransactions for one id. While markers are owed, it lists the partitions that lack one.
func (c *Coordinator) Describe(now time.Time, transactionalID string, reply func(kmsg.DescribeTransactionsResponseTransactionState)) {
	var described kmsg.DescribeTransactionsResponseTransactionState
	c.dispatch(now, request{
		id: transactionalID,
		serve: func(_ time.Time, t *transaction) (producer, error) {
			if t == nil {
				return noProducer, kerr.TransactionalIDNotFound
			}
			described = t.describe()
			return t.producer, nil
		},
		reply: func(_ producer, err error) {
			if err != nil {
				described = kmsg.DescribeTransactionsResponseTransactionState{ErrorCode: errcode.Of(err)}
			}
			described.TransactionalID = transactionalID
			reply(described)
		},
	})
}

func (t *transaction) describe() kmsg.DescribeTransactionsResponseTransactionState {
	described := kmsg.DescribeTransactionsResponseTransactionState{
		State:          t.state.String(),
		TimeoutMillis:  t.timeoutMs,
		StartTimestamp: t.startMs,
		ProducerID:     t.producer.id,
		ProducerEpoch:  t.producer.epoch,
	}
	partitions := t.partitions
	if t.prepared() {
		partitions = t.unmarked
	}
	for _, topic := range groupByTopic(partitions) {
		described.Topics = append(described.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic(topic))
	}
	return described
}
