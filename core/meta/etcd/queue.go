package etcd

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A broker that decides slowly would lose every race against a busy one, so it queues, and the others hold back for
// it. The queue is only a courtesy: commits are safe without it, and its failures are ignored.

// maxCourtesy is how long the first in the queue is waited for. After that it is taken for dead.
const maxCourtesy = time.Second

// enqueue keeps this node's place if it has one.
func (s *Store) enqueue(ctx context.Context) {
	s.editQueue(ctx, clientv3.OpPut(s.keys.ofNode(queueKeys, s.nodeID), ""))
}

func (s *Store) dequeue(ctx context.Context, nodeID int32) {
	s.editQueue(ctx, clientv3.OpDelete(s.keys.ofNode(queueKeys, nodeID)))
}

func (s *Store) editQueue(ctx context.Context, edit clientv3.Op) {
	if v, now, _ := s.observe(); now.client != nil {
		_, _ = call(ctx, now.client, clientv3.OpTxn([]clientv3.Cmp{s.sameCluster(v)}, []clientv3.Op{edit}, nil))
	}
}

// giveWay waits until the first in the queue has left it.
func (s *Store) giveWay(ctx context.Context) {
	first, place := s.nodeID, int64(0)
	for id, queuedAt := range s.view.Load().queue {
		if place == 0 || queuedAt < place {
			first, place = id, queuedAt
		}
	}
	if first == s.nodeID {
		return
	}
	waitCtx, cancel := context.WithTimeout(ctx, maxCourtesy)
	defer cancel()
	if _, err := s.await(waitCtx, func(v *view, _ state) bool { return v.queue[first] != place }); err != nil {
		s.dequeue(ctx, first)
	}
}
