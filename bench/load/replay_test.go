package load

import (
	"crypto/tls"
	"testing"
	"time"

	"github.com/penstock-io/penstock/bench/floor"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/tools/servers"
)

// The batches differ in size, and each partition takes several answers, which end inside a batch.
func TestTheFloorServesWhatWasWrittenOverTLS(t *testing.T) {
	files, err := servers.WriteCertificates(t.TempDir())
	wantError(t, err, "")
	certificate, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
	wantError(t, err, "")
	client, err := files.ClientConfig()
	wantError(t, err, "")

	addr := startFloorWith(t, floor.Decompress|floor.Deliver, &tls.Config{Certificates: []tls.Certificate{certificate}})
	topic := topicAt(addr, Shape{Partitions: 2, Producers: 2, InFlight: 5, BatchesPerRequest: 1, RecordsPerBatch: 512, Codec: batch.Snappy})
	topic.UseTLS(addr, client)
	_, err = Run(t.Context(), topic, Plan{Window: time.Hour, MaxBytes: 16 << 20, Sleep: true, Watcher: new(windowCounter)})
	wantError(t, err, "")
	wantError(t, topic.ReadAll(t.Context()), "")
}
