package txn

import (
	"log/slog"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/limit"
)

func TestOnAFullBrokerOnlySmallTransactionsGoOn(t *testing.T) {
	w := newWorld(t)
	w.config.Memory = limit.NewPool(int64(weigh("x", nil)), "bytes", "limits.memory_bytes", slog.New(slog.DiscardHandler))
	w.crash()
	p := w.open(v2, "x")
	w.init("y", noProducer).want(kerr.PolicyViolation)
	const small = prepaidBytes/partitionBytes - 1
	for index := range int32(small) {
		w.enrol("x", p, Partition{"wide", index}, true).want(nil)
	}
	w.enrol("x", p, Partition{"wide", small}, true).want(kerr.PolicyViolation)
	w.end(v2, "x", p, true).want(nil)
}
