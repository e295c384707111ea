package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
)

const (
	retryPause   = 100 * time.Millisecond
	refusedPause = time.Second
	// callTimeout is longer than etcd's own. A dead connection ends its calls much sooner, through the heartbeat.
	callTimeout = 15 * time.Second
	pageKeys    = 1000
	// reminderInterval is how often an outage that goes on is logged again.
	reminderInterval = 30 * time.Second
)

// beat is the time between heartbeats, and between renewals of the lease.
func (s *Store) beat() time.Duration { return min(s.sessionTimeout/6, 500*time.Millisecond) }

// patience is how long either may take. It leaves time to find another member before the lease lapses.
func (s *Store) patience() time.Duration { return max(s.sessionTimeout/3, time.Second) }

// stayLinked tries the endpoints in turn until ctx ends.
func (s *Store) stayLinked(ctx context.Context) {
	var (
		loggedAt   time.Time
		wasRefused bool
	)
	for turn := int(s.nodeID); ; turn++ {
		endpoint := s.dialer.endpoints[turn%len(s.dialer.endpoints)]
		err := fmt.Errorf("%s: %w", endpoint, s.link(ctx, endpoint))
		s.amend(func(state *state) {
			if state.client != nil {
				loggedAt = time.Time{}
			}
			state.client, state.fault = nil, err
		})
		if ctx.Err() != nil || refused(err) && s.view.Load() == nil { // Open reports the latter
			return
		}
		if time.Since(loggedAt) > reminderInterval || refused(err) && !wasRefused {
			loggedAt, wasRefused = time.Now(), refused(err)
			s.logFault(err)
		}
		if refused(err) {
			pause(ctx, refusedPause)
		} else {
			pause(ctx, retryPause)
		}
	}
}

func (s *Store) logFault(err error) {
	if refused(err) {
		s.logger.Error("cannot use etcd; keeping the metadata as it last was", "cause", err)
	} else {
		s.logger.Warn("cannot reach etcd; trying again", "cause", err)
	}
}

// link keeps the view current and the lease alive through one endpoint, and returns the first fault.
func (s *Store) link(ctx context.Context, endpoint string) error {
	// A member that is cut off from its leader then fails calls and streams, rather than falling silent.
	tasks, ctx := errgroup.WithContext(clientv3.WithRequireLeader(ctx))
	client, err := s.dialer.dial(ctx, endpoint, s.patience())
	if err != nil {
		return errors.Join(err, tasks.Wait())
	}
	defer client.Close()
	tasks.Go(func() error { return s.keepLease(ctx, client) })
	tasks.Go(func() error { return s.heartbeat(ctx, client) })
	tasks.Go(func() error { return s.follow(ctx, client) })
	return tasks.Wait()
}

// follow reads everything, and then applies each change.
func (s *Store) follow(ctx context.Context, client *clientv3.Client) error {
	if s.view.Load() == nil {
		if err := s.ensureFounded(ctx, client); err != nil {
			return err
		}
	}
	began := time.Now()
	v, err := s.read(ctx, client)
	if err != nil {
		return err
	}
	s.amend(func(state *state) {
		if state.currentAt = began; state.fault != nil {
			s.logger.Info("connected to etcd", "endpoint", client.Endpoints()[0])
		}
	})
	s.publish(v, client)
	return s.watch(ctx, client, v.revision+1)
}

// read returns the view at etcd's current revision.
func (s *Store) read(ctx context.Context, client *clientv3.Client) (*view, error) {
	d := s.emptyDraft()
	end := clientv3.WithRange(clientv3.GetPrefixRangeEnd(s.keys.root))
	for from, revision := s.keys.root, int64(0); ; {
		response, err := call(ctx, client, clientv3.OpGet(from, end, clientv3.WithRev(revision), clientv3.WithLimit(pageKeys)))
		if err != nil {
			return nil, err
		}
		page := response.Get()
		if revision == 0 {
			revision = page.Header.Revision
		}
		for _, kv := range page.Kvs {
			if err := d.take(kv, false); err != nil {
				return nil, err
			}
			from = string(kv.Key) + "\x00"
		}
		if !page.More {
			return d.finish(revision)
		}
	}
}

