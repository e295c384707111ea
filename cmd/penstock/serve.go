package main

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/config"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the broker",
		Long: "Serve runs the broker until SIGINT or SIGTERM. In a cluster it then drains: it hands its partitions to the\n" +
			"other brokers before it exits. A second signal ends it at once.\n" +
			"Flags beat PENSTOCK_* variables, which beat the configuration file.",
		Args: exactArgs(0),
	}
	return withBrokerFlags(cmd, func(cfg config.Config) error { return serve(cfg, newLogger(cmd.ErrOrStderr(), cfg.Log)) })
}

// withBrokerFlags makes cmd load a broker's configuration, and then run.
func withBrokerFlags(cmd *cobra.Command, run func(config.Config) error) *cobra.Command {
	var file string
	cmd.RunE = func(*cobra.Command, []string) error {
		cfg, err := config.Load(config.Sources{File: file, Environ: os.Environ(), Flags: givenFlags(cmd)})
		if err != nil {
			return err
		}
		return run(cfg)
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&file, "config", "", "YAML configuration `FILE`")
	for _, flag := range config.Flags() {
		cmd.Flags().String(flag.Name, "", flag.Usage)
	}
	return cmd
}

func givenFlags(cmd *cobra.Command) map[string]string {
	given := map[string]string{}
	for _, flag := range config.Flags() {
		if parsed := cmd.Flag(flag.Name); parsed != nil && parsed.Changed {
			given[flag.Name] = parsed.Value.String()
		}
	}
	return given
}

func newLogger(out io.Writer, cfg config.Log) *slog.Logger {
	options := &slog.HandlerOptions{Level: cfg.Level}
	if cfg.Format == config.LogJSON {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}

// serve runs the broker until a signal stops it. A signal during recovery takes effect when recovery is over.
func serve(cfg config.Config, logger *slog.Logger) error {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	stopping := watchSignals(signals, logger, os.Exit)

	for _, notice := range cfg.Notices() {
		logger.Warn(notice)
	}
	running, err := broker.Start(cfg, broker.Options{Logger: logger, PoolCommand: poolCommand})
	if err != nil {
		logger.Error("cannot start", "error", err)
		return errLogged
	}
	select {
	case <-stopping:
	case err = <-running.Evicted():
	}
	if err := errors.Join(err, running.Close()); err != nil {
		logger.Error("the shutdown was not clean", "error", err)
		return errLogged
	}
	return nil
}

// watchSignals closes the channel that it returns at the first signal. At the second it exits, with the status that a
// shell reports for a process killed by that signal.
func watchSignals(signals <-chan os.Signal, logger *slog.Logger, exit func(status int)) <-chan struct{} {
	stopping := make(chan struct{})
	go func() {
		logger.Info("shutting down; a second signal exits at once", "signal", (<-signals).String())
		close(stopping)
		second := (<-signals).(syscall.Signal)
		logger.Warn("exiting without a clean shutdown", "signal", second.String())
		exit(128 + int(second))
	}()
	return stopping
}
