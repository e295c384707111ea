package fuzz

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

// errLost marks a checker's finding that something promised is gone.
var errLost = errors.New("acknowledged data is lost")

// theEnd stands in for a sync point after a shutdown.
const theEnd crashfs.SyncKind = "the end"

func newDisk(t *testing.T) *crashfs.FS {
	t.Helper()
	disk, err := crashfs.New(t.TempDir())
	must(t, err)
	return disk
}

// A crash turns a snapshot into the disk that the next start finds.
type crash struct {
	name  string
	leave func(snapshot *crashfs.Snapshot, root string) (*crashfs.FS, error)
}

var kill = crash{"a kill", (*crashfs.Snapshot).AfterKill}

func powerLoss(seed uint64) crash {
	return crash{fmt.Sprintf("power loss %d", seed), func(snapshot *crashfs.Snapshot, root string) (*crashfs.FS, error) {
		return snapshot.AfterPowerLoss(root, seed)
	}}
}

// randomPowerLoss favours the loss of everything, which no missing sync survives.
func randomPowerLoss(random *rand.Rand) crash {
	if random.IntN(3) == 0 {
		return powerLoss(crashfs.LoseAll)
	}
	return powerLoss(random.Uint64())
}

// inspect runs check on the disk that the crash leaves, and then deletes that disk.
func (c crash) inspect(snapshot *crashfs.Snapshot, check func(*crashfs.FS) error) error {
	root, err := os.MkdirTemp("", "penstock-crash-")
	if err != nil {
		return err
	}
	disk, err := c.leave(snapshot, root)
	if err == nil {
		err = check(disk)
	}
	if err = errors.Join(err, os.RemoveAll(root)); err != nil {
		return fmt.Errorf("after %s: %w", c.name, err)
	}
	return nil
}

// checkEach runs check on every index below count, on all cores. Each gets random
// numbers of its own.
func checkEach(t *testing.T, count int, check func(i int, random *rand.Rand) error) {
	t.Helper()
	group, ctx := errgroup.WithContext(t.Context())
	group.SetLimit(runtime.NumCPU())
	for i := 0; i < count && ctx.Err() == nil; i++ {
		group.Go(func() error { return check(i, newRandom(uint64(1+i))) })
	}
	must(t, group.Wait())
}
