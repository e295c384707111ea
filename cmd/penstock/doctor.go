package main

import (
	"errors"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/cmd/penstock/internal/doctor"
	"github.com/penstock-io/penstock/core/config"
)

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this host and the configured services, and say what to change",
		Long: "Doctor checks cores, memory, limits, drives, ports, TLS files and services for a broker with this configuration.\n" +
			"Run it as the broker's user. It changes nothing, so the broker may be running. A problem makes it exit with status 1.",
		Example: "  penstock doctor --config penstock.yaml",
		Args:    exactArgs(0),
	}
	out := newPrinter(cmd)
	timeout := cmd.Flags().Duration("timeout", 5*time.Second, "how long each drive or service may take to answer")
	return withBrokerFlags(cmd, func(cfg config.Config) error {
		if *timeout <= 0 {
			return errors.New("--timeout must be above zero")
		}
		report, err := doctor.Examine(cmd.Context(), cfg, *timeout)
		if err == nil {
			err = answer(*out, report, report.String())
		}
		if err == nil && report.Problems > 0 {
			err = errors.New("found " + english.Plural(report.Problems, "problem", ""))
		}
		return err
	})
}
