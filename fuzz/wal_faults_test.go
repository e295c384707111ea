package fuzz

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"

	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

// faultyLife runs a short life in which upset may change the disk at each sync
// point after recovery. It returns those moments, and the end.
func faultyLife(t *testing.T, random *rand.Rand, upset func(*crashfs.FS)) (moments []walMoment, err error) {
	disk, err := crashfs.New(t.TempDir())
	if err != nil {
		return nil, err
	}
	err = runWAL(disk, walModel{}, random, walScript{steps: 80, visit: func(m walMoment) {
		if !m.recovering {
			moments = append(moments, m)
			upset(disk)
		}
	}})
	return moments, err
}

func TestWALKeepsWhatWasSafeOnADiskThatKeepsFillingUp(t *testing.T) {
	checkEach(t, 6**losses, func(life int, random *rand.Rand) error {
		moments, err := faultyLife(t, random, func(disk *crashfs.FS) {
			if random.IntN(8) == 0 {
				disk.SetCapacity(disk.UsedBytes() + []int64{0, 8 << 10, 200 << 10, 2 << 20}[random.IntN(4)])
			}
		})
		for i := len(moments) - 1; i >= 0 && err == nil; i -= 1 + random.IntN(50) {
			for log := range moments[i].model {
				moments[i].model[log].mayForget = true
			}
			err = moments[i].survives(randomPowerLoss(random), random)
		}
		if err != nil {
			return fmt.Errorf("life %d: %w", life, err)
		}
		return nil
	})
}

func TestWALKeepsWhatWasSafeWhenItsDriveFails(t *testing.T) {
	checkEach(t, 16**losses, func(life int, random *rand.Rand) error {
		ops := []crashfs.Ops{crashfs.Writes, crashfs.Syncs}[life%2]
		moments, err := faultyLife(t, random, func(disk *crashfs.FS) {
			if random.IntN(50) == 0 {
				disk.Fail(ops, disk.Root())
			}
		})
		if err == nil || errors.Is(err, syscall.EIO) {
			err = moments[len(moments)-1].survives(randomPowerLoss(random), random)
		}
		if err != nil {
			return fmt.Errorf("life %d: %w", life, err)
		}
		return nil
	})
}
