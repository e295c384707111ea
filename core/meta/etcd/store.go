// Package etcd keeps a cluster's metadata and its list of live brokers in etcd.
//
// Only core/broker opens it; everyone else sees a meta.Store. It must never take an etcd that is empty, older or
// another cluster's for the truth, since every broker would then disown its partitions.
//
// One goroutine holds a connection, reads everything at one revision and follows a watch from there (link.go,
// view.go). It trusts no connection after a fault: it dials the next endpoint and reads again. Writers decide on that
// view, and commit only if etcd still matches it (write.go).
package etcd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
)

// Reasons for which a Store does not accept what etcd holds.
var (
	ErrNewerFormat = errors.New("the metadata was written by a newer Penstock")
	ErrCorrupt     = errors.New("the metadata is damaged")
	ErrReplaced    = errors.New("etcd no longer holds this cluster's metadata")
	ErrHalfFounded = errors.New("another broker began to move its metadata into etcd, and did not finish")
)

// Store is a meta.Store in etcd.
type Store struct {
	dialer         dialer
	keys           keys
	nodeID         int32
	instance       string // tells this process from others with its node id
	sessionTimeout time.Duration
	firstImage     func() (meta.Image, error)
	logger         *slog.Logger

	view    atomic.Pointer[view] // nil until the first read
	changed chan struct{}
	writer  chan struct{} // holds a token during a write: a mutex that one can give up waiting for

	open       context.Context // ends, with meta.ErrClosed, when Close begins
	beginClose context.CancelCauseFunc
	hangUp     context.CancelFunc
	closing    sync.Once
	running    sync.WaitGroup

	mu    sync.Mutex
	state state
	news  chan struct{} // closed and replaced whenever view or state changes
}

// state is what a Store knows besides its view.
type state struct {
	client    *clientv3.Client // the connection whose watch feeds the view; nil while there is none
	fault     error            // why there is none
	currentAt time.Time        // the view has all that etcd had then

	member    meta.Member // as last announced
	lease     clientv3.LeaseID
	renewedAt time.Time
}

var _ meta.Store = (*Store)(nil)

// Open reads the cluster under prefix. If there is none it calls found, at most once, and makes one of that image;
// when brokers race, one image wins whole. Open waits for an etcd that cannot be reached until ctx ends.
func Open(ctx context.Context, cfg config.Cluster, prefix string, nodeID int32, found func() (meta.Image, error), logger *slog.Logger) (*Store, error) {
	keys, keysErr := newKeys(prefix)
	dialer, dialerErr := newDialer(cfg)
	if err := errors.Join(keysErr, dialerErr); err != nil {
		return nil, fmt.Errorf("open metadata %q in etcd: %w", prefix, err)
	}
	s := &Store{
		dialer: dialer, keys: keys, nodeID: nodeID, instance: rand.Text(), sessionTimeout: cfg.SessionTimeout,
		firstImage: sync.OnceValues(found), logger: logger,
		changed: make(chan struct{}, 1), writer: make(chan struct{}, 1), news: make(chan struct{}),
	}
	s.open, s.beginClose = context.WithCancelCause(context.Background())
	var linked context.Context
	linked, s.hangUp = context.WithCancel(context.Background())
	s.running.Go(func() { s.stayLinked(linked) })

	state, err := s.await(ctx, func(_ *view, state state) bool { return state.client != nil || refused(state.fault) })
	if err == nil {
		err = state.fault
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open metadata %q in etcd: %w", prefix, err), s.Close())
	}
	s.running.Go(s.stayMember)
	return s, nil
}

// Snapshot returns the newest metadata that this broker has heard of.
func (s *Store) Snapshot() *meta.Snapshot { return s.view.Load().snapshot }

// Changed gets a token after each new Snapshot.
func (s *Store) Changed() <-chan struct{} { return s.changed }

// Connected goes by the clock too, so a process that wakes from a long pause is not connected.
func (s *Store) Connected() bool {
	v, state, _ := s.observe()
	if state.client == nil || time.Since(state.currentAt) > s.sessionTimeout {
		return false
	}
	_, listed := v.members[s.nodeID]
	return v.standing == outside || v.standing == joined && listed && time.Since(state.renewedAt) < s.sessionTimeout
}

// Update also decides again if a member came, went or changed. Once another broker has taken this one's node id, it
// fails with meta.ErrNodeLive. A change is atomic up to some 3,800 topics and entries, or a megabyte.
func (s *Store) Update(ctx context.Context, decide func(*meta.Snapshot) (meta.Change, error)) (*meta.Snapshot, error) {
	err := s.write(ctx, func(_ context.Context, v *view) ([]clientv3.Op, error) {
		change, err := decide(v.snapshot)
		if err != nil || change.Empty() {
			return nil, err
		}
		return s.keys.changeOps(v, change)
	})
	if err != nil {
		return nil, err
	}
	return s.Snapshot(), nil
}

// ReserveProducerIDs returns the first of count producer ids that no broker has had before.
func (s *Store) ReserveProducerIDs(ctx context.Context, count int64) (first int64, err error) {
	err = s.write(ctx, func(_ context.Context, v *view) ([]clientv3.Op, error) {
		first = v.nextProducerID
		if err := meta.CheckReservation(first, count); err != nil {
			return nil, err
		}
		return []clientv3.Op{clientv3.OpPut(s.keys.of(producerIDsKey), strconv.FormatInt(first+count, 10))}, nil
	})
	return first, err
}

// Close removes this broker from the members, or if etcd does not answer leaves that to its lease. Closing twice is
// harmless.
func (s *Store) Close() error {
	s.closing.Do(func() {
		s.beginClose(meta.ErrClosed)
		s.writer <- struct{}{} // for good, so that nothing announces this broker again
		s.leave()
		s.hangUp()
		s.running.Wait()
	})
	return nil
}

// whileOpen returns a context that also ends when Close begins.
func (s *Store) whileOpen(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(s.open, func() { cancel(meta.ErrClosed) })
	if s.open.Err() != nil {
		cancel(meta.ErrClosed)
	}
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// observe returns the view, the state, and a channel that is closed when either may have changed.
func (s *Store) observe() (*view, state, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.view.Load(), s.state, s.news
}

// amend changes the state or the view, and wakes those who wait.
func (s *Store) amend(edit func(*state)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.state)
	close(s.news)
	s.news = make(chan struct{})
}

// await returns the first state that is ready.
func (s *Store) await(ctx context.Context, ready func(*view, state) bool) (state, error) {
	for {
		v, state, news := s.observe()
		if ready(v, state) {
			return state, nil
		}
		select {
		case <-news:
		case <-ctx.Done():
			return state, gaveUp(ctx, state.fault)
		}
	}
}

// gaveUp is the error for a wait that ctx ended. The last fault, if any, is only quoted: it was not final.
func gaveUp(ctx context.Context, fault error) error {
	if fault == nil {
		return fmt.Errorf("waiting for etcd: %w", context.Cause(ctx))
	}
	return fmt.Errorf("waiting for etcd: %w (%s)", context.Cause(ctx), fault.Error())
}

// pause reports whether ctx outlasted d.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
