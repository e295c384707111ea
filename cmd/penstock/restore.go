package main

import (
	"fmt"
	"io"
	"os/signal"
	"syscall"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/config"
)

func newRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore",
		Short: "Bring back a single broker that has lost its disk",
		Long: "Restore fills an empty data directory with the metadata that the broker saved in its durable store. The next\n" +
			"serve then takes its records and committed offsets from the store and the write buffer.\n" +
			"Give both commands the lost broker's configuration, and make sure that the lost broker is not running.\n" +
			"A member of a cluster needs no restore: start it with an empty directory.",
		Args: exactArgs(0),
	}
	return withBrokerFlags(cmd, func(cfg config.Config) error {
		ctx, release := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
		defer release()
		restored, err := broker.Restore(ctx, cfg, newLogger(cmd.ErrOrStderr(), cfg.Log))
		if err != nil {
			return fmt.Errorf("cannot restore: %w", printable(err))
		}
		_, err = io.WriteString(cmd.OutOrStdout(), restoreReport(restored, cfg.DataDir))
		return err
	})
}

func restoreReport(r broker.Restored, dataDir string) string {
	records := "There is no write buffer, so records that had not reached the store are lost."
	if r.Buffered {
		records = "Records that had not reached the store will come from the write buffer."
	}
	return fmt.Sprintf("Restored cluster %s into %s: %s with %s, as saved at %s.\n%s\nNow run penstock serve with the same configuration.\n",
		show.Text(r.ClusterID), dataDir, english.Plural(r.Topics, "topic", ""), english.Plural(r.Partitions, "partition", ""),
		r.SavedAt.UTC().Format(time.RFC3339), records)
}
