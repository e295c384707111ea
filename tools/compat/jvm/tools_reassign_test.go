package jvm

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/tools/servers"
)

func TestReassignPartitionsMovesOneWithItsRecords(t *testing.T) {
	t.Parallel()
	b := startCluster(t)
	classpath, err := servers.KafkaClasspath(t.Context())
	check(t, err)
	reassign := tool{t: t, classpath: classpath, mainClass: "org.apache.kafka.tools.reassign.ReassignPartitionsCommand", addr: b.Addr}

	const topic, partitions = "moved", 3
	b.createTopic(topic, partitions, nil)
	b.produce(spread(topic, partitions, "a", "b", "c")...)
	from, err := b.firstLeader(step(t), topic)
	check(t, err)
	to := from%int32(len(b.nodes)) + 1

	plan := "--reassignment-json-file " + writeFile(t, fmt.Sprintf(
		`{"version": 1, "partitions": [{"topic": %q, "partition": 0, "replicas": [%d]}]}`, topic, to))
	reassign.mentions(plan+" --execute", "Successfully started partition reassignment for moved-0")
	await(t, func(ctx context.Context) error {
		leader, err := b.firstLeader(ctx, topic)
		return errors.Join(err, same("the leader", []int32{leader}, []int32{to}))
	})
	reassign.mentions(plan+" --verify", "Reassignment of partition moved-0 is completed.")
	reassign.prints("--list", "No partition reassignments found.")

	b.produce(spread(topic, partitions, "d", "e", "f")...)
	var values []string
	for _, record := range b.read(topic, kgo.ReadCommitted()) {
		values = append(values, string(record.Value))
	}
	check(t, same("the records", values, []string{"a", "d", "b", "e", "c", "f"}))
}

// firstLeader returns the node that leads a topic's partition 0.
func (b *broker) firstLeader(ctx context.Context, topic string) (int32, error) {
	metadata, err := b.admin.Metadata(ctx, topic)
	return metadata.Topics[topic].Partitions[0].Leader, err
}