// watch uses the bare stream, because the client's Watcher would hide a break and resume, perhaps on an etcd that has
// been replaced. A response never splits a revision.
func (s *Store) watch(ctx context.Context, client *clientv3.Client, from int64) error {
	stream, err := etcdserverpb.NewWatchClient(client.ActiveConnection()).Watch(ctx)
	if err != nil {
		return err
	}
	err = stream.Send(&etcdserverpb.WatchRequest{RequestUnion: &etcdserverpb.WatchRequest_CreateRequest{
		CreateRequest: &etcdserverpb.WatchCreateRequest{
			Key: []byte(s.keys.root), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(s.keys.root)), StartRevision: from,
		},
	}})
	for err == nil {
		var response *etcdserverpb.WatchResponse
		switch response, err = stream.Recv(); {
		case err != nil:
		case response.Canceled:
			err = fmt.Errorf("etcd ended it: %s", cmp.Or(response.CancelReason, "its revision was compacted"))
		case len(response.Events) > 0:
			err = s.apply(response.Events, client)
		}
	}
	return fmt.Errorf("watch: %w", err)
}

func (s *Store) apply(events []*mvccpb.Event, client *clientv3.Client) error {
	d := s.nextDraft()
	for _, event := range events {
		if err := d.take(event.Kv, event.Type == mvccpb.Event_DELETE); err != nil && d.clusterValue != "" {
			return err
		}
	}
	v, err := d.finish(events[len(events)-1].Kv.ModRevision)
	if err == nil {
		s.publish(v, client)
	}
	return err
}

// heartbeat returns once etcd is slow to answer, or the watch is slow to deliver what etcd has. It writes nothing.
func (s *Store) heartbeat(ctx context.Context, client *clientv3.Client) error {
	for {
		began := time.Now()
		_, now, _ := s.observe()
		beatCtx, cancel := context.WithTimeout(ctx, s.patience())
		var err error
		if now.client != client {
			_, err = client.Get(beatCtx, s.keys.of(headKey))
		} else if err = s.catchUp(beatCtx, client); err == nil {
			s.amend(func(state *state) { state.currentAt = began })
		}
		cancel()
		if err != nil {
			return fmt.Errorf("heartbeat: %w", err)
		}
		if !pause(ctx, s.beat()) {
			return ctx.Err()
		}
	}
}

// catchUp returns once the view has all that etcd had when it was called.
//
// etcd's revision also counts other users' writes, of which the watch never hears. But between two writes of the head
// members can only lapse, so an equal head and an equal number of members mean equal metadata.
func (s *Store) catchUp(ctx context.Context, client *clientv3.Client) error {
	response, err := client.Txn(ctx).If(s.sameCluster(s.view.Load())).Then(
		clientv3.OpGet(s.keys.of(headKey)),
		clientv3.OpGet(s.keys.of(memberKeys), clientv3.WithPrefix(), clientv3.WithCountOnly()),
	).Commit()
	if err != nil {
		return err
	}
	if !response.Succeeded {
		return errors.New("the cluster's key has changed")
	}
	head, members := modRevision(response.Responses[0]), response.Responses[1].GetResponseRange().Count
	now, err := s.await(ctx, func(v *view, now state) bool {
		return now.client != client || v.revision >= response.Header.Revision ||
			v.headRevision == head && int64(len(v.members)) == members
	})
	if err == nil && now.client != client {
		return errors.New("the connection was replaced")
	}
	return err
}

// sameCluster guards every write, so that none lands in an etcd that has been replaced.
func (s *Store) sameCluster(v *view) clientv3.Cmp {
	return clientv3.Compare(clientv3.Value(s.keys.of(clusterKey)), "=", v.clusterValue)
}

// modRevision is that of the key that a transaction read, or 0 if it does not exist.
func modRevision(read *etcdserverpb.ResponseOp) int64 {
	if kvs := read.GetResponseRange().Kvs; len(kvs) > 0 {
		return kvs[0].ModRevision
	}
	return 0
}

func call(ctx context.Context, client *clientv3.Client, op clientv3.Op) (clientv3.OpResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return client.Do(ctx, op)
}

// persist repeats try, on whichever connection there is, until it succeeds or is refused.
func (s *Store) persist(ctx context.Context, try func(context.Context, *clientv3.Client) error) error {
	for {
		now, err := s.await(ctx, func(_ *view, now state) bool { return now.client != nil })
		if err != nil {
			return err
		}
		tryCtx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), callTimeout)
		err = try(tryCtx, now.client)
		cancel()
		switch {
		case err == nil:
			return nil
		case refused(err):
			return fmt.Errorf("etcd refused a call: %w", err)
		case !pause(ctx, retryPause):
			return gaveUp(ctx, err)
		}
	}
}
