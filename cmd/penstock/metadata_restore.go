package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/penstock-io/penstock/archive/mirror"
	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/cluster/restore"
	"github.com/penstock-io/penstock/core/config"
)

// metadataRestore holds the flags of that command.
type metadataRestore struct {
	restore.Choices
	surveyFiles []string
	yes         bool
}

func newMetadataRestoreCommand() *cobra.Command {
	var r metadataRestore
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Bring back lost metadata from a backup",
		Long: "Restore puts a backup into a data directory or an etcd that has no metadata. Stop the brokers first.\n" +
			"The logs may be newer than the backup, so it compares the two, shows what differs, and asks before it writes.\n" +
			"A cluster also needs a survey of each other broker, even of one that joined after the backup.",
		Example: "  penstock metadata restore metadata.backup --config penstock.yaml\n" +
			"  penstock metadata restore metadata.backup --config penstock.yaml --survey node2.survey --lost-node 3",
	}
	flags := cmd.Flags()
	flags.BoolVar(&r.yes, "yes", false, "do not ask")
	flags.StringToStringVar(&r.Names, "name", nil, "name a topic that was created after the backup: `ID=NAME`")
	flags.BoolVar(&r.NoRetention, "no-retention", false, "turn off every topic's retention, in case it was raised after the backup")
	flags.StringArrayVar(&r.surveyFiles, "survey", nil, "what metadata survey wrote on another broker of the cluster, as a `FILE`")
	flags.Int32SliceVar(&r.LostNodes, "lost-node", nil, "the `ID` of a broker of the cluster whose disks are gone")
	return withSavedFile(cmd, r.run)
}

func (r *metadataRestore) run(out printer, cfg *config.Config, file string) error {
	ctx := out.cmd.Context()
	plan, err := r.plan(ctx, cfg, file)
	if err != nil {
		return fmt.Errorf("cannot restore: %w", err)
	}
	type outcome struct {
		restore.Report
		Restored bool `json:"restored"`
	}
	if !out.asJSON {
		if err := answer(out, plan.Report, r.describe(plan.Report, cfg.Cluster.Enabled())); err != nil {
			return err
		}
	}
	if refusal := confirm(out.cmd, r.yes, "Restore this?"); refusal != nil {
		return errors.Join(refusal, answer(out, outcome{plan.Report, false}, ""))
	}
	if err := plan.Apply(ctx); err != nil {
		return fmt.Errorf("cannot restore: %w", err)
	}
	return answer(out, outcome{plan.Report, true}, "Restored. Now run penstock serve, and then take a new backup.\n")
}

func (r *metadataRestore) plan(ctx context.Context, cfg *config.Config, file string) (*broker.Restoration, error) {
	backup, err := loadSaved(file, mirror.DecodeBackup)
	if err != nil {
		return nil, err
	}
	surveys := make([]restore.Survey, len(r.surveyFiles))
	for i, name := range r.surveyFiles {
		if surveys[i], err = loadSaved(name, restore.DecodeSurvey); err != nil {
			return nil, err
		}
	}
	return broker.PlanRestoration(ctx, cfg, backup, surveys, r.Choices)
}

var differenceTexts = map[restore.Kind]string{
	restore.Created: "created since: kept, without its own settings; --name ID=NAME names it",
	restore.Grown:   "added since: kept",
	restore.Deleted: "deleted since: left out",
	restore.NoLog:   "no log found: offline, unless the write buffer has the records; see penstock cluster status",
}

func (r *metadataRestore) describe(report restore.Report, clustered bool) string {
	text := sentence("The backup is of cluster %s, from %s. The restore makes %s with %s.", report.ClusterID, report.SavedAt.Format(time.RFC3339),
		english.Plural(report.Topics, "topic", ""), english.Plural(report.Partitions, "partition", ""))
	if len(report.Differences) > 0 {
		text += "\n" + tableOf(report.Differences, []string{"TOPIC", "ID", "PARTITIONS", "DIFFERENCE"}, func(d restore.Difference) []string {
			return []string{d.Topic, d.ID, strconv.Itoa(d.Partitions), differenceTexts[d.Kind]}
		}) + "\n"
	}
	text += sentence("Leader epochs go on from %d and producer ids from %d. Schema ids leap too.", report.LeaderEpoch, report.NextProducerID) +
		"Later changes to settings, schemas, users, ACLs and quotas are undone, even a revoked right.\n"
	if !r.NoRetention {
		text += "If a topic's retention was raised since, the old one deletes records at the next start. --no-retention prevents that.\n"
	}
	text += "A topic that the backup has as compacted is compacted again, even if that was turned off since.\n"
	if clustered {
		text += "A broker that is missing from the surveys discards its logs when it starts.\n"
	}
	return text
}
