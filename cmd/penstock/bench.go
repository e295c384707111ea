package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
	"github.com/penstock-io/penstock/cmd/penstock/internal/trial"
	"github.com/penstock-io/penstock/cmd/penstock/internal/trialpage"
	"github.com/penstock-io/penstock/core/auth/guard"
)

func newBenchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure a broker's throughput and latency, or compare two",
		Long: "Bench runs each workload as fast as the broker answers, and then at a fixed rate, to time it. It writes only to\n" +
			"topics of its own, reads every record back, and deletes them, also after Ctrl-C. Other clients will feel the load.\n" +
			"It prints a table, and writes a report with charts. Any of the flags from --partitions to --consumers makes a\n" +
			"custom workload instead of the named ones.",
		Example: "  penstock bench\n" +
			"  penstock bench --kafka-addr new:9092 --versus old:9092 --names Penstock,Kafka --report compared.html\n" +
			"  penstock bench --producers 4 --value-bytes 200 --batch-records 100 --consumers 1 --rate 50000 --json",
		Args: exactArgs(0),
	}
	var f benchFlags
	f.add(cmd)
	out := newPrinter(cmd)
	f.as.addFlags(cmd)
	cmd.RunE = func(*cobra.Command, []string) error { return f.bench(*out) }
	return cmd
}

func (f *benchFlags) bench(out printer) error {
	cmd := out.cmd
	opts, err := f.options(cmd)
	if err != nil {
		return printable(err)
	}
	var targets []trial.Target
	for i, addrs := range f.addrs(cmd) {
		target, err := f.reach(cmd, addrs)
		if err != nil {
			return err
		}
		defer target.Cluster.Close()
		if len(f.names) > 0 {
			target.Name = f.names[i]
		}
		targets = append(targets, target)
	}
	if len(targets) == 2 && targets[0].Name == targets[1].Name {
		return errors.New("both brokers have the same name; tell them apart with --names")
	}
	path := f.reportPath(cmd)
	if err := checkWritable(path); err != nil {
		return fmt.Errorf("--report: %w", kafkaAdvice(err))
	}

	cmd.PrintErr(opts.Notice(targets))
	report, err := runTrial(cmd, opts, targets)
	if report == nil || len(report.Workloads) == 0 {
		return adviseEach(err)
	}
	saveErr := saveReport(cmd, path, report) // first, since a closed pipe ends the process
	return errors.Join(answer(out, report, "\n"+report.Table()), adviseEach(err), saveErr)
}

// adviseEach keeps joined failures on lines of their own.
func adviseEach(err error) (all error) {
	joined, ok := err.(interface{ Unwrap() []error }) // only the outermost join makes lines
	if !ok {
		return kafkaAdvice(err)
	}
	for _, each := range joined.Unwrap() {
		all = errors.Join(all, adviseEach(each))
	}
	return all
}

// reach fails quickly, and with advice, if the broker cannot be used.
func (f *benchFlags) reach(cmd *cobra.Command, addrs string) (target trial.Target, err error) {
	options, err := f.as.options(cmd, addrs)
	if err != nil {
		return target, err
	}
	client, err := dialKafka(cmd.Context(), options...)
	if err != nil {
		return target, err
	}
	defer client.Close()
	seeds, _ := client.OptValue(kgo.SeedBrokers).([]string)
	target.Addr, target.Local = strings.Join(seeds, ","), guard.IsLoopbackHost([]byte(seeds[0]))
	target.Name = target.Addr
	target.Cluster, err = load.ConnectWith(options...)
	return target, err
}

// runTrial lets a signal end the run in good order, so that its topic is deleted. A second signal kills.
func runTrial(cmd *cobra.Command, opts trial.Options, targets []trial.Target) (*trial.Report, error) {
	ctx, release := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer release()
	context.AfterFunc(ctx, release)

	var (
		step    atomic.Pointer[string]
		drawing sync.WaitGroup
	)
	step.Store(new("starting"))
	done := make(chan struct{})
	drawing.Go(func() { drawSteps(cmd.ErrOrStderr(), &step, done) })
	defer drawing.Wait()
	defer close(done)
	return trial.Run(ctx, opts, targets, func(text string) { step.Store(&text) })
}

// drawSteps has a goroutine of its own, so that a slow terminal cannot hold up the load.
func drawSteps(terminal io.Writer, step *atomic.Pointer[string], done <-chan struct{}) {
	progress, began := show.NewProgress(terminal), time.Now()
	defer progress.Clear()
	for ticks := time.Tick(250 * time.Millisecond); ; {
		select {
		case <-done:
			return
		case <-ticks:
			progress.Update(func() string { return fmt.Sprintf("%-6v %.72s", time.Since(began).Round(time.Second), *step.Load()) })
		}
	}
}

// checkWritable finds a wrong path before the runs instead of after them. It leaves the path as it was.
func checkWritable(path string) error {
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		return errors.Join(file.Close(), os.Remove(path))
	}
	if errors.Is(err, fs.ErrExist) {
		if file, err = os.OpenFile(path, os.O_WRONLY, 0); err == nil {
			return file.Close()
		}
	}
	return err
}

func saveReport(cmd *cobra.Command, path string, report *trial.Report) error {
	if path == "" {
		return nil
	}
	var page bytes.Buffer
	if err := trialpage.Write(&page, report); err != nil {
		return err
	}
	if err := os.WriteFile(path, page.Bytes(), 0o666); err != nil {
		return err
	}
	cmd.PrintErr(sentence("The report is in %s", path))
	return nil
}
