package main

import (
	"cmp"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/config"
)

// poolCommand runs the very binary that is serving, even after an upgrade has replaced its file.
var poolCommand = []string{"/proc/self/exe", "archive", "pool"}

func newArchiveCommand() *cobra.Command {
	return newParent("archive", "See and complete the archives of a running broker",
		withAdminFlags(&cobra.Command{
			Use:   "status",
			Short: "Show where each topic's history goes, and how far behind it is",
			Args:  exactArgs(0),
		}, showArchiveStatus),
		withAdminFlags(&cobra.Command{
			Use:   "flush TOPIC",
			Short: "Archive a topic's records now",
			Long: "Flush completes the topic's archives without waiting for their limits, and returns once they are committed.\n" +
				"Records from the start of an open transaction onward stay behind.",
			Args: exactArgs(1),
		}, flushArchive),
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

func showArchiveStatus(call adminCall, _ []string) error {
	topics, err := call.client.ArchiveStatus(call.ctx)
	if err != nil {
		return err
	}
	return answer(call.printer, topics, statusTable(topics))
}

func flushArchive(call adminCall, args []string) error {
	if err := cluster.CheckTopicName(args[0]); err != nil {
		return err
	}
	topic, err := call.client.FlushArchive(call.ctx, args[0])
	if err != nil {
		return err
	}
	return answer(call.printer, topic, statusTable([]archive.Status{topic}))
}

// statusTable lays out one row for each topic, and below them the errors, which are too long for a column.
func statusTable(topics []archive.Status) string {
	if len(topics) == 0 {
		return "There are no topics.\n"
	}
	rows := [][]string{{"TOPIC", "KIND", "LAG OFFSETS", "LAG", "UNEXPORTED", "LOCAL", "STORED", "TABLE", "PATH"}}
	var failures string
	for _, t := range topics {
		icebergTable := "-"
		if t.Kind == config.Iceberg {
			icebergTable = t.Catalog + ":" + t.Table
		}
		rows = append(rows, []string{
			t.Topic, string(t.Kind), show.Count(t.LagOffsets), show.Size(t.LagBytes), show.Size(t.UnexportedBytes),
			show.Size(t.LocalBytes), show.Size(t.StoredBytes), icebergTable, cmp.Or(t.Path, "(the local segments)"),
		})
		if t.Error != "" {
			failures += "\n" + show.Text(t.Topic+" is failing: "+t.Error) + "\n"
		}
	}
	return show.Table(rows) + failures
}
