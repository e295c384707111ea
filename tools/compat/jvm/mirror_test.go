package jvm

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/tools/servers"
)

// mirrorSettings take the two brokers' addresses. They are those of a
// migration: topics keep their names, and groups their positions.
const mirrorSettings = `
clusters=old,new
old.bootstrap.servers=%s
new.bootstrap.servers=%s
old->new.enabled=true
old->new.topics=events
replication.policy.class=org.apache.kafka.connect.mirror.IdentityReplicationPolicy
sync.group.offsets.enabled=true
offset.lag.max=0

replication.factor=1
checkpoints.topic.replication.factor=1
heartbeats.topic.replication.factor=1
offset-syncs.topic.replication.factor=1
config.storage.replication.factor=1
offset.storage.replication.factor=1
status.storage.replication.factor=1

emit.checkpoints.interval.seconds=1
sync.group.offsets.interval.seconds=1
new.offset.flush.interval.ms=1000
new.plugin.discovery=service_load
`

func TestMirrorMakerCopiesATopicAndItsGroupFromKafka(t *testing.T) {
	t.Parallel()
	const topic, partitions, deleted = "events", 3, 100
	source, target := startKafka(t), startBroker(t)
	source.createTopic(topic, partitions, map[string]*string{"retention.ms": new("86400000")})
	records := spread(topic, partitions, sampleLines(t)...)
	for i, record := range records {
		record.Key = []byte(strconv.Itoa(i))
		record.Headers = []kgo.RecordHeader{{Key: "length", Value: []byte(strconv.Itoa(len(record.Value)))}}
	}
	source.produce(records[:len(records)/2]...)

	// The copy lacks the deleted records, so its offsets differ, and the
	// group's must be translated.
	trimmed, err := source.admin.DeleteRecords(step(t), offsets{deleted, deleted, deleted}.of(topic))
	check(t, errors.Join(err, trimmed.Error()))
	translate := func(at offsets) offsets { return offsets{at[0] - deleted, at[1] - deleted, at[2] - deleted} }
	position := source.awaitSettled(topic)
	source.commit("readers", topic, position)

	classpath, err := servers.ConnectClasspath(t.Context())
	check(t, err)
	startJava(t, classpath, "org.apache.kafka.connect.mirror.MirrorMaker",
		writeFile(t, fmt.Sprintf(mirrorSettings, source.Addr, target.Addr)), "--clusters", "new")
	target.awaitCommitted("readers", topic, translate(position))
	target.awaitSetting(topic, "retention.ms", "86400000")

	source.produce(records[len(records)/2:]...)
	ends := translate(source.awaitSettled(topic))
	await(t, func(context.Context) error {
		return same("the end offsets of the copy", target.awaitSettled(topic), ends)
	})
	check(t, same("the records of the copy",
		contents(target.read(topic, kgo.ReadCommitted())), contents(source.read(topic, kgo.ReadCommitted()))))

	source.commit("readers", topic, source.awaitSettled(topic))
	target.awaitCommitted("readers", topic, ends)
}

// contents is all of each record that a copy keeps.
func contents(records []*kgo.Record) (all []string) {
	for _, r := range records {
		all = append(all, fmt.Sprintf("%d %d %q %q %q", r.Partition, r.Timestamp.UnixMilli(), r.Key, r.Value, r.Headers))
	}
	return all
}
