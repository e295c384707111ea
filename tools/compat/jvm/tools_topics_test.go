package jvm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func testTopics(b *broker, topics tool) {
	topics.prints("--create --topic orders --partitions 2 --config cleanup.policy=compact", "Created topic orders.")
	topics.refuses("--create --topic orders", "TopicExistsException")
	topics.prints("--alter --topic orders --partitions 3", "")
	topics.prints("--describe --topic orders", `
		Topic: orders TopicId: * PartitionCount: 3 ReplicationFactor: 1 Configs: *cleanup.policy=compact*
		Topic: orders Partition: 0 Leader: 1 Replicas: 1 Isr: 1 Elr: LastKnownElr:
		Topic: orders Partition: 1 Leader: 1 Replicas: 1 Isr: 1 Elr: LastKnownElr:
		Topic: orders Partition: 2 Leader: 1 Replicas: 1 Isr: 1 Elr: LastKnownElr:`)

	b.createTopic("scratch", 1, nil)
	topics.prints("--delete --topic scratch", "")
	topics.prints("--list --exclude-internal", "orders")
}

func testConfigs(b *broker, configs tool) {
	b.createTopic("tuned", 1, map[string]*string{"segment.ms": new("60000")})
	const topic = "--entity-type topics --entity-name tuned "
	configs.prints(topic+"--alter --add-config max.message.bytes=500000,cleanup.policy=[compact,delete] --delete-config segment.ms",
		"Completed updating config for topic tuned.")
	configs.refuses(topic+"--alter --add-config max.message.bytes=plenty", "InvalidConfigurationException")

	const cluster = "--entity-type brokers --entity-default "
	configs.prints(cluster+"--alter --add-config message.max.bytes=2000000", "Completed updating default config for brokers in the cluster.")
	// Kafka's controller sets a default of its own, so there may be more.
	configs.mentions(cluster+"--describe",
		"message.max.bytes=2000000 sensitive=false synonyms={DYNAMIC_DEFAULT_BROKER_CONFIG:message.max.bytes=2000000")
	configs.prints(topic+"--describe", `
		Dynamic configs for topic tuned are:
		cleanup.policy=compact,delete sensitive=false synonyms={DYNAMIC_TOPIC_CONFIG:cleanup.policy=compact,delete, DEFAULT_CONFIG:log.cleanup.policy=delete}
		max.message.bytes=500000 sensitive=false synonyms={DYNAMIC_TOPIC_CONFIG:max.message.bytes=500000, DYNAMIC_DEFAULT_BROKER_CONFIG:message.max.bytes=2000000, DEFAULT_CONFIG:message.max.bytes=1048588}`)

	b.createTopic("untuned", 1, nil)
	b.awaitSetting("untuned", "max.message.bytes", "2000000")
	configs.prints(cluster+"--alter --delete-config message.max.bytes", "Completed updating default config for brokers in the cluster.")
	b.awaitSetting("untuned", "max.message.bytes", "1048588")
}

func testGetOffsets(b *broker, getOffsets tool) {
	b.createTopic("timed", 2, nil)
	// The newest record is not the last one.
	start := time.Now().Add(-time.Hour)
	var records []*kgo.Record
	for _, minutes := range []int{0, 10, 30, 20} {
		records = append(records, &kgo.Record{Topic: "timed", Timestamp: start.Add(time.Duration(minutes) * time.Minute)})
	}
	b.produce(records...)

	getOffsets.prints("--topic timed", "timed:0:4 \n timed:1:0")
	getOffsets.prints("--topic timed --time earliest", "timed:0:0 \n timed:1:0")
	getOffsets.prints("--topic timed --time max-timestamp", "timed:0:2")
	getOffsets.prints(fmt.Sprint("--topic timed --time ", start.Add(time.Minute).UnixMilli()), "timed:0:1")
}

func testDeleteRecords(b *broker, deleteRecords tool) {
	b.createTopic("trimmed", 3, nil)
	b.produce(spread("trimmed", 3, strings.Split("abcdefghijkl", "")...)...)
	request := writeFile(b.t, `{"version": 1, "partitions": [
		{"topic": "trimmed", "partition": 0, "offset": 3},
		{"topic": "trimmed", "partition": 1, "offset": -1},
		{"topic": "trimmed", "partition": 2, "offset": 5}]}`)
	deleteRecords.prints("--offset-json-file "+request, `
		Executing records delete operation
		Records delete operation completed:
		partition: trimmed-0 low_watermark: 3
		partition: trimmed-1 low_watermark: 4
		partition: trimmed-2 error: org.apache.kafka.common.errors.OffsetOutOfRangeException: The requested offset is not within the range of offsets maintained by the server.`)

	starts, err := listed(b.admin.ListStartOffsets(step(b.t), "trimmed"))
	check(b.t, errors.Join(err, same("the start offsets", starts, offsets{3, 4, 0})))
}

func testLogDirs(b *broker, logDirs tool) {
	b.createTopic("sized", 2, nil)
	b.produce(spread("sized", 2, "hello")...)
	const batchBytes = 61 + 12 // the header, and one record with five bytes of value

	printed, err := logDirs.run("--describe --topic-list sized")
	check(b.t, err)
	var report struct {
		Brokers []struct {
			Broker  int
			LogDirs []struct {
				LogDir     string
				Error      *string
				Partitions []struct {
					Partition string
					Size      int
				}
			}
		}
	}
	lines := squeezedLines(printed)
	check(b.t, json.Unmarshal([]byte(lines[len(lines)-1]), &report))

	var got strings.Builder
	for _, node := range report.Brokers {
		for _, dir := range node.LogDirs {
			if dir.Error != nil || !strings.HasPrefix(dir.LogDir, b.DataDir) {
				b.t.Errorf("want a healthy directory in %s:\n%s", b.DataDir, printed)
			}
			for _, partition := range dir.Partitions {
				fmt.Fprintln(&got, node.Broker, partition.Partition, partition.Size)
			}
		}
	}
	check(b.t, matchLines(got.String(), fmt.Sprintf("1 sized-0 %d \n 1 sized-1 0", batchBytes)))
}

func (b *broker) awaitSetting(topic, name, want string) {
	b.t.Helper()
	await(b.t, func(ctx context.Context) error {
		described, err := b.admin.DescribeTopicConfigs(ctx, topic)
		for _, resource := range described {
			for _, setting := range resource.Configs {
				if setting.Key == name {
					return same(topic+"'s "+name, []string{setting.MaybeValue()}, []string{want})
				}
			}
		}
		return errors.Join(err, fmt.Errorf("%s has no %s", topic, name))
	})
}
