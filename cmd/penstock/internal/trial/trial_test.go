package trial

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/workload"
	"github.com/penstock-io/penstock/tools/servers"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The bytes end each of these runs, so none depends on the machine's speed.
func TestRun(t *testing.T) {
	broker, err := servers.StartPenstock(t.Context(), servers.PenstockOptions{Dir: t.TempDir(), Shards: 1})
	must(t, err)
	defer func() { must(t, broker.Kill()) }()
	cluster, err := load.Connect(broker.Addr)
	must(t, err)
	defer cluster.Close()
	_, err = cluster.Admin().CreateTopic(t.Context(), 1, -1, nil, "bystander")
	must(t, err)

	w, err := Custom(load.Shape{Partitions: 2, Producers: 2, InFlight: 2, RecordsPerBatch: 10, ValueBytes: 100, Acks: load.AcksLeader})
	must(t, err)
	opts := Options{Workloads: []workload.Definition{w}, Runs: 2, Duration: maxDuration, MaxBytes: 100_500, Rate: 50_000}
	must(t, opts.Check())
	topics := func(t *testing.T) []string {
		fresh, err := load.Connect(broker.Addr) // with no cached metadata
		must(t, err)
		defer fresh.Close()
		listed, err := fresh.Admin().ListTopics(t.Context())
		must(t, err)
		return listed.Names()
	}
	run := func(ctx context.Context, t *testing.T, progress func(string)) (*Report, error) {
		report, err := Run(ctx, opts, []Target{{Name: "A", Cluster: cluster}, {Name: "B", Cluster: cluster}}, progress)
		if left := topics(t); !slices.Equal(left, []string{"bystander"}) {
			t.Errorf("the broker is left with %v", left)
		}
		return report, err
	}

	t.Run("takes turns within its bytes", func(t *testing.T) {
		var turns string
		report, err := run(t.Context(), t, func(step string) {
			if _, on, _ := strings.Cut(step, " on "); strings.HasSuffix(step, "writing") {
				turns += on[:1]
			}
		})
		if must(t, err); turns != "ABABABAB" {
			t.Errorf("the turns were %s", turns)
		}
		for _, result := range report.Workloads[0].Results {
			for _, sample := range slices.Concat(result.TopRate.Runs, result.FixedRate.Runs) {
				if sample.BytesWritten != 100_000 || sample.RecordsReadBack != 1000 {
					t.Errorf("a run wrote %+v, want the 100 requests that fit", sample)
				}
			}
			if result.TopRate.RecordsPerSecond <= 0 || result.TopRate.Latency.P50Micros <= 0 {
				t.Errorf("no figures in %+v", result.TopRate)
			}
		}
	})
	t.Run("a wrong record takes one broker's figures", func(t *testing.T) {
		report, err := run(t.Context(), t, func(step string) {
			if strings.Contains(step, "on B, fixed rate: reading back") {
				client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr))
				must(t, err)
				defer client.Close()
				must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topics(t)[1], Value: make([]byte, 100)}).FirstErr())
			}
		})
		a, b := report.Workloads[0].Results[0], report.Workloads[0].Results[1]
		if err == nil || a.TopRate == nil || b.TopRate != nil || b.FixedRate != nil || !strings.Contains(b.Failure, "record 0 is repeated") {
			t.Errorf("got %v, %+v and %+v", err, a, b)
		}
	})
	for _, stage := range []string{"creating a topic", "writing", "reading back"} {
		t.Run("interrupted while "+stage, func(t *testing.T) {
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			report, err := run(ctx, t, func(step string) {
				if strings.Contains(step, stage) {
					interrupt()
				}
			})
			if !errors.Is(err, errInterrupted) || len(report.Workloads) > 0 {
				t.Errorf("got %v and %+v", err, report.Workloads)
			}
		})
	}
}

// second is a run of one second in which each of 1,000 requests took a millisecond.
func second(t *testing.T, records int64, busy, heldUp time.Duration) []measured {
	latency := hdrhistogram.New(1, int64(time.Hour), 3)
	must(t, latency.RecordValues(int64(time.Millisecond), 1000))
	return []measured{{Result: load.Result{Records: records, Window: time.Second, Busy: busy, HeldUp: heldUp, Latency: latency}}}
}

func TestWarnings(t *testing.T) {
	const idle, busy = 100 * time.Millisecond, 950 * time.Millisecond
	s := session{Options: Options{Duration: time.Second}}
	for want, got := range map[string][]string{
		"":                                  s.warnings(second(t, 200, idle, 0), second(t, 100, idle, 0), 100),
		"one thread was busy 95%":           s.warnings(second(t, 200, busy, 0), second(t, 100, idle, 0), 100),
		"at the fixed rate: it was busy 95": s.warnings(second(t, 200, idle, 0), second(t, 100, busy, 0), 100),
		"off its processor for 10%":         s.warnings(second(t, 200, idle, 0), second(t, 100, idle, idle), 100),
		"varied widely":                     s.warnings(append(second(t, 200, idle, 0), second(t, 400, idle, 0)...), second(t, 100, idle, 0), 100),
		"Only 60% of the fixed rate":        s.warnings(second(t, 200, idle, 0), second(t, 60, idle, 0), 100),
	} {
		if len(got) != min(1, len(want)) || !strings.Contains(strings.Join(got, ""), want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheFixedRateIsHalfOfWhatTheSlowerBrokerWrites(t *testing.T) {
	top := []tally{{runs: second(t, 8000, 0, 0)}, {runs: second(t, 4000, 0, 0)}, {runs: second(t, 40, 0, 0), failure: errInterrupted}}
	if got := halfOfSlowest(load.Shape{BatchesPerRequest: 1, RecordsPerBatch: 1, Consumers: 4}, top); got != 500 {
		t.Errorf("got %d, want 500", got)
	}
}

func TestATimelineLeavesOutItsUnfinishedPoint(t *testing.T) {
	if got := coarsen([]int64{1, 2, 3, 4, 5, 6}, 2, 0.5); !slices.Equal(got, []int64{6, 14}) {
		t.Errorf("got %v, want 6 and 14", got)
	}
}
