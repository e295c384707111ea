package txn

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

// listTakesDuration is the first version of ListTransactions with a duration filter.
const listTakesDuration = 1

// Filter selects transactions for List. The zero value selects all. Coordinators on different threads may share one.
type Filter struct {
	states      map[string]bool // true for the names that are states
	producerIDs map[int64]bool
	byDuration  bool
	durationMs  int64
	pattern     *regexp.Regexp
}

// ParseFilter reads a request's filters. unknownStates are for the response, and select nothing.
func ParseFilter(req *kmsg.ListTransactionsRequest) (f Filter, unknownStates []string, err error) {
	f = Filter{
		states:      make(map[string]bool),
		producerIDs: make(map[int64]bool),
		byDuration:  req.Version >= listTakesDuration && req.DurationFilterMillis >= 0,
		durationMs:  req.DurationFilterMillis,
	}
	if pattern := req.TransactionalIDPattern; pattern != nil && *pattern != "" {
		if f.pattern, err = regexp.Compile(*pattern); err != nil {
			return Filter{}, nil, errcode.Newf(kerr.InvalidRegularExpression, "the transactional id pattern is invalid: %v", err)
		}
		f.pattern.Longest()
	}
	for _, id := range req.ProducerIDFilters {
		f.producerIDs[id] = true
	}
	for _, name := range req.StateFilters {
		if _, seen := f.states[name]; seen {
			continue
		}
		if f.states[name] = isStateName(name); !f.states[name] {
			unknownStates = append(unknownStates, name)
		}
	}
	return f, unknownStates, nil
}

// isStateName also accepts the two states that Kafka passes through but never stores.
func isStateName(name string) bool {
	for state := empty; state <= kmsg.TransactionStatePrepareEpochFence; state++ {
		if state.String() == name {
			return true
		}
	}
	return false
}

func (f *Filter) selects(now time.Time, t *transaction) bool {
	switch {
	case len(f.states) > 0 && !f.states[t.state.String()],
		len(f.producerIDs) > 0 && !f.producerIDs[t.producer.id],
		f.byDuration && now.UnixMilli()-t.startMs <= f.durationMs:
		return false
	case f.pattern != nil:
		return slices.Equal(f.pattern.FindStringIndex(t.id), []int{0, len(t.id)})
	default:
		return true
	}
}

// List answers ListTransactions for this Coordinator's ids, in their order. It lists none if the log is lost.
func (c *Coordinator) List(now time.Time, f Filter, reply func([]kmsg.ListTransactionsResponseTransactionState)) {
	var listed []kmsg.ListTransactionsResponseTransactionState
	for _, t := range c.transactions {
		if c.stopped == nil {
			c.catchUp(now, t)
		}
		if f.selects(now, t) {
			listed = append(listed, kmsg.ListTransactionsResponseTransactionState{
				TransactionalID:  t.id,
				ProducerID:       t.producer.id,
				TransactionState: t.state.String(),
			})
		}
	}
	slices.SortFunc(listed, func(a, b kmsg.ListTransactionsResponseTransactionState) int {
		return cmp.Compare(a.TransactionalID, b.TransactionalID)
	})
	c.afterSafe(c.writes, func(lost error) {
		if lost != nil {
			listed = nil
		}
		reply(listed)
	})
}
