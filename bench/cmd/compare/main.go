// Command compare benchmarks Penstock beside Apache Kafka, or any running
// Kafka broker. Progress goes to standard error, and the tables, in Markdown,
// to standard output.
//
//	compare                                          # everything
//	compare -only penstock -runs 1 -workloads small  # while tuning
//	compare -addr 127.0.0.1:9092                     # a broker of your own
//	compare -from a.json,b.json -page docs/performance.md  # saved figures, without measuring
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/penstock-io/penstock/bench/compare"
	"github.com/penstock-io/penstock/tools/servers"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if len(os.Args) > 1 && os.Args[1] == compare.FloorCommand {
		return compare.ServeFloor(ctx, os.Args[2:])
	}
	if len(os.Args) > 1 && os.Args[1] == compare.BridgeCommand {
		return compare.ServeBridge(os.Args[2:])
	}
	if len(os.Args) > 1 && os.Args[1] == compare.DownloadCommand {
		return compare.Download(ctx, os.Stdin, os.Stdout)
	}
	opts, files, err := parseFlags()
	if err != nil {
		return err
	}
	var report *compare.Report
	if len(files.from) > 0 {
		report, err = compare.LoadReports(files.from)
	} else {
		report, err = compare.Run(ctx, opts)
	}
	if report == nil {
		return err
	}
	fmt.Print(report.Markdown())
	for i := 0; i < len(files.pages) && ctx.Err() == nil; i++ {
		err = errors.Join(err, report.RewritePage(files.pages[i]))
	}
	return err
}

// reportFiles are where a report comes from instead of a run, and where it goes.
type reportFiles struct{ from, pages []string }

func listFlag(list *[]string, name, usage string) {
	flag.Func(name, usage, func(value string) error {
		*list = append(*list, strings.Split(value, ",")...)
		return nil
	})
}

func parseFlags() (opts compare.Options, files reportFiles, err error) {
	workloads := flag.String("workloads", compare.WorkloadNames(), "the workloads to run; a family's name, such as \"small\" or \"groups\", stands for all of it")
	only := flag.String("only", "", "the `servers` to start, of penstock,kafka,floor (default all, or none with -addr); for archives, kafka is the Connect sink, and for http it has a bridge")
	maxMiB := flag.Int64("max-mib", 2048, "end a run early after this much payload, to spare the page cache; the sizes of archives and of write buffers follow from it")
	flag.StringVar(&opts.Addr, "addr", "", "measure the running broker at this `host:port`")
	flag.IntVar(&opts.PID, "pid", 0, "the process of the broker at -addr, to measure its CPU and memory")
	flag.IntVar(&opts.Runs, "runs", 5, "runs of each workload on each broker; the floor, stock clients, shapes and workloads that start their own servers get at most 3")
	flag.DurationVar(&opts.Window, "duration", 2*time.Second, "the timed part of a run; twice this for latency, four times for the buffer and clusters, and half for some")
	flag.IntVar(&opts.Shards, "shards", 1, "Penstock's shards, and the cores for every server")
	flag.StringVar(&opts.Dir, "dir", ".cache/bench", "keep the servers' data below this `directory`, on the disk to measure")
	flag.DurationVar(&opts.WarmUpLimit, "warm-up", 30*time.Second, "the longest that Kafka may warm up for a workload; half this for those with short runs, and twice for a cluster")
	flag.Float64Var(&opts.PacedRate, "rate", 0, "records/s for latency (default half of Kafka's top rate, or 10000 without Kafka)")
	flag.StringVar(&opts.ProfileDir, "profile", "", "save Penstock's profiles in this `directory`: CPU and allocations of odd runs, execution traces of even ones")
	flag.StringVar(&opts.JSONPath, "json", "", "save every run's figures in this `file`, after each workload")
	listFlag(&files.from, "from", "measure nothing, and report the figures that -json saved in these `files`; a later file's workloads replace an earlier one's")
	listFlag(&files.pages, "page", "rewrite the parts between bench markers of these Markdown `files`, and the chart beside each")
	flag.Func("binary", "measure the penstock command at this `path` (default one built from this source tree)", func(path string) error {
		path, err := filepath.Abs(path)
		servers.UsePenstockBinary(path)
		return err
	})
	flag.Func("kafka-threads", "Kafka's `network,io` thread counts, such as 3,8 (default the best of a few)", func(value string) error {
		_, err := fmt.Sscanf(value+"\n", "%d,%d\n", &opts.KafkaThreads.Network, &opts.KafkaThreads.IO)
		return err
	})
	flag.Parse()
	if flag.NArg() > 0 {
		return opts, files, fmt.Errorf("unexpected argument %q: see -help", flag.Arg(0))
	}
	flag.Visit(func(f *flag.Flag) {
		if len(files.from) > 0 && f.Name != "from" && f.Name != "page" {
			err = fmt.Errorf("-%s is for measuring, which -from does not do", f.Name)
		}
	})
	if err != nil {
		return opts, files, err
	}

	switch {
	case *only != "":
		opts.Servers = strings.Split(*only, ",")
	case opts.Addr == "":
		opts.Servers = []string{compare.Penstock, compare.Kafka, compare.Floor}
	}
	opts.MaxBytes, opts.Progress = *maxMiB<<20, log.New(os.Stderr, "", 0)
	opts.Workloads, err = compare.SelectWorkloads(strings.Split(*workloads, ","))
	return opts, files, err
}
