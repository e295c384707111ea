package kafka

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/coordinator"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/txn"
)

var (
	describeTransactionsAPI = api{min: 0, max: 0, serve: blocking(forEach(onTransaction(opDescribe), caller.describeTransactions))}
	listTransactionsAPI     = api{min: 0, max: 2, serve: blocking(forEach(onTransaction(opDescribe), caller.listTransactions))}
)

func (c caller) describeTransactions(allow guard, req *kmsg.DescribeTransactionsRequest) *kmsg.DescribeTransactionsResponse {
	type description = kmsg.DescribeTransactionsResponseTransactionState
	resp := kmsg.NewPtrDescribeTransactionsResponse()
	for _, id := range distinct(req.TransactionalIDs) {
		described, err := awaitIf(allow, c.Transactions.Service, id, func(transactions *txn.Coordinator, now time.Time, reply func(description)) {
			transactions.Describe(now, id, reply)
		})
		if err != nil {
			described = description{TransactionalID: id, ErrorCode: errcode.Of(err)}
		}
		described.Topics = slices.DeleteFunc(described.Topics, func(t kmsg.DescribeTransactionsResponseTransactionStateTopic) bool { return c.hidden(t.Topic) })
		resp.TransactionStates = append(resp.TransactionStates, described)
	}
	return resp
}

func (c caller) listTransactions(allow guard, req *kmsg.ListTransactionsRequest) *kmsg.ListTransactionsResponse {
	type listing = []kmsg.ListTransactionsResponseTransactionState
	resp := kmsg.NewPtrListTransactionsResponse()
	filter, unknownStates, err := txn.ParseFilter(req)
	if err == nil {
		resp.UnknownStateFilters = unknownStates
		resp.TransactionStates, err = coordinator.Gather(c.Transactions.Service, func(transactions *txn.Coordinator, now time.Time, reply func(listing)) {
			transactions.List(now, filter, reply)
		})
	}
	resp.TransactionStates = slices.DeleteFunc(resp.TransactionStates, func(t kmsg.ListTransactionsResponseTransactionState) bool {
		return allow(t.TransactionalID) != nil
	})
	resp.ErrorCode = errcode.Of(err)
	return resp
}
