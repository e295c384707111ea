package fuzz

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

// A batch's leader epoch is the one field that neither its checksum nor its
// neighbours vouch for, in Kafka's format.
const leaderEpochAt, leaderEpochBytes = 12, 4

type bit struct {
	path     string
	position int64
	mask     byte
}

func (b bit) flip(disk *crashfs.FS) error { return disk.Flip(b.path, b.position, b.mask) }

// safeBatches returns what the logs have promised to keep.
func (m walModel) safeBatches() (batches []batch.Batch) {
	for _, log := range m {
		if log.presence == present && log.safe > log.start {
			batches = append(batches, log.below(log.safe)[len(log.below(log.start)):]...)
		}
	}
	return batches
}

// pickBit finds one of the batches in the files that match a pattern, and picks
// one of its bits: as often as not, one in its header.
func pickBit(pattern string, batches []batch.Batch, random *rand.Rand) (picked bit, found bool, err error) {
	paths, err := filepath.Glob(pattern)
	if err != nil {
		return bit{}, false, err
	}
	for _, i := range random.Perm(len(paths)) {
		data, err := os.ReadFile(paths[i])
		if err != nil {
			return bit{}, false, err
		}
		for _, j := range random.Perm(len(batches)) {
			if at := bytes.Index(data, batches[j][:batch.HeaderSize]); at >= 0 && bytes.HasPrefix(data[at:], batches[j]) {
				within := random.IntN([]int{batch.HeaderSize, len(batches[j])}[random.IntN(2)] - leaderEpochBytes)
				if within >= leaderEpochAt {
					within += leaderEpochBytes
				}
				return bit{paths[i], int64(at + within), 1 << random.IntN(8)}, true, nil
			}
		}
	}
	return bit{}, false, nil
}

// survivesFlip damages one of the batches after a power loss. The log must heal it
// from another copy or report it, and cut nothing: with the bit put back,
// everything is there.
func (m walMoment) survivesFlip(pattern string, batches []batch.Batch, random *rand.Rand) (reported bool, err error) {
	err = powerLoss(crashfs.LoseAll).inspect(m.disk, func(disk *crashfs.FS) error {
		flipped, found, err := pickBit(filepath.Join(disk.Root(), pattern), batches, random)
		if err != nil || !found {
			return err
		}
		if err := flipped.flip(disk); err != nil {
			return err
		}
		err = runWAL(disk, m.model, random, walScript{})
		if reported = errors.Is(err, wal.ErrCorrupt); reported {
			if err = flipped.flip(disk); err == nil {
				err = runWAL(disk, m.model, random, walScript{})
			}
		}
		if err != nil {
			return fmt.Errorf("at %v, with %+v flipped, reported %t: %w", m.point, flipped, reported, err)
		}
		return nil
	})
	return reported, err
}

func checkFlips(t *testing.T, flips int, flip func(*rand.Rand) (reported bool, err error)) {
	t.Helper()
	var reports atomic.Int64
	flips *= *losses
	checkEach(t, flips, func(_ int, random *rand.Rand) error {
		reported, err := flip(random)
		if reported {
			reports.Add(1)
		}
		return err
	})
	if t.Logf("%d of %d flips were reported", reports.Load(), flips); reports.Load() == 0 {
		t.Fatal("no flip hit the only copy of a batch")
	}
}

func TestFlippedBitInASegmentIsReportedAndNeverCutOff(t *testing.T) {
	moments := recordWAL(t)
	checkFlips(t, 40, func(random *rand.Rand) (bool, error) {
		m := moments[random.IntN(len(moments))]
		return m.survivesFlip("wal/*/*.log", m.model.safeBatches(), random)
	})
}

// A journal's last group cannot be told from a torn one, so the flips go to the
// batches that were safe before the group ahead of it was written.
func TestFlippedBitInAJournalIsReportedAndNeverCutOff(t *testing.T) {
	commits := slices.DeleteFunc(recordWAL(t), func(m walMoment) bool {
		return m.point.Kind != crashfs.QueuedWrite
	})
	checkFlips(t, 16, func(random *rand.Rand) (bool, error) {
		i := random.IntN(len(commits))
		for _, earlier := range slices.Backward(commits[:i]) {
			if path := earlier.point.Path; path == commits[i].point.Path {
				return commits[i].survivesFlip(filepath.Join("wal", filepath.Base(path)), earlier.model.safeBatches(), random)
			}
		}
		return false, nil
	})
}
