package valkey

import (
	"context"
	"fmt"
	"slices"
)

// NodeReport is what one look at a node found.
type NodeReport struct {
	Addr string
	Err  error // why the buffer could not use it; if set, the rest is zero

	Primary             bool
	Replicas            int64
	EvictionPolicy      string
	UsedBytes, MaxBytes int64  // the limit is 0 if there is none
	ClusterID           string // stamped on the prefix; empty if this node does not show one
}

// Probe looks at the endpoints, and at the other nodes of a Valkey Cluster. Unlike Open, it writes nothing.
func Probe(ctx context.Context, o Options) (reports []NodeReport, err error) {
	b := &Buffer{options: o}
	if o.Config.Endpoints[0].TLS {
		if b.tls, err = o.Config.TLS.Load(); err != nil {
			return nil, fmt.Errorf("storage.write_buffer: %w", err)
		}
	}
	var addrs []string
	note := func(addr string) {
		if !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	for _, endpoint := range o.Config.Endpoints {
		note(endpoint.Addr)
	}
	for len(reports) < len(addrs) {
		report, cluster := (&node{buffer: b, addr: addrs[len(reports)], ctx: ctx}).probe()
		if reports = append(reports, report); cluster != nil {
			for _, addr := range cluster.addrs {
				note(addr)
			}
		}
	}
	return reports, nil
}

func (n *node) probe() (NodeReport, *clusterView) {
	w := watcher{conn: conn{node: n}}
	defer w.close()
	about, st := w.inspect()
	if st.err != nil {
		return NodeReport{Addr: n.addr, Err: st.err}, nil
	}
	report := NodeReport{
		Addr: n.addr, Primary: st.primary, Replicas: st.replicas, EvictionPolicy: about.text("maxmemory_policy"),
		UsedBytes: st.usedBytes, MaxBytes: st.maxBytes,
	}
	if replies, err := w.send(0, command("GET", stampKey(n.buffer.options.Prefix))); err == nil {
		if stamp, err := replies[0].ToString(); err == nil { // else there is none, it is on another node, or this user may not GET
			report.ClusterID = stamp
		}
	}
	return report, st.cluster
}
