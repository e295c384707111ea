package compat

import (
	"context"
	"flag"
	"go/build"
	"os"
	"path/filepath"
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

func TestFileRoundTrip(t *testing.T) {
	onEachBroker(t, func(t *testing.T, broker *servers.Process) {
		for _, c := range clients {
			for _, compression := range c.codecs {
				t.Run(c.name+"/"+compression.String(), func(t *testing.T) {
					t.Parallel()
					s := newScenario(t, broker, c, compression)
					first, second := fileHalves(t)
					s.produce(first)
					s.consume(first)
					s.produce(second)
					s.consume(second)
				})
			}
		}
	})
}

func TestGroupResumesAfterBrokerRestart(t *testing.T) {
	onEachBroker(t, func(t *testing.T, broker *servers.Process) {
		for _, c := range clients {
			t.Run(c.name, func(t *testing.T) {
				s := newScenario(t, broker, c, none)
				first, second := fileHalves(t)
				s.produce(first)
				s.consume(first)
				s.produce(second)
				if err := broker.Restart(t.Context()); err != nil {
					t.Fatal(err)
				}
				s.consume(second)
			})
		}
	})
}

func onEachBroker(t *testing.T, test func(*testing.T, *servers.Process)) {
	run := func(name string, start func(ctx context.Context, dir string) (*servers.Process, error)) {
		t.Run(name, func(t *testing.T) {
			broker, err := start(t.Context(), t.TempDir())
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() {
				if err := broker.Stop(); err != nil {
					t.Error(err)
				} else if t.Failed() {
					t.Logf("the broker's log ends:\n%s", broker.LogTail())
				}
			})
			test(t, broker)
		})
	}

	if *againstKafka {
		run("kafka", func(ctx context.Context, dir string) (*servers.Process, error) {
			return servers.StartKafka(ctx, servers.KafkaOptions{Dir: dir})
		})
		return
	}
	for _, shards := range []int{1, 2} {
		run("shards="+strconv.Itoa(shards), func(ctx context.Context, dir string) (*servers.Process, error) {
			return servers.StartPenstock(ctx, servers.PenstockOptions{Dir: dir, Shards: shards})
		})
	}
}

// fileHalves returns the lines of Go's HTTP server: some thousands, among them
// empty ones, repeated ones and ones that start with tabs.
func fileHalves(t *testing.T) (first, second []record) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(build.Default.GOROOT, "src", "net", "http", "server.go"))
	if err != nil {
		t.Fatal(err)
	}
	var records []record
	for line := range strings.Lines(string(text)) {
		records = append(records, record{key: strconv.Itoa(len(records) + 1), value: strings.TrimSuffix(line, "\n")})
	}
	return records[:len(records)/2], records[len(records)/2:]
}
