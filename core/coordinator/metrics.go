package coordinator

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/core/metrics"
	"github.com/penstock-io/penstock/core/txn"
)

// openTransactions are those of the machines that run on this broker.
type openTransactions struct {
	count  int
	oldest time.Duration
}

func (t *Transactions) surveyOpen() (open openTransactions) {
	for _, host := range t.Hosts() {
		// A machine that is loading, or is another broker's, has none.
		startsMs, _ := Await(host, func(m *txn.Coordinator, _ time.Time, reply func([]int64)) { reply(m.OpenSince()) })
		open.count += len(startsMs)
		for _, ms := range startsMs {
			if ms > 0 { // one that was ended before it began has no start
				open.oldest = max(open.oldest, time.Since(time.UnixMilli(ms)))
			}
		}
	}
	return open
}

// Collectors returns the metrics of the transactions that this broker coordinates.
func (t *Transactions) Collectors() []prometheus.Collector {
	const ended = "Transactions that have ended, with all their markers written."
	return slices.Concat(
		metrics.Labelled("outcome", "commit", metrics.Counter("transactions_total", ended, t.counts.Committed.Load)),
		metrics.Labelled("outcome", "abort", metrics.Counter("transactions_total", ended, t.counts.Aborted.Load)),
		[]prometheus.Collector{
			metrics.Counter("transaction_timeouts_total", "Transactions aborted because their time was up.", t.counts.TimedOut.Load),
			metrics.Counter("transaction_marker_failures_total", "Markers that could not be written, and are tried again.", t.counts.FailedMarkers.Load),
			metrics.Gauge("open_transactions", "Transactions that are open, or still owe markers.", func() int { return t.open.Latest().count }),
			metrics.Gauge("oldest_transaction_seconds", "Age of the oldest open transaction.", func() float64 { return t.open.Latest().oldest.Seconds() }),
		},
	)
}
