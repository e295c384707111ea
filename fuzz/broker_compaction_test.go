package fuzz

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/penstock-io/penstock/wal/vfs"
)

// A coordinator loads all that its partition holds, so that must not grow with the commits.
func TestCommittedOffsetsTakeBoundedSpace(t *testing.T) {
	const commits, segmentBytes = 1000, 8 << 10
	cfg := brokerConfig(t.TempDir(), 2)
	cfg.Storage.RotationMaxBytes, cfg.Kafka.RetentionCheckIntervalMs = segmentBytes, 20
	b := mustStartBroker(t, vfs.OS, cfg)
	partitions := b.mustCreate("topic", 2)
	_, err := b.awaitCoordinator("group", partitions[0])
	must(t, err)
	must(t, b.commit("group", partitions[0], 7))
	for offset := range int64(commits) {
		must(t, b.commit("group", partitions[1], offset))
	}
	must(t, eventually(func() error {
		paths, err := filepath.Glob(filepath.Join(cfg.WALRoots()[0], "segments", "*.log"))
		var bytes int64
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil { // or compaction has just removed it
				bytes += info.Size()
			}
		}
		if err == nil && (len(paths) == 0 || len(paths) > 10 || bytes > 2*segmentBytes) {
			err = fmt.Errorf("%d segments hold %d bytes", len(paths), bytes)
		}
		return err
	}))

	must(t, b.stop())
	b = mustStartBroker(t, vfs.OS, cfg)
	for i, want := range []int64{7, commits - 1} {
		got, err := b.awaitCoordinator("group", partitions[i])
		if must(t, err); got != want {
			t.Errorf("%v: got offset %d, want %d", partitions[i], got, want)
		}
	}
}
