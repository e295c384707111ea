package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/core/cluster"
)

const whatIsLost = "Records that neither the store, the write buffer nor an intact batch of the log has are lost, even acknowledged\n" +
	"ones. Offsets that are named as a range stay unused. Where the log's end is not known, new records take the lost\n" +
	"ones' offsets, under a new leader epoch. A damaged log is set aside, and a lost broker discards its own if it returns.\n" +
	"A transaction that lost its marker ends as its producer's next one does, or stays open until it is aborted.\n" +
	"If the disk can be brought back or mounted, start that broker instead: nothing is lost then."

func newClusterCommand() *cobra.Command {
	return newParent("cluster", "See a running cluster, and bring back partitions that are offline",
		withAdminFlags(&cobra.Command{
			Use:   "status",
			Short: "Show the brokers, and the partitions that nobody serves",
			Args:  exactArgs(0),
		}, showClusterStatus),
		newRepairCommand(),
		newAcceptLossCommand(),
	)
}

func showClusterStatus(call adminCall, _ []string) error {
	status, err := call.client.ClusterStatus(call.ctx)
	if err != nil {
		return err
	}
	return answer(call.printer, status, clusterReport(status))
}

func newAcceptLossCommand() *cobra.Command {
	var confirmed bool
	cmd := withAdminFlags(&cobra.Command{
		Use:   "accept-loss {TOPIC [PARTITION] | --all}",
		Short: "Serve offline partitions again, without the records that are lost",
		Long: "Accept-loss lets offline partitions go on with the records that can still be found.\n" +
			"Without --yes it only lists them.\n\n" + whatIsLost,
	}, func(call adminCall, args []string) error {
		selection, err := parseSelection(args)
		switch {
		case err != nil:
			return err
		case confirmed:
			return acceptLoss(call, selection)
		default:
			return previewLoss(call, selection)
		}
	})
	withSelection(cmd, "every partition that is offline")
	cmd.Flags().BoolVar(&confirmed, "yes", false, "accept the loss, which cannot be undone")
	return cmd
}

// withSelection makes cmd take what parseSelection reads, or --all.
func withSelection(cmd *cobra.Command, allUsage string) *cobra.Command {
	var all bool
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if all != (len(args) == 0) || len(args) > 2 {
			return withHelpHint(cmd, errors.New("give a topic, a topic and a partition, or --all"))
		}
		return nil
	}
	cmd.Flags().BoolVar(&all, "all", false, allUsage)
	return cmd
}

func parseSelection(args []string) (admin.Selection, error) {
	selection := admin.Selection{Partition: admin.AllPartitions}
	if len(args) == 0 {
		return selection, nil
	}
	selection.Topic = args[0]
	if len(args) == 2 {
		partition, err := strconv.ParseUint(args[1], 10, 31)
		if err != nil {
			return selection, fmt.Errorf("%q is not the number of a partition", args[1])
		}
		selection.Partition = int32(partition)
	}
	return selection, cluster.CheckTopicName(selection.Topic) // an empty one would select every topic
}

var errNothingOffline = errors.New("no such partition is waiting for a loss to be accepted, so nothing was changed; see penstock cluster status")

// previewLoss always fails, so that a script which lacks --yes does not go on as if the partitions were back.
func previewLoss(call adminCall, selection admin.Selection) error {
	status, err := call.client.ClusterStatus(call.ctx)
	if err != nil {
		return err
	}
	offline := slices.DeleteFunc(status.Offline, func(p cluster.Offline) bool { return !p.TailMissing || !selection.Covers(p) })
	if len(offline) == 0 {
		return errNothingOffline
	}
	if err := answer(call.printer, offline, offlineTable(offline)); err != nil {
		return err
	}
	call.cmd.PrintErrf("\n%s\n\n", whatIsLost)
	return errors.New("nothing was changed; add --yes to accept the loss")
}

func acceptLoss(call adminCall, selection admin.Selection) error {
	accepted, err := call.client.AcceptLoss(call.ctx, selection)
	if err != nil {
		return err
	}
	if len(accepted) == 0 {
		return errNothingOffline
	}
	return answer(call.printer, accepted, offlineTable(accepted)+"\n"+
		sentence("%s will go on with the records that can be found.", english.Plural(len(accepted), "partition", "")))
}
