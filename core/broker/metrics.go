package broker

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/core/metrics"
	"github.com/penstock-io/penstock/wal"
)

// showDrives takes the drive of each root, which is nil if it could not be opened.
func (p *parts) showDrives(roots []string, drives []*wal.Drive) {
	p.registry.MustRegister(metrics.DiskSpace(roots)...)
	for i, drive := range drives {
		failed := func() bool { return drive == nil || drive.Err() != nil }
		all := []prometheus.Collector{metrics.Flag("drive_failed", "1 if the drive has failed, or could not be opened.", failed)}
		if drive != nil {
			all = append(all, drive.Collectors()...)
		}
		p.registry.MustRegister(metrics.Labelled("drive", roots[i], all...)...)
	}
}
