package main

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
)

type listedTopic struct {
	Topic      string `json:"topic"`
	Partitions int    `json:"partitions"`
	Offline    int    `json:"offline_partitions"`
}

func newTopicListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the topics", Example: "  penstock topic list --json", Args: exactArgs(0)}
	internal := cmd.Flags().Bool("internal", false, "also list the broker's own topics")
	return withKafkaFlags(cmd, func(call kafkaCall, _ []string) error {
		topics, err := call.admin.ListTopicsWithInternal(call.ctx)
		if err != nil {
			return err
		}
		if !*internal {
			topics.FilterInternal()
		}
		var listed []listedTopic
		for _, t := range topics.Sorted() {
			topic := listedTopic{Topic: t.Topic, Partitions: len(t.Partitions)}
			for _, p := range t.Partitions {
				if p.Leader < 0 {
					topic.Offline++
				}
			}
			listed = append(listed, topic)
		}
		return list(call.printer, listed, "There are no topics that this login may see. Make one with: penstock topic create NAME",
			[]string{"TOPIC", "PARTITIONS", "OFFLINE"},
			func(t listedTopic) []string {
				return []string{t.Topic, show.Count(t.Partitions), show.Count(t.Offline)}
			})
	})
}

type describedTopic struct {
	Topic      string               `json:"topic"`
	ID         string               `json:"id"`
	Partitions []describedPartition `json:"partitions"`
	Settings   []topicSetting       `json:"settings"` // nil if the login may not see them
}

type describedPartition struct {
	Partition int32   `json:"partition"`
	Leader    int32   `json:"leader"`
	Replicas  []int32 `json:"replicas"`
	Start     *int64  `json:"start_offset"`
	End       *int64  `json:"end_offset"`
}

type topicSetting struct {
	Name   string  `json:"name"`
	Value  *string `json:"value"`
	Source string  `json:"source"` // topic, broker or default
}

func newTopicDescribeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "describe TOPIC",
		Short:   "Show a topic's partitions, offsets and settings",
		Example: "  penstock topic describe orders --all",
		Args:    namesBetween(1, 1),
	}
	all := cmd.Flags().Bool("all", false, "also show the settings that have their default")
	return withKafkaFlags(cmd, func(call kafkaCall, args []string) error {
		topics, err := findTopics(call, args[0])
		if err != nil {
			return err
		}
		topic := topics[args[0]]
		described := describedTopic{Topic: topic.Topic, ID: base64.RawURLEncoding.EncodeToString(topic.ID[:]), Partitions: describePartitions(call, topic)}
		if described.Settings, err = topicSettings(call, topic.Topic); err != nil {
			return err
		}
		if !*all {
			described.Settings = slices.DeleteFunc(described.Settings, func(s topicSetting) bool { return s.Source == "default" })
		}
		return answer(call.printer, described, described.text())
	})
}

// describePartitions leaves out the offsets of a partition that cannot be asked.
func describePartitions(call kafkaCall, topic kadm.TopicDetail) (described []describedPartition) {
	starts, _ := call.admin.ListStartOffsets(call.ctx, topic.Topic)
	ends, _ := call.admin.ListEndOffsets(call.ctx, topic.Topic)
	for _, p := range topic.Partitions.Sorted() {
		offsetIn := func(offsets kadm.ListedOffsets) *int64 {
			if listed, found := offsets.Lookup(topic.Topic, p.Partition); found && listed.Err == nil {
				return &listed.Offset
			}
			return nil
		}
		described = append(described, describedPartition{p.Partition, p.Leader, p.Replicas, offsetIn(starts), offsetIn(ends)})
	}
	return described
}

// topicSettings returns nil if the login may not see them.
func topicSettings(call kafkaCall, topic string) ([]topicSetting, error) {
	described, err := kadm.FirstE(call.admin.DescribeTopicConfigs(call.ctx, topic))
	if err = cmp.Or(err, refusal(described.Err, described.ErrMessage)); errors.Is(err, kerr.TopicAuthorizationFailed) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("the settings of topic %s: %w", topic, err)
	}
	sources := map[kmsg.ConfigSource]string{kmsg.ConfigSourceDynamicTopicConfig: "topic", kmsg.ConfigSourceDefaultConfig: "default"}
	settings := []topicSetting{}
	for _, c := range described.Configs {
		settings = append(settings, topicSetting{c.Key, c.Value, cmp.Or(sources[c.Source], "broker")})
	}
	slices.SortFunc(settings, func(a, b topicSetting) int { return cmp.Compare(a.Name, b.Name) })
	return settings, nil
}

func (t describedTopic) text() string {
	text := sentence("Topic %s has the id %s and %s.", t.Topic, t.ID, english.Plural(len(t.Partitions), "partition", "")) + "\n" +
		tableOf(t.Partitions, []string{"PARTITION", "LEADER", "START", "END"}, func(p describedPartition) []string {
			leader := "offline"
			if p.Leader >= 0 {
				leader = fmt.Sprint(p.Leader)
			}
			return []string{fmt.Sprint(p.Partition), leader, known(p.Start), known(p.End)}
		}) + "\n"
	switch {
	case t.Settings == nil:
		return text + "This login may not see the settings.\n"
	case len(t.Settings) == 0:
		return text + "Every setting has its default; --all shows them.\n"
	}
	return text + tableOf(t.Settings, []string{"SETTING", "FROM", "VALUE"}, func(s topicSetting) []string {
		return []string{s.Name, s.Source, *cmp.Or(s.Value, new("-"))}
	})
}
