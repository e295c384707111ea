package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/cmd/penstock/internal/groups"
	"github.com/penstock-io/penstock/cmd/penstock/internal/position"
	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
)

const stopConsumers = "Stop its consumers first; penstock group describe lists them. One that was killed stays until its session times out"

func newGroupCommand() *cobra.Command {
	return newParent("group", "See consumer groups and their lag, and move their offsets",
		withKafkaFlags(&cobra.Command{
			Use: "list", Short: "List the groups, with their lag", Example: "  penstock group list", Args: exactArgs(0),
		}, listGroups),
		withKafkaFlags(&cobra.Command{
			Use: "describe GROUP", Short: "Show a group's members, and its lag in each partition", Example: "  penstock group describe billing", Args: namesBetween(1, 1),
		}, describeGroup),
		newGroupResetCommand(), newGroupDeleteCommand())
}

func listGroups(call kafkaCall, _ []string) error {
	listed, err := call.admin.ListGroups(call.ctx)
	if err != nil {
		return err
	}
	var names []string
	for name, g := range listed {
		if kind := strings.ToLower(g.GroupType); kind == "" || kind == "classic" || kind == "consumer" { // not Kafka's share or streams groups
			names = append(names, name)
		}
	}
	described, err := groups.Describe(call.ctx, call.admin, names...)
	if err != nil {
		return err
	}
	return list(call.printer, described, "There are no groups that this login may see. Start one with: penstock topic consume TOPIC --group NAME",
		[]string{"GROUP", "PROTOCOL", "STATE", "MEMBERS", "LAG"},
		func(g groups.Group) []string {
			return []string{g.Name, g.Protocol, g.State, show.Count(len(g.Members)), known(g.Lag)}
		})
}

func findGroup(call kafkaCall, name string) (groups.Group, error) {
	described, err := groups.Describe(call.ctx, call.admin, name)
	if err != nil {
		return groups.Group{}, err
	}
	if g := described[0]; g.State != groups.Dead || len(g.Partitions) > 0 {
		return g, nil
	}
	return groups.Group{}, advised{fmt.Errorf("there is no group %s", name), "See penstock group list"}
}

func describeGroup(call kafkaCall, args []string) error {
	g, err := findGroup(call, args[0])
	if err != nil {
		return err
	}
	text := show.Table([][]string{{"Group", g.Name}, {"State", g.State}, {"Protocol", g.Protocol}, {"Assignor", cmp.Or(g.Assignor, "-")}, {"Lag", known(g.Lag)}})
	if len(g.Partitions) > 0 {
		text += "\n" + tableOf(g.Partitions, []string{"TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "MEMBER"}, func(p groups.Partition) []string {
			return []string{p.Topic, fmt.Sprint(p.Partition), known(p.Committed), known(p.End), known(p.Lag), cmp.Or(p.MemberID, "-")}
		})
	}
	if len(g.Members) > 0 {
		text += "\n" + tableOf(g.Members, []string{"MEMBER", "CLIENT", "HOST", "INSTANCE"}, func(m groups.Member) []string {
			return []string{m.ID, m.ClientID, m.Host, *cmp.Or(m.InstanceID, new("-"))}
		})
	}
	return answer(call.printer, g, text)
}

type resetFlags struct {
	groups.Reset
	toStart, toEnd, dryRun, yes bool
	offset, shift               int64
	time                        string
}

func newGroupResetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset GROUP",
		Short: "Move a stopped group's offsets",
		Long: "Reset shows its plan, asks, and commits the new offsets. The group must have no members.\n" +
			"An offset outside a partition's records becomes its start or its end.",
		Example: "  penstock group reset billing --to-time 2h --dry-run\n  penstock group reset billing --topic orders --to-start --yes",
		Args:    namesBetween(1, 1),
	}
	var f resetFlags
	cmd.Flags().BoolVar(&f.toStart, "to-start", false, "to the oldest record")
	cmd.Flags().BoolVar(&f.toEnd, "to-end", false, "past the newest committed record")
	cmd.Flags().Int64Var(&f.offset, "to-offset", 0, "to offset `N`; -10 is ten before the end")
	cmd.Flags().StringVar(&f.time, "to-time", "", "to a `TIME`, such as 2026-03-01T09:30 (UTC), or 15m for so long ago")
	cmd.Flags().Int64Var(&f.shift, "shift", 0, "`N` offsets on, or back if negative, where the group has an offset")
	cmd.Flags().StringArrayVarP(&f.Topics, "topic", "t", nil, "in `TOPIC`; may be repeated (default: wherever the group has offsets)")
	cmd.Flags().Int32SliceVarP(&f.Partitions, "partition", "p", nil, "only in partition `N`; may be repeated")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "only show the plan")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	targets := []string{"to-start", "to-end", "to-offset", "to-time", "shift"}
	cmd.MarkFlagsOneRequired(targets...)
	cmd.MarkFlagsMutuallyExclusive(targets...)
	return withKafkaFlags(cmd, func(call kafkaCall, args []string) error {
		err := f.reset(call, args[0])
		if errors.Is(err, groups.ErrActive) {
			return advised{err, stopConsumers}
		}
		return err
	})
}

func (f *resetFlags) target(cmd *cobra.Command) (position.Place, error) {
	switch given := cmd.Flags().Changed; {
	case f.toStart:
		return position.Place{Kind: position.Start}, nil
	case f.toEnd:
		return position.Place{Kind: position.End}, nil
	case given("to-offset"):
		return position.Place{Kind: position.Offset, Value: f.offset}, nil
	case given("to-time"):
		return position.ParseTime(f.time, time.Now())
	}
	return position.Place{Kind: position.Shifted, Value: f.shift}, nil
}

func (f *resetFlags) reset(call kafkaCall, group string) (err error) {
	f.Group = group
	if f.To, err = f.target(call.cmd); err != nil {
		return err
	}
	moves, err := f.Plan(call.ctx, call.admin)
	if err != nil {
		return err
	}
	err = list(call.printer, moves, "There is nothing to move.", []string{"TOPIC", "PARTITION", "FROM", "TO", "NEW LAG"}, func(m groups.Move) []string {
		return []string{m.Topic, fmt.Sprint(m.Partition), known(m.From), known(&m.To), known(&m.Lag)}
	})
	if err != nil || f.dryRun {
		return err
	}
	what := english.Plural(len(moves), "offset", "") + " of group " + group
	if err := confirm(call.cmd, f.yes, "Move "+what+"?"); err != nil {
		return err
	}
	if err := f.Apply(call.ctx, call.admin, moves); err != nil {
		return err
	}
	return call.remark(sentence("Moved %s.", what))
}

func newGroupDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete GROUP", Short: "Delete a stopped group and its offsets", Example: "  penstock group delete billing --yes", Args: namesBetween(1, 1)}
	yes := addYesFlag(cmd)
	return withKafkaFlags(cmd, func(call kafkaCall, args []string) error {
		g, err := findGroup(call, args[0])
		if err != nil {
			return err
		}
		if err := confirm(cmd, *yes, "Delete group "+g.Name+" and its "+english.Plural(len(g.Partitions), "offset", "")+"?"); err != nil {
			return err
		}
		deleted, err := call.admin.DeleteGroup(call.ctx, g.Name)
		if err = cmp.Or(err, deleted.Err); errors.Is(err, kerr.NonEmptyGroup) {
			return advised{fmt.Errorf("cannot delete group %s: %w", g.Name, groups.ErrActive), stopConsumers}
		} else if err != nil {
			return fmt.Errorf("cannot delete group %s: %w", g.Name, err)
		}
		return answer(call.printer, map[string]string{"deleted": g.Name}, sentence("Deleted group %s.", g.Name))
	})
}
