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
	requests     = flag.Int("requests", 20_000, "about how many answers to compare")
	lucky        = flag.Bool("lucky", false, "go on where chance has had both brokers choose alike, so that runs of a seed differ")
	only         = flag.Int("sequence", 0, "run only this sequence, and print each step")
)

func TestAnswersAgree(t *testing.T) {
	opts := Options{Seed: *seed, Requests: *requests, Lucky: *lucky, Only: *only}
	if *againstKafka {
		opts.Reference, opts.Subject = startKafka(t), startPenstock(t, "Penstock", 2, PenstockConfig)
	} else {
		// Their timers are late, as on a busy machine. No step may overtake one.
		const late = PenstockConfig + "kafka.group_initial_rebalance_delay_ms: 20"
		opts.Reference, opts.Subject = startPenstock(t, "one shard", 1, late), startPenstock(t, "two shards", 2, late)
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
