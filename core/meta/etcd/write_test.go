package etcd

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/metatest"
	"github.com/penstock-io/penstock/tools/servers"
)

func epoch(s *meta.Snapshot) int32 { return s.Topics["topic-0"].Partitions[0].Epoch }

func TestUpdateSeesWhatOthersStoredBeforeIt(t *testing.T) {
	cfg := at(steadySession, servers.Etcd(t).Addr)
	one, two := open(t, cfg, 1), open(t, cfg, 2)
	one.put(metatest.Topics(1)...)
	for want := int32(1); want <= 20; want++ {
		_, err := one.Update(t.Context(), metatest.RaiseEpoch("topic-0"))
		check(t, err)
		if got := epoch(two.current()); got != want {
			t.Fatalf("epoch %d, want %d", got, want)
		}
		check(t, join(t, cfg, 3, "three").Close())
		if members := two.current().Members; len(members) != 0 {
			t.Fatalf("the members are %v", members)
		}
	}
}

func TestUpdateDecidesAgainAfterAnyChange(t *testing.T) {
	cfg := at(steadySession, servers.Etcd(t).Addr)
	one, two := open(t, cfg, 1), open(t, cfg, 2)
	one.put(metatest.Topics(1)...)
	meanwhile := []func(){
		func() { two.put(metatest.Topics(2)[1]) },
		func() { check(t, two.Announce(t.Context(), meta.Member{})) },
		func() { check(t, two.Announce(t.Context(), meta.Member{Draining: true})) },
		func() { check(t, two.Close()) },
		func() {},
	}
	got, err := one.Update(t.Context(), func(s *meta.Snapshot) (meta.Change, error) {
		meanwhile[0]()
		meanwhile = meanwhile[1:]
		return metatest.RaiseEpoch("topic-0")(s)
	})
	if err != nil || len(meanwhile) != 0 || epoch(got) != 1 {
		t.Errorf("%v, with %d decisions missing", err, len(meanwhile))
	}
}

func TestSlowBrokerGetsPastBusyOnes(t *testing.T) {
	cfg := at(steadySession, servers.Etcd(t).Addr)
	brokers := []*broker{open(t, cfg, 0), open(t, cfg, 1), open(t, cfg, 2)}
	brokers[0].put(metatest.Topics(1)...)
	const each = 5
	var (
		running, unfinished sync.WaitGroup
		updates             [3]int32
	)
	unfinished.Add(len(brokers))
	busy, stop := context.WithCancel(t.Context())
	for i, b := range brokers {
		running.Go(func() {
			for busy.Err() == nil {
				_, err := b.Update(t.Context(), func(s *meta.Snapshot) (meta.Change, error) {
					if i == 0 {
						time.Sleep(50 * time.Millisecond)
					}
					return metatest.RaiseEpoch("topic-0")(s)
				})
				if err != nil {
					t.Error(err)
				}
				if updates[i]++; updates[i] == each {
					unfinished.Done()
				}
			}
		})
	}
	unfinished.Wait()
	stop()
	running.Wait()
	if got := epoch(brokers[0].current()); got != updates[0]+updates[1]+updates[2] {
		t.Errorf("epoch %d after %v updates", got, updates)
	}
}

func TestDeadBrokerIsDroppedFromTheQueue(t *testing.T) {
	cfg := at(steadySession, servers.Etcd(t).Addr)
	dead := open(t, cfg, 1)
	dead.enqueue(t.Context())
	b := open(t, cfg, 2)
	if b.put(metatest.Topics(1)...); len(b.view.Load().queue) != 0 {
		t.Errorf("the queue is %v", b.view.Load().queue)
	}
}

func TestBrokersNeverShareProducerIDs(t *testing.T) {
	cfg := at(steadySession, servers.Etcd(t).Addr)
	var (
		group sync.WaitGroup
		seen  sync.Map
	)
	for id := range int32(3) {
		b := open(t, cfg, id)
		group.Go(func() {
			for range 20 {
				first, err := b.ReserveProducerIDs(t.Context(), 1000)
				if _, twice := seen.LoadOrStore(first/1000, true); twice || err != nil {
					t.Errorf("block %d again, or %v", first, err)
				}
			}
		})
	}
	group.Wait()
}

func TestUpdateWhoseAnswerWasLostIsNotDecidedAgain(t *testing.T) {
	addr := servers.Etcd(t).Addr
	path := relay(t, addr)
	one, two := open(t, at(steadySession, path.Addr), 1), open(t, at(steadySession, addr), 2)
	var lost atomic.Bool
	loseFirstCommit := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		err := invoke(ctx, method, request, reply, conn, opts...)
		if txn, ok := request.(*etcdserverpb.TxnRequest); ok && err == nil && len(txn.Failure) > 0 && !lost.Swap(true) {
			two.put(metatest.Topics(2)[1])
			return status.Error(codes.Unavailable, "the answer was lost")
		}
		return err
	}
	one.amend(func(*state) {
		one.dialer.template.DialOptions = append(one.dialer.template.DialOptions, grpc.WithChainUnaryInterceptor(loseFirstCommit))
	})
	path.Retarget(addr)

	decisions := 0
	got, err := one.Update(t.Context(), func(*meta.Snapshot) (meta.Change, error) {
		decisions++
		return meta.Change{Put: metatest.Topics(1)}, nil
	})
	if err != nil || decisions != 1 || !lost.Load() || got.Topics["topic-0"] == nil {
		t.Errorf("%v after %d decisions; an answer was lost: %t", err, decisions, lost.Load())
	}
}

func TestChangeCostsOnlyItsTopicAndIdlingNothing(t *testing.T) {
	addr := servers.Etcd(t).Addr
	b, client := join(t, at(steadySession, addr), 1, "one"), operator(t, addr)
	b.put(metatest.Topics(3000)...)
	before := revision(t, client)
	_, err := b.Update(t.Context(), metatest.RaiseEpoch("topic-7"))
	check(t, err)
	written, err := client.Get(t.Context(), prefix, clientv3.WithPrefix(), clientv3.WithMinModRev(before+1))
	check(t, err)
	if len(written.Kvs) != 3 {
		t.Errorf("%d keys were written, want the topic, the head and the receipt", len(written.Kvs))
	}

	b.put(b.Snapshot().Topics["topic-7"])
	check(t, b.Announce(t.Context(), meta.Member{KafkaAddr: "one"}))
	idleSince := time.Now()
	eventually(t, "a heartbeat and a renewal have passed", func() bool {
		_, now, _ := b.observe()
		return now.currentAt.After(idleSince) && now.renewedAt.After(idleSince)
	})
	if got := revision(t, client); got != before+1 {
		t.Errorf("etcd went from revision %d to %d", before, got)
	}
}

func TestTopicThatEtcdCannotTakeIsAnError(t *testing.T) {
	b, topics := open(t, at(steadySession, servers.Etcd(t).Addr), 1), metatest.Topics(1)
	topics[0].Settings = map[string]string{"huge": strings.Repeat("x", 1_800_000)}
	if _, err := metatest.Apply(t.Context(), b, meta.Change{Put: topics}); err == nil || !strings.Contains(err.Error(), "too large") {
		t.Errorf("got %v", err)
	}
}
