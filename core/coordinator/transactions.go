package coordinator

import (
	"errors"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/core/txn"
)

// Transactions is the transaction coordinator.
type Transactions struct {
	*Service[*txn.Coordinator]
	controller *cluster.Controller
	groups     *Groups
}

// NewTransactions runs the transaction coordinator, which ends transactions in
// the partitions of users and of groups.
func NewTransactions(controller *cluster.Controller, groups *Groups, config txn.Config, logger *slog.Logger) *Transactions {
	t := &Transactions{controller: controller, groups: groups}
	t.Service = NewService(controller, cluster.TransactionsTopic, func(log *Log) *txn.Coordinator {
		return txn.New(config, log, txnEnv{t, log}, log.partition.Epoch())
	}, logger)
	return t
}

// txnEnv is the rest of the broker, as one machine sees it.
type txnEnv struct {
	*Transactions
	log *Log
}

func (e txnEnv) Exists(p txn.Partition) bool {
	return e.controller.Directory().ByName[p.Topic].Partition(p.Index) != nil
}

func (e txnEnv) NewProducerID(done func(now time.Time, id int64, err error)) {
	var (
		id  int64
		err error
	)
	e.log.partition.Owner().Background(
		func() { id, err = e.controller.NewProducerID() },
		func() {
			// A request waits for this, so it must hear of it even if the machine is gone.
			if !e.log.resume(func(now time.Time) { done(now, id, err) }) {
				done(e.log.partition.Owner().Now(), -1, kerr.CoordinatorNotAvailable)
			}
		})
}

func (e txnEnv) WriteMarkers(m batch.Marker, v2 bool, to []txn.Partition, done func(now time.Time, failed []txn.Partition)) {
	var failed []txn.Partition
	home, pending := e.log.partition.Owner(), len(to)+1
	finishOne := func() {
		if pending--; pending == 0 {
			e.log.resume(func(now time.Time) { done(now, failed) })
		}
	}
	for _, p := range to {
		e.WriteMarker(home, p, m, v2, func(err error) {
			if worthRetrying(err) {
				failed = append(failed, p)
			}
			finishOne()
		})
	}
	home.Defer(shard.Func(func(*shard.Shard) { finishOne() }))
}

// Epoch is the highest coordinator epoch in any marker that the machines write.
func (t *Transactions) Epoch() (epoch int32) {
	for _, h := range t.Hosts() {
		epoch = max(epoch, h.log.partition.Epoch())
	}
	return epoch
}

// worthRetrying is false where the partition is gone, or a later marker has ended the transaction.
func worthRetrying(err error) bool {
	return err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) && !errors.Is(err, kerr.InvalidProducerEpoch)
}
