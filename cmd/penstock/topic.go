package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
)

// brokersChoice leaves a new topic's number of partitions or replicas to the broker.
const brokersChoice = -1

func newTopicCommand() *cobra.Command {
	return newParent("topic", "Create and inspect topics, and write and read their records",
		newTopicCreateCommand(), newTopicListCommand(), newTopicDescribeCommand(), newTopicAlterCommand(), newTopicDeleteCommand(),
		newProduceCommand(), newConsumeCommand())
}

// readTopicFlags checks --partitions, and returns the settings of --set.
func readTopicFlags(cmd *cobra.Command, set []string, partitions int32) (map[string]*string, error) {
	if cmd.Flags().Changed("partitions") && partitions < 1 {
		return nil, errors.New("--partitions must be at least 1")
	}
	return pairs("--set", set)
}

func newTopicCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create NAME",
		Short:   "Create a topic",
		Example: "  penstock topic create orders --partitions 6 --set retention.ms=86400000",
		Args:    namesBetween(1, 1),
	}
	partitions := cmd.Flags().Int32P("partitions", "p", 0, "`N` partitions (default: the broker's)")
	replicas := cmd.Flags().Int16("replicas", 0, "`N` replicas, for brokers that have them (default: the broker's)")
	set := cmd.Flags().StringArray("set", nil, "a setting, as `NAME=VALUE`; may be repeated")
	return withKafkaFlags(cmd, func(call kafkaCall, args []string) error {
		settings, err := readTopicFlags(cmd, *set, *partitions)
		if err != nil {
			return err
		}
		created, err := call.admin.CreateTopic(call.ctx, cmp.Or(*partitions, brokersChoice), cmp.Or(*replicas, brokersChoice), settings, args[0])
		if err != nil {
			return fmt.Errorf("cannot create topic %s: %w", args[0], refusal(err, created.ErrMessage))
		}
		// A broker tells the number only to those who may describe the topic's settings.
		result, text := listedTopic{Topic: args[0], Partitions: max(0, int(created.NumPartitions), int(*partitions))}, "Created topic "+args[0]
		if result.Partitions > 0 {
			text += " with " + english.Plural(result.Partitions, "partition", "")
		}
		return answer(call.printer, result, sentence("%s.", text))
	})
}

func newTopicAlterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "alter TOPIC",
		Short:   "Change a topic's settings, or add partitions",
		Long:    "Alter changes only what is named. Partitions cannot be removed, and adding some changes which one a key goes to.",
		Example: "  penstock topic alter orders --set cleanup.policy=compact --unset retention.ms",
		Args:    namesBetween(1, 1),
	}
	set := cmd.Flags().StringArray("set", nil, "a setting, as `NAME=VALUE`; may be repeated")
	unset := cmd.Flags().StringArray("unset", nil, "return the setting `NAME` to its default; may be repeated")
	partitions := cmd.Flags().Int32P("partitions", "p", 0, "grow to `N` partitions")
	cmd.MarkFlagsOneRequired("set", "unset", "partitions")
	return withKafkaFlags(cmd, func(call kafkaCall, args []string) error {
		settings, err := readTopicFlags(cmd, *set, *partitions)
		if err != nil {
			return err
		}
		var changes []kadm.AlterConfig
		for name, value := range settings {
			changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: value})
		}
		for _, name := range *unset {
			changes = append(changes, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: name})
		}
		if err := alterTopic(call, args[0], changes, int(*partitions)); err != nil {
			return fmt.Errorf("cannot alter topic %s: %w", args[0], err)
		}
		return answer(call.printer, map[string]string{"altered": args[0]}, sentence("Altered topic %s.", args[0]))
	})
}

// alterTopic has the growth checked first and made last, so that a refusal of either part changes nothing.
func alterTopic(call kafkaCall, topic string, changes []kadm.AlterConfig, partitions int) error {
	grown := func(answers kadm.CreatePartitionsResponses, err error) error {
		return cmp.Or(err, refusal(answers[topic].Err, answers[topic].ErrMessage))
	}
	if partitions > 0 {
		if err := grown(call.admin.ValidateUpdatePartitions(call.ctx, partitions, topic)); err != nil {
			return err
		}
	}
	if len(changes) > 0 {
		altered, err := kadm.FirstE(call.admin.AlterTopicConfigs(call.ctx, changes, topic))
		if err = cmp.Or(err, refusal(altered.Err, altered.ErrMessage)); err != nil {
			return err
		}
	}
	if partitions > 0 {
		return grown(call.admin.UpdatePartitions(call.ctx, partitions, topic))
	}
	return nil
}

func newTopicDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete TOPIC...",
		Short:   "Delete topics and their records",
		Example: "  penstock topic delete orders --yes",
		Args:    namesBetween(1, math.MaxInt),
	}
	yes := addYesFlag(cmd)
	return withKafkaFlags(cmd, func(call kafkaCall, names []string) error {
		names = slices.Compact(slices.Sorted(slices.Values(names)))
		if _, err := findTopics(call, names...); err != nil {
			return err
		}
		what := english.PluralWord(len(names), "topic", "") + " " + strings.Join(names, ", ")
		if err := confirm(cmd, *yes, "Delete "+what+", with every record, for good?"); err != nil {
			return err
		}
		for _, name := range names {
			if deleted, err := call.admin.DeleteTopic(call.ctx, name); err != nil {
				return fmt.Errorf("stopped at topic %s, which cannot be deleted: %w", name, refusal(err, deleted.ErrMessage))
			}
		}
		return answer(call.printer, map[string][]string{"deleted": names}, sentence("Deleted %s.", what))
	})
}

// findTopics fails unless all of them exist.
func findTopics(call kafkaCall, names ...string) (kadm.TopicDetails, error) {
	topics, err := call.admin.ListTopics(call.ctx, names...)
	if err != nil {
		return nil, fmt.Errorf("topic %s: %w", strings.Join(names, ", "), err)
	}
	for _, topic := range topics.Sorted() {
		if topic.Err != nil {
			return nil, fmt.Errorf("topic %s: %w", topic.Topic, topic.Err)
		}
	}
	return topics, nil
}
