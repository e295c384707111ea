package conformance

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/tools/servers"
)

// nodeID is the id of every broker under test.
const nodeID int32 = 1

// promptRetention is a Penstock configuration that spares tests a long wait.
const promptRetention = "kafka: {retention_check_interval_ms: 200}"

var againstKafka = flag.Bool("kafka", false, "test Apache Kafka instead of Penstock")

// broker is one of the processes that all tests share.
type broker struct {
	*servers.Process
	name string
}

var brokers []broker

func TestMain(m *testing.M) {
	if err := runSuite(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runSuite(m *testing.M) (err error) {
	if err := parseFlags(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "conformance")
	if err != nil {
		return err
	}
	defer func() {
		for _, b := range brokers {
			err = errors.Join(err, b.Stop())
		}
		err = errors.Join(err, os.RemoveAll(dir))
	}()

	start := startPenstocks
	if *againstKafka {
		start = startKafka
	}
	if err := start(dir); err != nil {
		return err
	}
	if m.Run() != 0 {
		for _, b := range brokers {
			err = errors.Join(err, fmt.Errorf("the log of %s ends:\n%s", b.name, b.LogTail()))
		}
	}
	return err
}

func parseFlags() error {
	// The tests mostly wait, so by default more run at once than there are cores.
	if err := flag.Set("test.parallel", "16"); err != nil {
		return err
	}
	flag.Parse()
	if !*againstKafka {
		return nil
	}
	leftOut := flag.Lookup("test.skip").Value
	return leftOut.Set(strings.TrimSuffix("^TestPenstock|"+leftOut.String(), "|"))
}

func startPenstocks(dir string) error {
	for _, shards := range []int{1, 2} {
		name := fmt.Sprintf("%d-shard", shards)
		process, err := servers.StartPenstock(context.Background(), servers.PenstockOptions{
			Dir:    filepath.Join(dir, name),
			Shards: shards,
			Config: promptRetention,
		})
		if err != nil {
			return err
		}
		brokers = append(brokers, broker{process, name})
	}
	return nil
}

func startKafka(dir string) error {
	process, err := servers.StartKafka(context.Background(), servers.KafkaOptions{
		Dir: dir,
		Properties: map[string]string{
			"log.initial.task.delay.ms":       "0",
			"log.retention.check.interval.ms": "200",
			"log.cleaner.backoff.ms":          "100",

			"transaction.abort.timed.out.transaction.cleanup.interval.ms": "200",
		},
		JVMFlags: []string{"-XX:TieredStopAtLevel=1"}, // the run is too short to repay the optimising compiler
	})
	if err != nil {
		return err
	}
	brokers = append(brokers, broker{process, "kafka"})
	return nil
}

// onEachBroker runs test against every broker, in parallel with other tests.
func onEachBroker(t *testing.T, test func(*client)) {
	t.Parallel()
	for _, b := range brokers {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			test(connect(t, b.Process))
		})
	}
}

// aloneOnEachBroker runs test against every broker while no other test runs,
// so it may restart the broker.
func aloneOnEachBroker(t *testing.T, test func(*client)) {
	for _, b := range brokers {
		t.Run(b.name, func(t *testing.T) { test(connect(t, b.Process)) })
	}
}
