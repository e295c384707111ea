package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/config"
)

// poolCommand runs the very binary that is serving, even after an upgrade has replaced its file.
var poolCommand = []string{"/proc/self/exe", "archive", "pool"}

const adminAddrFlag = "admin-addr"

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

// adminCall is one run of a command that talks to a broker.
type adminCall struct {
	cmd    *cobra.Command
	client *admin.Client
	asJSON bool
}

// withAdminFlags makes cmd find the broker from the same sources as serve, and then run.
func withAdminFlags(cmd *cobra.Command, run func(call adminCall, args []string) error) *cobra.Command {
	call := adminCall{cmd: cmd}
	var file string
	cmd.Flags().SortFlags = false
	cmd.Flags().String(adminAddrFlag, "", "`HOST:PORT` of the broker's admin listener (default: "+config.Default().Admin.ListenAddr+")")
	cmd.Flags().StringVar(&file, "config", "", "the broker's configuration `FILE`, to read that address from")
	cmd.Flags().BoolVar(&call.asJSON, "json", false, "print JSON, with sizes in bytes")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		addr, err := config.AdminAddr(config.Sources{File: file, Environ: os.Environ(), Flags: givenFlags(cmd)})
		if err != nil {
			return err
		}
		call.client = admin.NewClient(addr)
		switch err := run(call, args); {
		case errors.Is(err, admin.ErrUnreachable):
			return fmt.Errorf("%w\nStart the broker, or say where it is with --%s or --config", err, adminAddrFlag)
		case err != nil:
			return errors.New(asText(err.Error()))
		default:
			return nil
		}
	}
	return cmd
}

func showStatus(call adminCall, _ []string) error {
	topics, err := call.client.ArchiveStatus(call.cmd.Context())
	if err != nil {
		return err
	}
	if call.asJSON {
		return printJSON(call.cmd.OutOrStdout(), topics)
	}
	_, err = io.WriteString(call.cmd.OutOrStdout(), statusTable(topics))
	return err
}

func flush(call adminCall, args []string) error {
	if err := cluster.CheckTopicName(args[0]); err != nil {
		return err
	}
	topic, err := call.client.FlushArchive(call.cmd.Context(), args[0])
	if err != nil {
		return err
	}
	if call.asJSON {
		return printJSON(call.cmd.OutOrStdout(), topic)
	}
	_, err = io.WriteString(call.cmd.OutOrStdout(), statusTable([]archive.Status{topic}))
	return err
}

func printJSON[T archive.Status | []archive.Status](out io.Writer, answer T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(answer)
}
