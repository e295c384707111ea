package differential

import (
	"flag"
	"maps"
	"slices"
	"testing"

	"github.com/penstock-io/penstock/tools/servers"
)

var (
	againstKafka = flag.Bool("kafka", false, "compare Penstock with Apache Kafka, and not with a second Penstock")
	seed         = flag.Uint64("seed", 1, "decides the requests")
	requests     = flag.Int("requests", 20_000, "how many answers to compare")
	only         = flag.Int("sequence", 0, "run only this sequence, and print each step")
)

func TestAnswersAgree(t *testing.T) {
	opts := Options{Subject: startPenstock(t, "two shards", 2, PenstockConfig), Seed: *seed, Requests: *requests, Only: *only}
	if *againstKafka {
		opts.Subject.Name, opts.Reference = "Penstock", startKafka(t)
	} else {
		opts.Reference = startPenstock(t, "one shard", 1, PenstockConfig)
	}
	if opts.Only != 0 {
		opts.Trace = t.Output()
	}

	report, err := Run(t.Context(), opts)
	if err != nil {
		t.Error(err)
	}
	if report == nil {
		return
	}
	t.Log(report.Summary())
	for _, kind := range slices.Sorted(maps.Keys(report.Differences)) {
		d := report.Differences[kind]
		t.Errorf("%s (%d times)\n%s", kind, d.Count, d.Example)
	}
	if untested := report.Untested(); opts.Only == 0 && len(untested) > 0 {
		t.Errorf("no request succeeded in these advertised APIs: %v", untested)
	}
}

func startPenstock(t *testing.T, name string, shards int, config string) Broker {
	t.Helper()
	process, err := servers.StartPenstock(t.Context(), servers.PenstockOptions{Dir: t.TempDir(), Shards: shards, Config: config})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := process.Stop(); err != nil {
			t.Error(err)
		}
	})
	return Broker{Name: name, Addr: process.Addr}
}

func startKafka(t *testing.T) Broker {
	t.Helper()
	process, err := servers.StartKafka(t.Context(), servers.KafkaOptions{
		Dir: t.TempDir(), Properties: KafkaProperties(),
		JVMFlags: []string{"-XX:TieredStopAtLevel=1"}, // the run is too short to repay the optimising compiler
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := process.Kill(); err != nil {
			t.Error(err)
		}
	})
	return Broker{Name: "Kafka", Addr: process.Addr, Kafka: true}
}
