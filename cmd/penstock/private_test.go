package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestDataIsPrivateWhateverTheUmask(t *testing.T) {
	dataDir := filepath.Join(t.TempDir(), "new", "data")
	defer syscall.Umask(syscall.Umask(0)) // the broker inherits it
	kafkaAddr, adminAddr, stop := startServing(t, "data_dir: "+dataDir+`
topic_defaults:
  internal.segment.bytes: 1024
  bufstream.archive.kind: iceberg
  bufstream.archive.iceberg.catalog: local
  bufstream.archive.iceberg.table: shop.orders`)
	producer, err := kgo.NewClient(kgo.SeedBrokers(kafkaAddr), kgo.DefaultProduceTopic("orders"), kgo.AllowAutoTopicCreation(),
		kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	for range 5 {
		if err := producer.ProduceSync(t.Context(), kgo.SliceRecord(make([]byte, 600))).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	if output, err := command(t, "", "archive", "flush", "orders", "--admin-addr", adminAddr).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	stop()

	var seen strings.Builder
	err = filepath.Walk(filepath.Dir(dataDir), func(name string, info os.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is %v", name, info.Mode())
		}
		seen.WriteString(name + "\n")
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, part := range []string{"/wal/", "/archive/", ".db\n", ".parquet\n", ".metadata.json\n"} {
		if !strings.Contains(seen.String(), part) {
			t.Errorf("no name has %q:\n%s", part, &seen)
		}
	}
}
