package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/workload"
	"github.com/penstock-io/penstock/cmd/penstock/internal/trial"
)

// shapeFlags make a custom workload.
var shapeFlags = []string{"partitions", "producers", "in-flight", "batch-records", "key-bytes", "value-bytes", "acks", "idempotent", "consumers"}

type benchFlags struct {
	as    kafkaLogin
	opts  trial.Options
	shape load.Shape

	workloads, names, settings     []string
	versus, report, maxBytes, acks string
}

func (f *benchFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVarP(&f.workloads, "workload", "w", []string{workload.Defaults.Name, workload.Bulk16k.Name, workload.Latency.Name},
		"`NAMES` from "+strings.Join(trial.WorkloadNames(), ", "))
	flags.StringVar(&f.versus, "versus", "", "also measure the broker at `HOST:PORT`, in turns, with the same TLS and login")
	flags.StringSliceVar(&f.names, "names", nil, "what to call the brokers, as `FIRST,SECOND` (default: their addresses)")
	flags.StringVar(&f.report, "report", "", "write the HTML report to `FILE`, or none if that is empty (default: penstock-bench-TIME.html)")
	flags.IntVar(&f.opts.Runs, "runs", 3, "`N` runs at the top rate, and as many at the fixed rate")
	flags.DurationVar(&f.opts.Duration, "duration", 3*time.Second, "the `TIME` that a run is measured for")
	flags.DurationVar(&f.opts.WarmUp, "warm-up", 3*time.Second, "the `TIME` of an untimed run before each workload; a fresh JVM needs a minute")
	flags.StringVar(&f.maxBytes, "max-bytes", "1GiB", "end a run early once its keys and values reach this `SIZE`")
	flags.Int64Var(&f.opts.Rate, "rate", 0, "the fixed rate, in `RECORDS` written per second (default: half of the slower broker's top rate)")
	flags.IntVar(&f.opts.Replicas, "replicas", 0, "`N` replicas, for brokers that have them (default: the broker's)")
	flags.StringArrayVar(&f.settings, "set", nil, "a setting of the topics, as `NAME=VALUE`; may be repeated")

	flags.IntVar(&f.shape.Partitions, "partitions", 16, "custom: `N` partitions")
	flags.IntVar(&f.shape.Producers, "producers", 8, "custom: `N` producers, with a connection each")
	flags.IntVar(&f.shape.InFlight, "in-flight", 5, "custom: `N` unanswered requests for each")
	flags.IntVar(&f.shape.RecordsPerBatch, "batch-records", 16, "custom: `N` records in a request")
	flags.IntVar(&f.shape.KeyBytes, "key-bytes", 0, "custom: `N` bytes in a key (default: no key)")
	flags.IntVar(&f.shape.ValueBytes, "value-bytes", 1024, "custom: `N` bytes in a value, at least 16")
	flags.StringVar(&f.acks, "acks", "all", "custom: `all`, or 1")
	flags.BoolVar(&f.shape.Idempotent, "idempotent", false, "custom: make the producers idempotent")
	flags.IntVar(&f.shape.Consumers, "consumers", 0, "custom: `N` consumers that each read every record, which is then timed until they have it")
	completeFlag(cmd, "workload", choices(trial.WorkloadNames()...))
	completeFlag(cmd, "acks", choices("all", "1"))
}

// options checks all that can be checked without a broker.
func (f *benchFlags) options(cmd *cobra.Command) (opts trial.Options, err error) {
	opts = f.opts
	switch given, brokers := cmd.Flags().Changed, len(f.addrs(cmd)); {
	case given("versus") && f.versus == "":
		return opts, errors.New("--versus is empty")
	case given("names") && (len(f.names) != brokers || slices.Contains(f.names, "")):
		return opts, fmt.Errorf("--names needs one name for each broker, so %d", brokers)
	}
	maxBytes, err := humanize.ParseBytes(f.maxBytes)
	if err != nil {
		return opts, fmt.Errorf("--max-bytes is %q; it takes a size, such as 500MiB", f.maxBytes)
	}
	settings, err := pairs("--set", f.settings)
	if err != nil {
		return opts, err
	}
	opts.MaxBytes, opts.Settings = int64(min(maxBytes, math.MaxInt64)), map[string]string{}
	for name, value := range settings {
		opts.Settings[name] = *value
	}
	if opts.Workloads, err = f.chosenWorkloads(cmd); err != nil {
		return opts, err
	}
	return opts, opts.Check()
}

func (f *benchFlags) chosenWorkloads(cmd *cobra.Command) ([]workload.Definition, error) {
	custom := slices.IndexFunc(shapeFlags, cmd.Flags().Changed)
	if custom < 0 {
		return trial.Select(f.workloads)
	}
	if cmd.Flags().Changed("workload") {
		return nil, fmt.Errorf("--%s makes a custom workload, so it does not go with --workload", shapeFlags[custom])
	}
	switch f.acks {
	case "all", "-1":
		f.shape.Acks = load.AcksAll
	case "1":
		f.shape.Acks = load.AcksLeader
	default:
		return nil, fmt.Errorf("--acks is %q; it takes all or 1, since a record without an answer cannot be timed", f.acks)
	}
	w, err := trial.Custom(f.shape)
	return []workload.Definition{w}, err
}

// addrs has an entry for each broker. The first is empty, for the one that the shared flags name.
func (f *benchFlags) addrs(cmd *cobra.Command) []string {
	if cmd.Flags().Changed("versus") {
		return []string{"", f.versus}
	}
	return []string{""}
}

func (f *benchFlags) reportPath(cmd *cobra.Command) string {
	if cmd.Flags().Changed("report") {
		return f.report
	}
	return time.Now().Format("penstock-bench-20060102-150405.html")
}
