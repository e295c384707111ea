package broker

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/core/metrics"
	"github.com/penstock-io/penstock/wal"
)

// showCertificates reads the files anew, as handshakes do, so that it sees a renewal.
func (b *Broker) showCertificates() {
	expiries := metrics.NewSurvey(func() map[string]int64 {
		byKey := map[string]int64{}
		for _, file := range b.config.TLSFiles() {
			byKey[metrics.Text(file.Key)] = max(file.NotAfter.Unix(), 0)
		}
		return byKey
	})
	b.onStop(expiries.Close)
	b.registry.MustRegister(metrics.GaugesBy("key", "certificate_expiry_timestamp_seconds",
		"When the certificate that a setting names expires; 0 if its file cannot be used.", expiries.Latest))
}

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
