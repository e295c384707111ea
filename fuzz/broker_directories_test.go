package fuzz

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/core/meta/embedded"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/vfs"
)

func TestPartitionWithoutItsFilesIsOfflineNotEmpty(t *testing.T) {
	cfg := twoDriveConfig(t.TempDir())
	b := mustStartBroker(t, vfs.OS, cfg)
	good, bad := b.spread(cfg)
	must(t, b.stop())
	segment, err := findSegment(cfg.DataDir, firstValue(bad[0]))
	must(t, err)
	paths, err := filepath.Glob(strings.TrimSuffix(segment, filepath.Ext(segment)) + ".*")
	must(t, err)
	for _, path := range paths {
		must(t, os.Remove(path))
	}

	for range 2 { // a restart must not take the loss for the truth
		b = mustStartBroker(t, vfs.OS, cfg)
		b.mustBeOffline(bad[0])
		b.mustServe(append(good, bad[1])...)
		must(t, b.stop())
	}
}

func TestMissingDirectoryIsOfflineUntilItReturns(t *testing.T) {
	for _, missing := range []string{"bad", "bad/segments"} {
		t.Run(missing, func(t *testing.T) {
			cfg := twoDriveConfig(t.TempDir())
			b := mustStartBroker(t, vfs.OS, cfg)
			good, bad := b.spread(cfg)
			must(t, b.stop())
			path, aside := filepath.Join(cfg.DataDir, missing), filepath.Join(t.TempDir(), "aside")
			must(t, os.Rename(path, aside))

			for range 2 {
				b = mustStartBroker(t, vfs.OS, cfg)
				b.mustBeOffline(bad...)
				b.mustServe(good...)
				must(t, b.stop())
			}

			must(t, os.RemoveAll(path))
			must(t, os.Rename(aside, path))
			mustStartBroker(t, vfs.OS, cfg).mustServe(slices.Concat(good, bad)...)
		})
	}
}

func TestDirectoriesOfAnotherBrokerAreRefused(t *testing.T) {
	cfg := twoDriveConfig(t.TempDir())
	b := mustStartBroker(t, vfs.OS, cfg)
	good, bad := b.spread(cfg)
	stranger := twoDriveConfig(t.TempDir())
	stranger.Storage.LocalWALRoots[1] = cfg.WALRoots()[1]

	_, err := startBroker(t, vfs.OS, cfg)
	mustFail(t, err, embedded.ErrLocked)
	_, err = startBroker(t, vfs.OS, stranger)
	mustFail(t, err, wal.ErrLocked)
	b.mustServe(bad...)

	must(t, b.stop())
	_, err = startBroker(t, vfs.OS, stranger)
	mustFail(t, err, wal.ErrWrongCluster)
	mustStartBroker(t, vfs.OS, cfg).mustServe(slices.Concat(good, bad)...)
}
