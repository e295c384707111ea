package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/config"
)

// poolCommand runs the very binary that is serving, even after an upgrade has replaced its file.
var poolCommand = []string{"/proc/self/exe", "archive", "pool"}

func newArchiveCommand() *cobra.Command {
	return newGroup("archive", "See and complete the archives of a running broker",
		withAdminFlags(&cobra.Command{
			Use:   "status",
			Short: "Show where each topic's history goes, and how far behind it is",
			Args:  exactArgs(0),
		}, showStatus),
		withAdminFlags(&cobra.Command{
			Use:   "flush TOPIC",
			Short: "Archive a topic's records now",
			Long: "Flush completes the topic's archives without waiting for their limits, and returns once they are committed.\n" +
				"Records from the start of an open transaction onward stay behind.",
			Args: exactArgs(1),
		}, flush),
		&cobra.Command{
			Use:    "pool",
			Short:  "The process that serve starts to write archives",
			Hidden: true,
			Args:   exactArgs(0),
			RunE: func(cmd *cobra.Command, _ []string) error {
				return broker.RunArchivePool(func(log config.Log) *slog.Logger { return newLogger(cmd.ErrOrStderr(), log) })
			},
		},
	)
}

func showStatus(call adminCall, _ []string) error {
	topics, err := call.client.ArchiveStatus(call.cmd.Context())
	if err != nil {
		return err
	}
	return report(call, topics, statusTable)
}

func flush(call adminCall, args []string) error {
	if err := cluster.CheckTopicName(args[0]); err != nil {
		return err
	}
	topic, err := call.client.FlushArchive(call.cmd.Context(), args[0])
	if err != nil {
		return err
	}
	return report(call, topic, func(topic archive.Status) string { return statusTable([]archive.Status{topic}) })
}
