package kafka_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/gateway/bus/kafka"
	"github.com/penstock-io/penstock/tools/servers"
)

var againstKafka = flag.Bool("kafka", false, "publish to Apache Kafka instead of Penstock")

// broker is shared, and tests pause and restart it, so they run one at a time.
var broker *servers.Process

func TestMain(m *testing.M) {
	if err := runSuite(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runSuite(m *testing.M) (err error) {
	flag.Parse()
	if leftOut := flag.Lookup("test.skip").Value; !*againstKafka {
		if err := leftOut.Set(strings.TrimSuffix("^TestKafka|"+leftOut.String(), "|")); err != nil {
			return err
		}
	}
	dir, err := os.MkdirTemp("", "bus")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if *againstKafka {
		broker, err = servers.StartKafka(context.Background(), servers.KafkaOptions{Dir: dir, JVMFlags: []string{"-XX:TieredStopAtLevel=1"}})
	} else {
		broker, err = servers.StartPenstock(context.Background(), servers.PenstockOptions{Dir: dir, Shards: 1})
	}
	if err != nil {
		return err
	}
	m.Run()
	return broker.Kill()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open returns a bus to the broker, with the default tuning after change.
func open(t *testing.T, change func(*config.Tuning)) *kafka.Bus {
	t.Helper()
	cfg := config.Bus{Type: config.BusKafka, Tuning: config.DefaultTuning()}
	cfg.Tuning.BootstrapServers = []string{broker.Addr}
	if change != nil {
		change(&cfg.Tuning)
	}
	b, err := kafka.Open(cfg, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return b
}
