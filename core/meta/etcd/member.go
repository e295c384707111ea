package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/record"
)

// errOccupied means that another process's entry has this node id. That process may be dead.
var errOccupied = errors.New("the node id is in use")

// Announce returns once Snapshot has the entry. If ctx ends first and the broker had joined before, the entry is still
// brought up to date when etcd is back.
func (s *Store) Announce(ctx context.Context, member meta.Member) error {
	ctx, cancel := s.whileOpen(ctx)
	defer cancel()
	s.amend(func(state *state) { state.member = member })
	for {
		switch err := s.write(ctx, s.planEntry); {
		case errors.Is(err, errOccupied):
			if err := s.outlivePredecessor(ctx); err != nil {
				return err
			}
		case errors.Is(err, rpctypes.ErrLeaseNotFound): // it lapsed between the plan and the commit
		default:
			return err
		}
	}
}

// stayMember writes this broker's entry whenever it has lapsed or is not as announced.
func (s *Store) stayMember() {
	for {
		_, err := s.await(s.open, func(v *view, now state) bool {
			entry, listed := v.members[s.nodeID]
			return v.standing == joined && (!listed || !entry.Equal(now.member))
		})
		if err != nil {
			return
		}
		err = s.write(s.open, s.planEntry)
		if s.open.Err() != nil {
			return
		}
		if err != nil {
			s.logger.Error("cannot restore this broker's entry in etcd", "cause", err)
			pause(s.open, refusedPause)
		}
	}
}

func (s *Store) planEntry(ctx context.Context, v *view) (_ []clientv3.Op, err error) {
	_, now, _ := s.observe()
	entry, listed := v.members[s.nodeID]
	switch {
	case listed && v.standing == outside:
		return nil, errOccupied
	case listed && entry.Equal(now.member):
		return nil, nil
	case !listed:
		if v.standing == joined {
			s.logger.Warn("this broker's lease in etcd has lapsed; joining again")
		}
		if entry.lease, err = s.grantLease(ctx); err != nil {
			return nil, err
		}
	}
	return []clientv3.Op{
		clientv3.OpPut(s.keys.ofNode(memberKeys, s.nodeID), string(record.JSON(memberRecord(now.member))), clientv3.WithLease(entry.lease)),
		clientv3.OpPut(s.keys.ofNode(instanceKeys, s.nodeID), s.instance),
	}, nil
}

// grantLease replaces the lease that is kept alive. etcd counts whole seconds, and rounding down keeps takeovers quick.
func (s *Store) grantLease(ctx context.Context) (lease clientv3.LeaseID, err error) {
	seconds := int64(s.sessionTimeout / time.Second)
	err = s.persist(ctx, func(ctx context.Context, client *clientv3.Client) error {
		began := time.Now()
		granted, err := client.Grant(ctx, seconds)
		if err != nil {
			return err
		}
		if granted.TTL > seconds {
			s.logger.Warn("etcd's shortest lease is longer than cluster.session_timeout_ms, so takeovers take that long", "seconds", granted.TTL)
		}
		lease = granted.ID
		s.amend(func(state *state) { state.lease, state.renewedAt = lease, began })
		return nil
	})
	return lease, err
}

// outlivePredecessor returns once the entry with this node id is gone, and fails once its lease has surely been renewed.
func (s *Store) outlivePredecessor(ctx context.Context) error {
	entry := s.view.Load().members[s.nodeID]
	s.logger.Info("waiting for the lease of an earlier broker with this node_id", "node_id", s.nodeID)
	var (
		term     uint64    // a new leader of etcd extends every lease
		lapsesBy time.Time // within term, unless it is renewed
	)
	for s.view.Load().members[s.nodeID].same(entry) {
		var left *clientv3.LeaseTimeToLiveResponse
		asked := time.Now()
		err := s.persist(ctx, func(ctx context.Context, client *clientv3.Client) (err error) {
			left, err = client.TimeToLive(ctx, entry.lease)
			return err
		})
		if err != nil {
			return err
		}
		// The TTL is cut to whole seconds toward zero, so the truth is within a second of it.
		switch ttl := time.Duration(left.TTL) * time.Second; {
		case left.TTL < 0 || left.TTL > left.GrantedTTL:
		case left.RaftTerm != term:
			term, lapsesBy = left.RaftTerm, time.Now().Add(ttl+time.Second)
		case asked.Add(ttl - time.Second).After(lapsesBy):
			return fmt.Errorf("%w: node %d is at %s", meta.ErrNodeLive, s.nodeID, entry.KafkaAddr)
		}
		pause(ctx, retryPause)
	}
	return nil
}

// keepLease renews the lease until a fault. A stream keeps the token that it began with, which may expire, so one that
// has worked gets a successor.
func (s *Store) keepLease(ctx context.Context, client *clientv3.Client) error {
	if _, err := s.await(ctx, func(_ *view, now state) bool { return now.lease != clientv3.NoLease }); err != nil {
		return err
	}
	for {
		_, before, _ := s.observe()
		err := s.renewOnStream(ctx, client)
		if _, after, _ := s.observe(); errors.Is(err, errSilent) || !after.renewedAt.After(before.renewedAt) {
			return fmt.Errorf("renew the lease: %w", err)
		}
	}
}

var errSilent = errors.New("etcd did not answer in time")

// renewOnStream holds one stream, because the client logs in again for each. A lapsed lease is no fault: the watch
// shows that the entry is gone, and stayMember gets another.
func (s *Store) renewOnStream(ctx context.Context, client *clientv3.Client) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(s.patience(), func() { cancel(errSilent) })
	defer watchdog.Stop()
	stream, err := etcdserverpb.NewLeaseClient(client.ActiveConnection()).LeaseKeepAlive(ctx)
	for err == nil {
		watchdog.Reset(s.patience() + s.beat())
		if err = s.renew(stream); err == nil {
			pause(ctx, s.beat())
		}
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (s *Store) renew(stream etcdserverpb.Lease_LeaseKeepAliveClient) error {
	began := time.Now()
	_, now, _ := s.observe()
	if err := stream.Send(&etcdserverpb.LeaseKeepAliveRequest{ID: int64(now.lease)}); err != nil {
		return err
	}
	response, err := stream.Recv()
	if err == nil && response.TTL > 0 {
		s.amend(func(state *state) {
			if state.lease == now.lease {
				state.renewedAt = began
			}
		})
	}
	return err
}

// leave revokes this process's own lease, so it can never remove a successor's entry.
func (s *Store) leave() {
	_, now, _ := s.observe()
	if now.lease == clientv3.NoLease {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.patience())
	defer cancel()
	err := s.persist(ctx, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Revoke(ctx, now.lease)
		return err
	})
	if err != nil && !errors.Is(err, rpctypes.ErrLeaseNotFound) {
		s.logger.Warn("cannot leave the cluster at once; the others will notice when the lease lapses", "cause", err)
	}
}
