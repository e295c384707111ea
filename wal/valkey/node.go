package valkey

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
)

// node is one address of Valkey. A goroutine watches it, so that streams that write nothing still learn of changes.
type node struct {
	buffer *Buffer
	addr   string
	ctx    context.Context // ends when nothing leads to this address any more
	retire context.CancelFunc

	writes, reads chan request
	look          signal                 // for the watcher
	status        atomic.Pointer[status] // nil until the first look has ended
	outOfMemory   atomic.Bool            // it has refused a write since the budget last looked
	full          atomic.Bool            // the budget wants producers refused

	mu           sync.Mutex
	replication  string
	mostReplicas int64 // seen at once under that replication id
}

// status is what one look at a node found.
type status struct {
	err                 error // if set, the rest is zero
	primary             bool
	replicas            int64
	usedBytes, maxBytes int64        // the limit is 0 if there is none
	cluster             *clusterView // nil unless it is in cluster mode
}

func (b *Buffer) newNode(addr string) *node {
	n := &node{buffer: b, addr: addr, writes: make(chan request), reads: make(chan request), look: newSignal()}
	n.ctx, n.retire = context.WithCancel(b.ctx)
	b.spawn((&watcher{conn: conn{node: n}}).run)
	b.spawn(func() { n.serveDesk(n.writes) })
	for range readersPerNode {
		b.spawn(func() { n.serveDesk(n.reads) })
	}
	return n
}

// covers reports whether a confirmed write is on every replica. One that has dropped out still counts,
// since it could be promoted.
func (n *node) covers(about info) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if replication := about.text("master_replid"); replication != n.replication {
		n.replication, n.mostReplicas = strings.Clone(replication), 0
	}
	n.mostReplicas = max(n.mostReplicas, about.number("connected_slaves"))
	settings := &n.buffer.options.Config
	return !settings.AckOnWaitTimeout && int64(settings.WaitReplicas) >= max(1, n.mostReplicas)
}

// noteFailure has the watchers find out at once whether the routes or the budget must change.
func (n *node) noteFailure(err error) {
	n.buffer.metrics.failures.Add(1)
	if answered(err, "OOM") {
		n.outOfMemory.Store(true)
		n.look.raise()
		return
	}
	n.buffer.routes.lookAround()
}
