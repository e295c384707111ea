package jvm

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

func testTransactions(b *broker, transactions tool) {
	b.createTopic("payments", 1, nil)
	b.produce(spread("payments", 1, "plain")...)
	producer := b.newClient(kgo.TransactionalID("teller"), kgo.TransactionTimeout(stepTimeout))
	defer producer.Close()
	check(b.t, producer.BeginTransaction())
	check(b.t, producer.ProduceSync(step(b.t), spread("payments", 1, "open", "open")...).FirstErr())
	id, epoch, err := producer.ProducerID(step(b.t))
	check(b.t, err)

	transactions.prints("list", fmt.Sprintf(`
		TransactionalId Coordinator ProducerId TransactionState
		teller          1           %d         Ongoing`, id))
	transactions.prints("describe --transactional-id teller", fmt.Sprintf(`
		CoordinatorId TransactionalId ProducerId ProducerEpoch TransactionState TransactionTimeoutMs CurrentTransactionStartTimeMs TransactionDurationMs TopicPartitions
		1             teller          %d         %d            Ongoing          %d                   *                             *                     payments-0`,
		id, epoch, stepTimeout.Milliseconds()))
	const partition = " --topic payments --partition 0"
	transactions.prints("describe-producers"+partition, fmt.Sprintf(`
		ProducerId ProducerEpoch LatestCoordinatorEpoch LastSequence LastTimestamp CurrentTransactionStartOffset
		%d         %d            -1                     1            *             1
		*          0             -1                     0            *             None`, id, epoch))

	// With no age limit the open transaction is a suspect, which the tool
	// clears by asking its coordinator. A client cannot make one that hangs.
	transactions.prints("find-hanging --broker-id 1 --max-transaction-timeout 0",
		"Topic Partition ProducerId ProducerEpoch CoordinatorEpoch StartOffset LastTimestamp Duration(min)")

	transactions.prints("abort --start-offset 1"+partition, "")
	check(b.t, same("the end offsets, after the marker", b.awaitSettled("payments"), offsets{4}))
	check(b.t, same("the committed records", values(b.read("payments", kgo.ReadCommitted())), []string{"plain"}))
}

func values(records []*kgo.Record) (all []string) {
	for _, record := range records {
		all = append(all, string(record.Value))
	}
	return all
}
