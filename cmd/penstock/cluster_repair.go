package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
	"github.com/penstock-io/penstock/core/cluster"
)

func newRepairCommand() *cobra.Command {
	cmd := withAdminFlags(&cobra.Command{
		Use:   "repair {TOPIC [PARTITION] | --all}",
		Short: "Rebuild damaged partitions, if that loses nothing",
		Long: "Repair has the broker read its logs of the partitions. It leaves an intact one alone. One that is damaged, or whose\n" +
			"drive has failed, is rebuilt from the store, the write buffer and its own intact batches, and its files are set aside.\n" +
			"If those lack any record, the files stay as they are, the partition is offline, and repair names the offsets and fails.\n" +
			"See penstock cluster accept-loss --help for what comes then. In a cluster, ask the broker that has the damage.",
	}, repair)
	return withSelection(cmd, "every partition that this broker owns")
}

func repair(call adminCall, args []string) error {
	selection, err := parseSelection(args)
	if err != nil {
		return err
	}
	outcomes, err := call.client.Repair(call.ctx, selection)
	if err != nil {
		return err
	}
	if len(outcomes) == 0 {
		return errors.New("this broker owns no such partition")
	}
	if err := answer(call.printer, outcomes, repairReport(outcomes)); err != nil {
		return err
	}
	if slices.ContainsFunc(outcomes, func(r cluster.Repaired) bool { return r.Outcome == cluster.StillOffline }) {
		return errors.New("some partitions are offline; to go on without the records that are named, see penstock cluster accept-loss --help")
	}
	return nil
}

// repairReport only counts the partitions that were intact.
func repairReport(outcomes []cluster.Repaired) (text string) {
	rows, counts := [][]string{{"TOPIC", "PARTITION", "NOW", "WHY"}}, map[cluster.Outcome]int{}
	for _, r := range outcomes {
		if counts[r.Outcome]++; r.Outcome != cluster.Intact {
			rows = append(rows, []string{r.Topic, fmt.Sprint(r.Partition), string(r.Outcome), cmp.Or(r.Reason, "-")})
		}
	}
	if len(rows) > 1 {
		text = show.Table(rows) + "\n"
	}
	return text + fmt.Sprintf("%s: %s intact, %s rebuilt without loss, %s offline.\n", english.Plural(len(outcomes), "partition", ""),
		show.Count(counts[cluster.Intact]), show.Count(counts[cluster.Rebuilt]), show.Count(counts[cluster.StillOffline]))
}
