package backup

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/tools/servers"
)

const patience = 2 * time.Minute

type broker struct {
	*servers.Process
	t   *testing.T
	ctx context.Context
}

func start(t *testing.T, config string) *broker {
	ctx, cancel := context.WithTimeout(t.Context(), 5*patience)
	t.Cleanup(cancel)
	p, err := servers.StartPenstock(ctx, servers.PenstockOptions{Dir: t.TempDir(), Shards: 1, Config: config + "\n"})
	check(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(p.LogTail())
		}
		_ = p.Kill() // it may have been stopped
	})
	return &broker{p, t, ctx}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run runs a command with the broker's configuration, and expects an exit status and a piece of output.
func (b *broker) run(status int, want string, args ...string) string {
	b.t.Helper()
	cmd := exec.CommandContext(b.ctx, b.Command()[0], append(args, "--config", b.ConfigPath(), "--data-dir", b.DataDir)...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(output), want) {
		b.t.Fatalf("%s: %v; want status %d and %q in\n%s", args, err, status, want, output)
	}
	return string(output)
}

func (b *broker) backUp() string {
	file := filepath.Join(b.t.TempDir(), "metadata.backup")
	b.run(0, "Saved the metadata", "metadata", "backup", file)
	return file
}

// lose removes a part of the data directory.
func (b *broker) lose(part string) { check(b.t, os.RemoveAll(filepath.Join(b.DataDir, part))) }

func (b *broker) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.Addr), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(50*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond))...)
	check(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

func (b *broker) kafka() *kadm.Client { return kadm.NewClient(b.client()) }

func (b *broker) create(topic string, partitions int32) (id string) {
	created, err := b.kafka().CreateTopic(b.ctx, partitions, 1, nil, topic)
	check(b.t, err)
	return meta.TopicID(created.ID).String()
}

// write has a new producer add a record to each partition.
func (b *broker) write(topic string, partitions int32, value string) {
	client := b.client()
	defer client.Close()
	for partition := range partitions {
		check(b.t, client.ProduceSync(b.ctx, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)}).FirstErr())
	}
}

// expect reads a topic whose records are given as partition:value, in order.
func (b *broker) expect(topic string, want ...string) (records []*kgo.Record) {
	b.t.Helper()
	client := b.client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer client.Close()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	for len(records) < len(want) && ctx.Err() == nil {
		records = append(records, client.PollFetches(ctx).Records()...)
	}
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return int(a.Partition - b.Partition) })
	var got []string
	for _, r := range records {
		got = append(got, fmt.Sprintf("%d:%s", r.Partition, r.Value))
	}
	if !slices.Equal(got, want) {
		b.t.Fatalf("%s has %v, want %v", topic, got, want)
	}
	return records
}

// rising fails unless each record has a higher leader epoch and producer id than the one before.
func (b *broker) rising(records ...*kgo.Record) {
	b.t.Helper()
	for i, r := range records[1:] {
		if before := records[i]; r.LeaderEpoch <= before.LeaderEpoch || r.ProducerID <= before.ProducerID {
			b.t.Errorf("%q has epoch %d and producer %d, after %d and %d", r.Value, r.LeaderEpoch, r.ProducerID, before.LeaderEpoch, before.ProducerID)
		}
	}
}

func (b *broker) admin() *admin.Client { return admin.NewClient(b.AdminAddr, admin.Access{}) }

func (b *broker) await(what string, done func(cluster.Status) bool) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		status, err := b.admin().ClusterStatus(b.ctx)
		if err == nil && done(status) {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s: %+v, %v", what, status, err)
		}
	}
}

func (b *broker) restart() {
	check(b.t, b.Restart(b.ctx))
	b.await("the admin routes", func(cluster.Status) bool { return true })
}
