package tiers

import (
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/tools/servers"
)

// TableRecords returns the rows of the table that Kind names for a topic, with any repeats. It is for a broker that
// Start did not run, and records that no Topic produced.
func TableRecords(tb testing.TB, broker *servers.Process, store servers.ObjectStore, topic string) (records []*kgo.Record) {
	tb.Helper()
	t := &Topic{Name: topic, tb: tb, broker: &Broker{Process: broker}}
	var err error
	t.broker.Store, err = t.broker.openStore(&store)
	t.Must(err)
	for _, key := range t.TableFiles() {
		data := t.download(key)
		rows, err := parquet.Read[row](data, data.Size())
		t.Must(err)
		for _, r := range rows {
			records = append(records, r.record())
		}
	}
	return records
}
