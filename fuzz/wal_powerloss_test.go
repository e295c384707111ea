package fuzz

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

// walCoverage notes which of the rarer events a run has been through.
type walCoverage struct {
	journalHeads                                     map[string][64]byte // by path
	reusedJournal, retained, removed, heldBelowStart bool
	tiers                                            tierEvents
	last                                             walModel
}

func (c *walCoverage) complete() bool {
	return c.reusedJournal && c.retained && c.removed && c.heldBelowStart && c.tiers.prepended && c.tiers.adopted
}

func (c *walCoverage) see(m walMoment) error {
	for i, log := range m.model {
		c.retained = c.retained || log.start > 0
		c.heldBelowStart = c.heldBelowStart || log.hold < log.start
		c.removed = c.removed || log.presence != present && c.last[i].presence == present && log.safe > 0
	}
	if c.last, c.tiers = m.model, m.seen; m.point.Kind != crashfs.QueuedWrite {
		return nil
	}
	file, err := os.Open(m.point.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	var head [64]byte
	_, err = file.Read(head[:])
	before, seen := c.journalHeads[m.point.Path]
	c.journalHeads[m.point.Path], c.reusedJournal = head, c.reusedJournal || seen && head != before
	return err
}

// recordWAL returns every sync point of a drive's first life, which lasts until
// it has been through everything.
func recordWAL(t *testing.T) (moments []walMoment) {
	t.Helper()
	coverage := walCoverage{journalHeads: map[string][64]byte{}}
	const maxMoments = 3000
	must(t, runWAL(newDisk(t), walModel{}, newRandom(0), walScript{
		steps: 100,
		more:  func() bool { return !coverage.complete() && len(moments) < maxMoments },
		visit: func(m walMoment) {
			moments = append(moments, m)
			if err := coverage.see(m); err != nil {
				t.Error(err)
			}
		},
	}))
	if !coverage.complete() {
		t.Fatalf("seed %d: reused a journal file: %t, expired a segment: %t, removed a log: %t, held below the start: %t, %+v",
			*seed, coverage.reusedJournal, coverage.retained, coverage.removed, coverage.heldBelowStart, coverage.tiers)
	}
	return moments
}

// resume crashes at a moment, and runs the next life on what is left.
func (m walMoment) resume(after crash, random *rand.Rand, script walScript) error {
	err := after.inspect(m.disk, func(disk *crashfs.FS) error { return runWAL(disk, m.model, random, script) })
	if err != nil {
		return fmt.Errorf("at %v: %w", m.point, err)
	}
	return nil
}

func (m walMoment) survives(after crash, random *rand.Rand) error {
	return m.resume(after, random, walScript{})
}

// survivesTwice crashes at a moment, and loses power at the moments of the next
// life that pick chooses. That life begins with recovery.
func (m walMoment) survivesTwice(after crash, random *rand.Rand, pick func(walMoment) bool) error {
	var picked []walMoment
	err := m.resume(after, random, walScript{steps: 12, visit: func(next walMoment) {
		if pick(next) {
			picked = append(picked, next)
		}
	}})
	for i := 0; err == nil && i < len(picked); i++ {
		if err = picked[i].survives(randomPowerLoss(random), random); err != nil {
			err = fmt.Errorf("at %v: after %s: in the next life: %w", m.point, after.name, err)
		}
	}
	return err
}

func TestWALKeepsWhatWasSafeThroughPowerLossAtEverySyncPoint(t *testing.T) {
	moments := recordWAL(t)
	t.Logf("%d sync points", len(moments))
	checkEach(t, len(moments)**losses, func(i int, random *rand.Rand) error {
		return moments[i%len(moments)].survives(randomPowerLoss(random), random)
	})
}

// checkSecondLosses alternates the first crash between power loss and a kill.
// After a kill recovery finds bytes that are not durable, and cannot tell them
// from those that are.
func checkSecondLosses(t *testing.T, lives int, pick func(walMoment, *rand.Rand) bool) {
	t.Helper()
	moments := recordWAL(t)
	checkEach(t, lives**losses, func(i int, random *rand.Rand) error {
		first := []crash{kill, powerLoss(random.Uint64())}[i%2]
		return moments[random.IntN(len(moments))].survivesTwice(first, random, func(m walMoment) bool { return pick(m, random) })
	})
}

func TestWALSurvivesASecondLossAtEverySyncPointOfRecovery(t *testing.T) {
	checkSecondLosses(t, 2, func(m walMoment, _ *rand.Rand) bool { return m.recovering })
}

func TestWALSurvivesASecondLossAfterWritingOverTheFirst(t *testing.T) {
	checkSecondLosses(t, 16, func(m walMoment, random *rand.Rand) bool { return !m.recovering && random.IntN(12) == 0 })
}

func TestWALCheckerSeesLossWhenSyncsDoNothing(t *testing.T) {
	disk := newDisk(t)
	var last walMoment
	must(t, runWAL(disk, walModel{}, newRandom(0), walScript{steps: 60, visit: func(m walMoment) {
		// From the first commit on: any sooner, and the drive itself would be lost.
		if last = m; m.point.Kind == crashfs.QueuedWrite {
			disk.IgnoreSyncs()
		}
	}}))
	must(t, last.survives(kill, newRandom(1)))
	mustFail(t, last.survives(powerLoss(crashfs.LoseAll), newRandom(1)), errLost)
}
