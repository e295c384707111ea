package fuzz

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/pprof"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

var (
	simSeeds = flag.Uint64("seeds", 60, "how many seeds the simulation runs")
	simFirst = flag.Uint64("first", 1, "the simulation's first seed")
)

const (
	simProducers = 2
	// simHang bounds one seed, which takes milliseconds unless the broker is stuck.
	simHang = 10 * patience
)

// A simulation is one broker's lives on one disk, and a model of what its clients were
// promised. The seed decides the requests and the faults. The broker's threads are
// real, so which write a fault hits can differ between two runs of a seed.
type simulation struct {
	t     *testing.T
	seed  uint64
	steps *log.Logger // the broker logs here too
	tally map[string]int
	// sabotage is applied to each life's disk, to show that the model would notice.
	sabotage func(*crashfs.FS)

	topics      []*simTopic
	producerIDs []int64
	values      uint64 // how many have been made up
	// The group's offset lies between these: acknowledged or read, and sent.
	minCommit, maxCommit int64
}

type simTopic struct {
	name          string
	partitions    int32
	settings      []kmsg.CreateTopicsRequestTopicConfig
	retainedBytes int

	presence presence
	logs     []*plainLog
}

// The topics, by their place in simulation.topics.
const (
	simKept    = iota // the group commits for its first partition
	simTrimmed        // has retention
	simOffsets
	simDoomed // is deleted, and made again
)

func newSimTopics(random *rand.Rand) []*simTopic {
	// Retention must leave the batches of a burst, or nobody could say which were stored.
	const retainedBytes = 2 * maxBurst * smallBatchBytes
	setting := func(name, value string) kmsg.CreateTopicsRequestTopicConfig {
		return kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value}
	}
	return []*simTopic{
		simKept: {name: "kept", partitions: 1 + random.Int32N(3), retainedBytes: unlimited},
		simTrimmed: {name: "trimmed", partitions: 1, retainedBytes: retainedBytes, settings: []kmsg.CreateTopicsRequestTopicConfig{
			setting("retention.bytes", strconv.Itoa(retainedBytes)), setting("internal.segment.bytes", strconv.Itoa(2*smallBatchBytes)),
		}},
		// Made here, because the usual fifty partitions would take most of the time.
		simOffsets: {name: "__consumer_offsets", partitions: 1, settings: []kmsg.CreateTopicsRequestTopicConfig{
			setting("cleanup.policy", "compact"),
		}},
		simDoomed: {name: "doomed", partitions: 1 + random.Int32N(2), retainedBytes: unlimited},
	}
}

func (s *simulation) logs() (logs []*plainLog) {
	for _, topic := range s.topics {
		logs = append(logs, topic.logs...)
	}
	return logs
}

// note records a step, and counts those of its kind.
func (s *simulation) note(kind string, details ...any) {
	s.tally[kind]++
	s.steps.Println(append([]any{kind}, details...)...)
}

// run ends with a life that has no faults, so that every promise is checked.
func (s *simulation) run(dir string) error {
	random := rand.New(rand.NewPCG(s.seed, 0))
	s.topics, s.minCommit, s.maxCommit = newSimTopics(random), -1, -1
	lives := 3 + random.IntN(2)
	var before *life
	for number := 1; number <= lives; number++ {
		l := &life{simulation: s, random: rand.New(rand.NewPCG(s.seed, uint64(number))), last: number == lives, ended: make(chan struct{})}
		if err := l.inherit(before, filepath.Join(dir, strconv.Itoa(number))); err != nil {
			return err
		}
		if err := errors.Join(l.live(), os.RemoveAll(l.disk.Root())); err != nil {
			return fmt.Errorf("life %d: %w", number, err)
		}
		before = l
	}
	return nil
}

// simulate returns a seed's finding with the steps that led to it.
func simulate(t *testing.T, seed uint64, tally map[string]int, sabotage func(*crashfs.FS)) (err error) {
	// The metadata store syncs for real, which costs nothing in memory.
	dir, err := os.MkdirTemp("/dev/shm", "penstock-sim-")
	if err != nil {
		dir = t.TempDir()
	}
	var steps bytes.Buffer
	s := &simulation{t: t, seed: seed, steps: log.New(&steps, "", 0), tally: tally, sabotage: sabotage}
	watchdog := time.AfterFunc(simHang, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("seed %d is stuck after these steps:\n%s", seed, &steps))
	})
	defer watchdog.Stop()
	// The broker's goroutines inherit the label, so that a panic on one names the seed.
	pprof.Do(t.Context(), pprof.Labels("seed", strconv.FormatUint(seed, 10)), func(context.Context) { err = s.run(dir) })
	if err = errors.Join(err, os.RemoveAll(dir)); err != nil {
		return fmt.Errorf("seed %d (-seeds 1 -first %[1]d): %w\nafter these steps:\n%s", seed, err, &steps)
	}
	return nil
}

func TestSimulation(t *testing.T) {
	const maxFindings, reportEvery = 10, 500
	t.Setenv("GODEBUG", os.Getenv("GODEBUG")+",tracebacklabels=1")
	// A broker's buffers are many times the live heap, so each start would be several collections.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	tally, findings := map[string]int{}, 0
	for done := uint64(1); done <= *simSeeds && findings < maxFindings; done++ {
		if err := simulate(t, *simFirst+done-1, tally, func(*crashfs.FS) {}); err != nil {
			findings++
			t.Error(err)
		}
		if done%reportEvery == 0 || done == *simSeeds {
			t.Logf("%d seeds, %d findings: %v", done, findings, tally)
		}
	}
}

func TestSimulationSeesLossWhenSyncsDoNothing(t *testing.T) {
	lie := func(disk *crashfs.FS) {
		if filepath.Base(disk.Root()) != "1" { // any sooner, and the topics themselves would be lost
			disk.IgnoreSyncs()
		}
	}
	for seed := range uint64(500) {
		if errors.Is(simulate(t, seed, map[string]int{}, lie), errLost) {
			return
		}
	}
	t.Fatal("no seed noticed")
}
