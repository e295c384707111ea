package valkey

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// routes say which node is the primary of each slot. They rest on what each node says of itself.
// A wrong route costs time, never data: the node refuses, or has another history.
type routes struct {
	buffer    *Buffer
	table     atomic.Pointer[[]route]   // sorted and disjoint
	downSince atomic.Pointer[time.Time] // nil while some primary is usable
	updated   signal

	mu    sync.Mutex
	seeds []string
	nodes map[string]*node // by address
	fault error            // why no primary could be chosen
}

type slotRange struct{ first, last uint16 }

type route struct {
	slotRange
	node *node
}

// start returns once the stamp has been checked, or every node has been tried in vain.
func (r *routes) start(ctx context.Context, b *Buffer) error {
	r.mu.Lock()
	r.buffer, r.updated, r.nodes = b, newSignal(), map[string]*node{}
	r.table.Store(new([]route))
	for _, endpoint := range b.options.Config.Endpoints {
		if r.nodes[endpoint.Addr] == nil {
			r.seeds, r.nodes[endpoint.Addr] = append(r.seeds, endpoint.Addr), b.newNode(endpoint.Addr)
		}
	}
	r.mu.Unlock()
	for deadline := time.Now().Add(dialTimeout + replyTimeout); time.Now().Before(deadline); {
		if settled, err := r.settled(); settled || err != nil {
			return err
		}
		if !pause(ctx, watchInterval, r.updated) {
			return ctx.Err()
		}
	}
	return nil
}

func (r *routes) settled() (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.updateLocked()
	faults, tried := []error{*r.buffer.stamp.Load(), r.fault}, true
	for _, n := range r.nodes {
		if st := n.status.Load(); st == nil {
			tried = false
		} else {
			faults = append(faults, st.err)
		}
	}
	if i := slices.IndexFunc(faults, needsOperator); i >= 0 {
		return true, faults[i]
	}
	n := r.primary(slotOf(stampKey(r.buffer.options.Prefix)))
	if tried && faults[0] != nil && n != nil && n.usable() {
		n.look.raise()
		return false, nil
	}
	return tried, nil
}

// primary is nil if none is known. It takes no lock.
func (r *routes) primary(slot uint16) *node {
	table := *r.table.Load()
	i, _ := slices.BinarySearchFunc(table, slot, func(r route, slot uint16) int { return cmp.Compare(r.last, slot) })
	if i == len(table) || table[i].first > slot {
		return nil
	}
	return table[i].node
}

// whyNone explains a slot that has no primary.
func (r *routes) whyNone() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if st := r.nodes[r.seeds[0]].status.Load(); r.fault == nil && st != nil {
		return errors.Join(errNoPrimary, st.err)
	}
	return cmp.Or(r.fault, errNoPrimary)
}

func (r *routes) lookAround() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, n := range r.nodes {
		n.look.raise()
	}
}

func (n *node) usable() bool {
	st := n.status.Load()
	return st != nil && st.primary
}

// update follows a look at a node.
func (r *routes) update() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.updateLocked()
	r.updated.raise()
}

func (r *routes) updateLocked() {
	statuses, clustered, tried := map[*node]*status{}, false, true
	for _, n := range r.nodes {
		if st := n.status.Load(); st == nil {
			tried = false
		} else if st.err == nil {
			statuses[n], clustered = st, clustered || st.cluster != nil
		}
	}
	var table []route
	if r.fault = nil; clustered {
		r.follow(statuses)
		table = clusterTable(statuses)
	} else if tried {
		table, r.fault = soleTable(statuses)
	}
	r.table.Store(&table)
	if len(table) > 0 && *r.buffer.stamp.Load() == nil {
		r.downSince.Store(nil)
	} else {
		r.downSince.CompareAndSwap(nil, new(time.Now()))
	}
}

// soleTable finds the primary among servers that are not a cluster. If there are two, as when an old one has
// restarted, it is the one that the replicas follow. A tie has no answer that all brokers would surely share.
func soleTable(statuses map[*node]*status) ([]route, error) {
	var best []*node
	mostReplicas := int64(0)
	for n, st := range statuses {
		if st.primary && st.replicas > mostReplicas {
			best, mostReplicas = nil, st.replicas
		}
		if st.primary && st.replicas == mostReplicas {
			best = append(best, n)
		}
	}
	switch len(best) {
	case 0:
		return nil, nil
	case 1:
		return []route{{slotRange{0, slotCount - 1}, best[0]}}, nil
	}
	return nil, &setupError{text: best[0].addr + " and " + best[1].addr +
		" are both primaries: several endpoints must be a Valkey Cluster, or one primary and its replicas"}
}

// follow watches the nodes that the cluster lists, and retires the others, except the configured ones.
func (r *routes) follow(statuses map[*node]*status) {
	wanted := slices.Clone(r.seeds)
	for _, st := range statuses {
		if st.cluster != nil {
			wanted = append(wanted, st.cluster.addrs...)
		}
	}
	slices.Sort(wanted)
	for _, addr := range wanted {
		if r.nodes[addr] == nil {
			r.nodes[addr] = r.buffer.newNode(addr)
		}
	}
	for addr, n := range r.nodes {
		if _, found := slices.BinarySearch(wanted, addr); !found {
			n.retire()
			delete(r.nodes, addr)
			delete(statuses, n)
		}
	}
}
