package broker

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/core/admin/console"
	"github.com/penstock-io/penstock/core/coordinator"
)

// serveConsole gives the console a registry of its own: gathering the broker's visits every partition.
func (p *parts) serveConsole(groups *coordinator.Groups) {
	shardMetrics := prometheus.NewRegistry()
	for _, s := range p.shards {
		shardMetrics.MustRegister(s.Metrics.Collectors(s.Index())...)
	}
	c := console.New(console.Options{Controller: p.controller, Groups: groups, Peers: p.peers, ShardMetrics: shardMetrics})
	p.onStop(c.Close)
	p.adminRoutes.Add(c.API())
	p.adminRegistry.MustRegister(c.GroupCollectors()...)
}
