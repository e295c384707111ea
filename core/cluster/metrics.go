package cluster

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/metrics"
)

// Collectors returns the cluster's metrics.
func (c *Controller) Collectors() []prometheus.Collector {
	all := c.countPartitions(func(*Directory, *replica, *meta.Partition) bool { return true })
	owned := c.countPartitions(func(_ *Directory, _ *replica, a *meta.Partition) bool { return a.Owner == c.opts.NodeID })
	offline := c.countPartitions(func(d *Directory, r *replica, a *meta.Partition) bool { return r.whyOffline(d, a) != "" })
	moving := c.countPartitions(func(d *Directory, r *replica, a *meta.Partition) bool {
		return unsettled(a) && r.whyOffline(d, a) == ""
	})
	return []prometheus.Collector{
		metrics.Gauge("brokers", "Live brokers.", func() int { return len(c.Directory().Members) }),
		metrics.Gauge("topics", "Topics, internal ones included.", func() int { return len(c.Directory().ByID) }),
		metrics.Gauge("partitions", "Partitions of all topics.", all),
		metrics.Gauge("owned_partitions", "Partitions that this broker owns.", owned),
		metrics.Gauge("offline_partitions", "Partitions that nobody serves: their owner is gone, or their storage is missing or has failed.", offline),
		metrics.Gauge("unsettled_partitions", "Partitions that are being opened, or handed to another broker.", moving),
		metrics.Counter("takeovers_total", "Partitions that this broker has taken from another.", c.takeovers.Load),
		metrics.Flag("metadata_connected", "1 while the metadata store answers.", c.opts.Store.Connected),
		metrics.Usage("partitions", func() float64 {
			count, most := c.room(c.opts.Store.Snapshot())
			return float64(count) / float64(max(most, 1))
		}, 1),
		metrics.Hits("partitions", c.partitionsAlarm.Raised),
		metrics.Hits("decompressed_bytes", c.decompressionAlarm.Raised),
	}
}

func (c *Controller) countPartitions(counts func(*Directory, *replica, *meta.Partition) bool) func() int {
	return func() (count int) {
		d := c.Directory()
		for _, t := range d.ByID {
			for i, r := range t.replicas {
				if counts(d, r, &t.Assignments[i]) {
					count++
				}
			}
		}
		return count
	}
}
