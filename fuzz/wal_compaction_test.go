package fuzz

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

const roomyMapBytes = 1 << 20

// checkNothingSpare demands that a log has the latest value of each key, and no more.
func (r *keyedRun) checkNothingSpare() {
	present, latest, withData, spentMarkers := r.verify(), map[string]int64{}, map[int64]bool{}, 0
	for _, record := range r.keyed.records(r.log.EndOffset())[r.log.StartOffset():] {
		producer := record.batch.ProducerID()
		switch {
		case record.outcome == marker:
			if present[record.Offset] && !withData[producer] {
				spentMarkers++
			}
			delete(present, record.Offset)
			delete(withData, producer)
		case record.outcome != committed || record.Key == nil:
		case record.Value == nil:
			delete(latest, string(record.Key))
		default:
			latest[string(record.Key)] = record.Offset
			withData[producer] = withData[producer] || present[record.Offset]
		}
	}
	segments, err := filepath.Glob(filepath.Join(r.drive.Path(), "segments", "*.log"))
	got, want := slices.Sorted(maps.Keys(present)), slices.Sorted(maps.Values(latest))
	// The bare header that ends a producer or a segment keeps its marker.
	if r.note(err); r.err == nil && (!slices.Equal(got, want) || spentMarkers > keyedProducers+len(segments) || len(segments) > 4) {
		r.note(fmt.Errorf("%d segments hold %d spent markers and the offsets %v, want %v", len(segments), spentMarkers, got, want))
	}
}

func TestCompactionAgreesWithAPlainModel(t *testing.T) {
	checkEach(t, 8**losses, func(i int, random *rand.Rand) error {
		disk, err := crashfs.New(t.TempDir())
		if err != nil {
			return err
		}
		var model keyedModel
		mapBytes := []int{tinyMapBytes, roomyMapBytes}[i%2]
		for life := 0; life < 3 && err == nil; life++ {
			err = runKeyed(disk, model, random, mapBytes, func(r *keyedRun) {
				for step := 0; step < 250 && r.err == nil; step++ {
					if r.step(); step%25 == 0 {
						r.verify()
					}
				}
				if life == 2 && r.err == nil {
					r.cleanThroughout()
					r.checkNothingSpare()
				}
				// Calls that are still under way may move the start.
				model = r.promises()
				model.maxStart = model.safe
			})
		}
		return err
	})
}

// A keyedMoment is the disk at a sync point, and what the log had promised by then.
type keyedMoment struct {
	point crashfs.SyncPoint
	disk  *crashfs.Snapshot
	model keyedModel
}

func (r *keyedRun) recordMoments(moments *[]keyedMoment) {
	r.disk.OnSync(func(point crashfs.SyncPoint) {
		*moments = append(*moments, keyedMoment{point, r.disk.Snapshot(), r.promises()})
	})
}

// recordKeyed returns every sync point of a life that lasts until it has been through everything.
func recordKeyed(t *testing.T) (moments []keyedMoment) {
	t.Helper()
	must(t, runKeyed(newDisk(t), keyedModel{}, newRandom(0), 4*tinyMapBytes, func(r *keyedRun) {
		r.recordMoments(&moments)
		for r.err == nil && (r.passes < 10 || r.keyed.minStart == 0 || !r.seen.prepended) {
			r.step()
		}
		r.cleanThroughout()
	}))
	return moments
}

func (m keyedMoment) resume(after crash, random *rand.Rand, live func(*keyedRun)) error {
	err := after.inspect(m.disk, func(disk *crashfs.FS) error { return runKeyed(disk, m.model, random, roomyMapBytes, live) })
	if err != nil {
		return fmt.Errorf("at %v: %w", m.point, err)
	}
	return nil
}

func TestCompactionAndDeletionSurvivePowerLossAtEverySyncPoint(t *testing.T) {
	moments := recordKeyed(t)
	t.Logf("%d sync points", len(moments))
	checkEach(t, len(moments)**losses, func(i int, random *rand.Rand) error {
		return moments[i%len(moments)].resume(randomPowerLoss(random), random, func(r *keyedRun) {
			if i%8 == 0 {
				r.cleanThroughout()
				r.checkNothingSpare()
			}
		})
	})
}

// After a kill, recovery finds a swap that may not be durable, and deletes what it replaced.
func TestCompactionSurvivesPowerLossWhileRecoveringFromAKill(t *testing.T) {
	moments := slices.DeleteFunc(recordKeyed(t), func(m keyedMoment) bool { return m.point.Kind != crashfs.DirectorySync })
	checkEach(t, len(moments)**losses, func(i int, random *rand.Rand) error {
		first := moments[i%len(moments)]
		var second []keyedMoment
		err := kill.inspect(first.disk, func(disk *crashfs.FS) error {
			disk.OnSync(func(point crashfs.SyncPoint) {
				if point.Kind == crashfs.DirectorySync && filepath.Base(point.Path) == "segments" {
					second = append(second, keyedMoment{point, disk.Snapshot(), first.model})
				}
			})
			return runKeyed(disk, first.model, random, roomyMapBytes, func(*keyedRun) { disk.OnSync(nil) })
		})
		if err != nil {
			return fmt.Errorf("at %v: %w", first.point, err)
		}
		return second[0].resume(powerLoss(random.Uint64()), random, func(*keyedRun) {})
	})
}
