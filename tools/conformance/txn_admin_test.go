package conformance

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDescribeTransactionsFollowsATransaction(t *testing.T) {
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, p := c.createTopic(3), c.newTransactor(protocol)
		equal(c, "before any", c.describeTransaction(p.id), kmsg.DescribeTransactionsResponseTransactionState{
			TransactionalID: p.id, State: "Empty", TimeoutMillis: foreverMs, StartTimestamp: -1, ProducerID: p.producer.ID,
		})

		before := time.Now()
		p.write(topic, 2, "k=v")
		p.write(topic, 0, "k=v")
		open := c.describeTransaction(p.id)
		c.wantBetween("start", open.StartTimestamp, before, time.Now())
		enrolled := only(c, open.Topics)
		equal(c, "state and topic", []string{open.State, enrolled.Topic}, []string{"Ongoing", topic.name})
		equal(c, "partitions", slices.Sorted(slices.Values(enrolled.Partitions)), []int32{0, 2})

		p.end(commit)
		complete := c.describeTransaction(p.id)
		equal(c, "topics when complete", len(complete.Topics), 0)
		equal(c, "epoch", complete.ProducerEpoch, p.producer.Epoch)
	})
}

func TestDescribeTransactionsRefusesAnUnknownID(t *testing.T) {
	onEachBroker(t, func(c *client) {
		id := uniqueName()
		c.awaitTxnCoordinator(id)
		c.wantCode("DescribeTransactions", c.describeTransaction(id).ErrorCode, kerr.TransactionalIDNotFound)
	})
}

func TestListTransactionsFiltersByStateProducerAgeAndName(t *testing.T) {
	onEachBroker(t, func(c *client) {
		idle, open := c.newTransactor(txnV2), c.newTransactor(txnV2)
		open.write(c.createTopic(1), 0, "k=v")
		list := func(edit func(*kmsg.ListTransactionsRequest)) (states map[string]string, response *kmsg.ListTransactionsResponse) {
			req := at(2, kmsg.NewPtrListTransactionsRequest())
			req.ProducerIDFilters = []int64{idle.producer.ID, open.producer.ID}
			edit(req)
			c.settled(func() int16 {
				response = do[*kmsg.ListTransactionsResponse](c, req)
				return response.ErrorCode
			})
			states = map[string]string{}
			for _, listed := range response.TransactionStates {
				states[listed.TransactionalID] = listed.TransactionState
			}
			return states, response
		}

		states, _ := list(func(*kmsg.ListTransactionsRequest) {})
		equal(c, "by producer", states, map[string]string{idle.id: "Empty", open.id: "Ongoing"})
		states, response := list(func(req *kmsg.ListTransactionsRequest) { req.StateFilters = []string{"Ongoing", "Sleeping"} })
		equal(c, "by state", states, map[string]string{open.id: "Ongoing"})
		equal(c, "unknown states", response.UnknownStateFilters, []string{"Sleeping"})
		states, _ = list(func(req *kmsg.ListTransactionsRequest) {
			req.StateFilters, req.DurationFilterMillis = []string{"Ongoing"}, foreverMs
		})
		equal(c, "by age", states, map[string]string{})
		states, _ = list(func(req *kmsg.ListTransactionsRequest) {
			req.TransactionalIDPattern = kmsg.StringPtr("." + idle.id[1:] + "|name")
		})
		equal(c, "by a pattern, which must match whole", states, map[string]string{idle.id: "Empty"})
		_, response = list(func(req *kmsg.ListTransactionsRequest) { req.TransactionalIDPattern = kmsg.StringPtr("(") })
		c.wantCode("a bad pattern", response.ErrorCode, kerr.InvalidRegularExpression)
	})
}

func (c *client) describeProducers(t topic, partition int32) kmsg.DescribeProducersResponseTopicPartition {
	c.Helper()
	req := &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: t.name, Partitions: []int32{partition}}}}
	return only(c, only(c, do[*kmsg.DescribeProducersResponse](c, req).Topics).Partitions)
}

func TestDescribeProducersShowsSequencesAndOpenTransactions(t *testing.T) {
	type producer = kmsg.DescribeProducersResponseTopicPartitionActiveProducer
	onEachProtocol(t, func(c *client, protocol txnProtocol) {
		topic, idempotent, p := c.createTopic(2), c.newProducer(), c.newTransactor(protocol)
		active := func(partition int32) map[int64]producer {
			described, byID := c.describeProducers(topic, partition), map[int64]producer{}
			c.wantOK("DescribeProducers", described.ErrorCode)
			for _, a := range described.ActiveProducers {
				byID[a.ProducerID] = a
			}
			return byID
		}
		c.produce(topic, 0, sequenced(idempotent, 0, 3))
		c.put(topic, "k=anonymous")
		p.write(topic, 0, "k=1", "k=2")
		equal(c, "producers", active(0), map[int64]producer{
			idempotent.ID: {ProducerID: idempotent.ID, LastSequence: 2, LastTimestamp: recentMs, CoordinatorEpoch: -1, CurrentTxnStartOffset: -1},
			p.producer.ID: {ProducerID: p.producer.ID, LastSequence: 1, LastTimestamp: recentMs, CoordinatorEpoch: -1, CurrentTxnStartOffset: 4},
		})
		equal(c, "producers of another partition", len(active(1)), 0)

		p.end(commit)
		ended := active(0)[p.producer.ID]
		equal(c, "epoch and start after the end", []int64{int64(ended.ProducerEpoch), ended.CurrentTxnStartOffset}, []int64{int64(p.producer.Epoch), -1})
		equal(c, "the coordinator's epoch is known", ended.CoordinatorEpoch >= 0, true)

		c.wantCode("an unknown partition", c.describeProducers(topic, 2).ErrorCode, kerr.UnknownTopicOrPartition)
		c.wantCode("an unknown topic", c.describeProducers(missingTopic(), 0).ErrorCode, kerr.UnknownTopicOrPartition)
	})
}
