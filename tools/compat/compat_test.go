package compat

import (
	"context"
	"flag"
	"go/build"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/penstock-io/penstock/tools/servers"
)

var againstKafka = flag.Bool("kafka", false, "run against Apache Kafka instead of Penstock")

const (
	// Enough that two shards each own some.
	partitions = 4
	// Only a broken client or broker gets near it.
	scenarioTimeout = 2 * time.Minute
)

func TestMain(m *testing.M) {
	// Clients mostly wait, so by default more run at once than a small machine has cores.
	if err := flag.Set("test.parallel", strconv.Itoa(max(4, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
	m.Run()
}

func TestFileRoundTrip(t *testing.T) {
	onEachBroker(t, func(t *testing.T, b broker) {
		for _, c := range clients {
			for i, compression := range c.codecs {
				if c.slowToStart && i%b.of != b.index {
					continue
				}
				newScenario(t, b, c, compression).runInParallel(t, func(s *scenario) {
					lines := fileLines(s.t)
					s.produce(lines)
					s.consume(lines)
				})
			}
		}
	})
}

// All clients share one restart, since Kafka's are slow.
func TestGroupResumesAfterBrokerRestart(t *testing.T) {
	first, second := fileHalves(t)
	onEachBroker(t, func(t *testing.T, b broker) {
		var scenarios []*scenario
		for _, c := range clients {
			scenarios = append(scenarios, newScenario(t, b, c, none))
		}
		inAll := func(name string, step func(*scenario)) bool {
			return t.Run(name, func(t *testing.T) {
				for _, s := range scenarios {
					s.runInParallel(t, step)
				}
			})
		}

		if !inAll("before", func(s *scenario) {
			s.produce(first)
			s.consume(first)
			s.produce(second)
		}) {
			return
		}
		if err := b.Restart(t.Context()); err != nil {
			t.Fatal(err)
		}
		inAll("after", func(s *scenario) { s.consume(second) })
	})
}

// Each partition has aborted records ahead of the committed ones, where a
// consumer that is shown them will count them.
func TestOnlyCommittedTransactionIsConsumed(t *testing.T) {
	aborted, committed := fileHalves(t)
	onEachBroker(t, func(t *testing.T, b broker) {
		for _, c := range clients {
			if c.transact == nil {
				continue
			}
			newScenario(t, b, c, none).runInParallel(t, func(s *scenario) {
				s.transact([]transaction{
					{Records: aborted, Partition: 0, Offset: 5},
					{Records: committed, Partition: 1, Offset: 7, Commit: true},
				})
				s.read(committed)
			})
		}
	})
}

// broker is one of those that a test runs against.
type broker struct {
	*servers.Process
	index, of int
}

func onEachBroker(t *testing.T, test func(*testing.T, broker)) {
	run := func(name string, index, of int, start func(ctx context.Context, dir string) (*servers.Process, error)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			process, err := start(t.Context(), t.TempDir())
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() {
				if err := process.Stop(); err != nil {
					t.Error(err)
				} else if t.Failed() {
					t.Logf("the broker's log ends:\n%s", process.LogTail())
				}
			})
			test(t, broker{process, index, of})
		})
	}

	if *againstKafka {
		run("kafka", 0, 1, func(ctx context.Context, dir string) (*servers.Process, error) {
			return servers.StartKafka(ctx, servers.KafkaOptions{Dir: dir})
		})
		return
	}
	shardCounts := []int{1, 2}
	for i, shards := range shardCounts {
		run("shards="+strconv.Itoa(shards), i, len(shardCounts), func(ctx context.Context, dir string) (*servers.Process, error) {
			return servers.StartPenstock(ctx, servers.PenstockOptions{Dir: dir, Shards: shards})
		})
	}
}

// fileLines returns the lines of Go's HTTP server: some thousands, among them
// empty ones, repeated ones and ones that start with tabs.
func fileLines(t *testing.T) []record {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(build.Default.GOROOT, "src", "net", "http", "server.go"))
	if err != nil {
		t.Fatal(err)
	}
	var records []record
	for line := range strings.Lines(string(text)) {
		records = append(records, record{key: strconv.Itoa(len(records) + 1), value: strings.TrimSuffix(line, "\n")})
	}
	return records
}

func fileHalves(t *testing.T) (first, second []record) {
	t.Helper()
	lines := fileLines(t)
	return lines[:len(lines)/2], lines[len(lines)/2:]
}
