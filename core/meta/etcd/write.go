package etcd

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/penstock-io/penstock/core/meta"
)

// By default etcd takes 1.5 MiB in a request, and 128 conditions or operations along each path through nested
// transactions. Sixty groups of 64 writes fit, and leave room for a few more operations beside them.
const (
	maxPartBytes    = 1 << 20
	maxGroups       = 60
	groupOps        = 64
	maxMemberGuards = 60
)

// lossesBeforeQueueing is how many races a writer loses before it asks the others to let it through.
const lossesBeforeQueueing = 2

// write commits what plan makes of a current view, and returns once the view has it. It plans again whenever etcd has
// changed meanwhile.
func (s *Store) write(ctx context.Context, plan func(context.Context, *view) ([]clientv3.Op, error)) error {
	ctx, cancel := s.whileOpen(ctx)
	defer cancel()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	select {
	case s.writer <- struct{}{}:
		defer func() { <-s.writer }()
	case <-ctx.Done():
		_, now, _ := s.observe()
		return gaveUp(ctx, now.fault)
	}
	for losses := 0; ; losses++ {
		if losses == lossesBeforeQueueing {
			defer s.dequeue(ctx, s.nodeID)
		}
		if losses >= lossesBeforeQueueing {
			s.enqueue(ctx)
		}
		s.giveWay(ctx)
		if done, err := s.attempt(ctx, plan); done || err != nil {
			return err
		}
	}
}

// attempt reports false if another writer came first.
func (s *Store) attempt(ctx context.Context, plan func(context.Context, *view) ([]clientv3.Op, error)) (bool, error) {
	if err := s.persist(ctx, s.catchUp); err != nil {
		return false, err
	}
	v := s.view.Load()
	if v.standing == ousted {
		return false, fmt.Errorf("%w: it took node_id %d while this one was cut off", meta.ErrNodeLive, s.nodeID)
	}
	ops, err := plan(ctx, v)
	if err != nil {
		return false, err
	}
	head := v.headRevision
	for _, part := range split(ops) {
		if head, err = s.commit(ctx, v, head, part); head == 0 {
			return false, err
		}
	}
	_, err = s.await(ctx, func(v *view, _ state) bool { return v.revision >= head })
	return true, err
}

// commit stores ops if the head still has the given revision and v's members are all there. It returns the head's new
// revision, or 0 if nothing was stored.
//
// A transaction whose answer is lost is sent again as it is. A condition that has failed can never hold again, so at
// most one copy lands, none lands after one has failed, and the receipt tells whether one did before.
func (s *Store) commit(ctx context.Context, v *view, head int64, ops []clientv3.Op) (newHead int64, err error) {
	guards := []clientv3.Cmp{s.sameCluster(v), unchanged(s.keys.of(headKey), head)}
	for id, member := range v.members {
		if len(guards) < maxMemberGuards {
			guards = append(guards, unchanged(s.keys.ofNode(memberKeys, id), member.revision))
		}
	}
	receiptKey, receipt := s.keys.ofNode(receiptKeys, s.nodeID), rand.Text()
	ops = slices.Concat(ops, []clientv3.Op{clientv3.OpPut(s.keys.of(headKey), ""), clientv3.OpPut(receiptKey, receipt)})
	err = s.persist(ctx, func(ctx context.Context, client *clientv3.Client) error {
		response, err := client.Txn(ctx).If(guards...).Then(ops...).Else(clientv3.OpGet(receiptKey)).Commit()
		if err != nil {
			return err
		}
		if response.Succeeded {
			newHead = response.Header.Revision
		} else if last := response.Responses[0].GetResponseRange().Kvs; len(last) > 0 && string(last[0].Value) == receipt {
			newHead = last[0].ModRevision
		}
		return nil
	})
	return newHead, err
}

// unchanged holds while a key has a revision; 0 stands for a key that does not exist.
func unchanged(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(key), "=", revision)
}

// split packs ops, in order, into as few transactions as etcd's limits allow.
func split(ops []clientv3.Op) (parts [][]clientv3.Op) {
	for len(ops) > 0 {
		count, size := 0, 0
		for ; count < min(len(ops), maxGroups*groupOps); count++ {
			if size += len(ops[count].KeyBytes()) + len(ops[count].ValueBytes()); size > maxPartBytes && count > 0 {
				break
			}
		}
		var groups []clientv3.Op
		for group := range slices.Chunk(ops[:count], groupOps) {
			groups = append(groups, clientv3.OpTxn(nil, group, nil))
		}
		parts, ops = append(parts, groups), ops[count:]
	}
	return parts
}
