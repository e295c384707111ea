package coordinator

import (
	"log/slog"
	"sync"
	"time"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/metrics"
	"github.com/penstock-io/penstock/core/peer"
	"github.com/penstock-io/penstock/core/txn"
)

// Transactions is the transaction coordinator.
type Transactions struct {
	*Service[*txn.Coordinator]
	groups *Groups
	counts txn.Counts
	open   *metrics.Survey[openTransactions]

	// Only a cluster has these.
	server     *peer.Server
	client     *peer.Client[peerRequest, peerResponse]
	catchingUp sync.WaitGroup // enrolments that wait for the directory
}

// NewTransactions runs the transaction coordinator, which ends transactions in
// the partitions of users and of groups. It takes over peers, which is nil on a single broker.
func NewTransactions(controller *cluster.Controller, groups *Groups, config txn.Config, peers *peer.Server, logger *slog.Logger) *Transactions {
	config.Replaceable = controller.Replicated()
	t := &Transactions{groups: groups, server: peers}
	config.Counts, t.open = &t.counts, metrics.NewSurvey(t.surveyOpen)
	t.Service = newService(controller, cluster.TransactionsTopic, func(log *Log) *txn.Coordinator {
		return txn.New(config, log, txnEnv{t, log}, log.epoch)
	}, logger)
	if token := controller.Directory().PeerToken; peers != nil {
		t.client = peer.NewClient[peerRequest, peerResponse](peers, peer.Transactions, token)
		peer.Serve(peers, peer.Transactions, token, t.servePeer)
	}
	t.start()
	return t
}

// Close stops the machines, and the calls from and to other brokers. The shards must still run.
func (t *Transactions) Close() {
	t.Service.Close()
	t.open.Close()
	if t.server == nil {
		return
	}
	if err := t.server.Close(); err != nil {
		t.logger.Warn("cannot close the listener for other brokers", "cause", err)
	}
	t.client.Close()
	t.catchingUp.Wait()
}

// txnEnv is the rest of the cluster, as one machine sees it.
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
	home := e.log.partition.Owner()
	home.Background(
		func() { id, err = e.controller.NewProducerID() },
		func() {
			// A request waits for this, so it must hear of it even if the machine is gone.
			if refusal := e.log.tenure.over(); refusal != nil {
				done(home.Now(), -1, refusal)
				return
			}
			e.log.tenure.resume(func(now time.Time) { done(now, id, err) })
		})
}
