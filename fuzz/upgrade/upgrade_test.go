package upgrade

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/archive/mirror"
	"github.com/penstock-io/penstock/tools/servers"
)

var (
	release = flag.String("release", "", "first add a fixture of this name")
	binary  = flag.String("binary", "", "the absolute path of the penstock to run, such as a release's; by default this tree's")
)

const fixtureSuffix = ".tar.zst"

func TestEveryReleaseOpensWhole(t *testing.T) {
	if *release != "" {
		writeFixture(t, filepath.Join("testdata", *release+fixtureSuffix))
	}
	fixtures := must(filepath.Glob("testdata/*" + fixtureSuffix))(t)
	if len(fixtures) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, fixture := range fixtures {
		name := strings.TrimSuffix(filepath.Base(fixture), fixtureSuffix)
		t.Run(name, func(t *testing.T) { open(t, fixture, func(*testing.T, string) {}) })
		t.Run(name+" from its backup", func(t *testing.T) { open(t, fixture, restoreMetadata) })
	}
}

func open(t *testing.T, fixture string, prepare func(t *testing.T, dir string)) {
	dir := t.TempDir()
	unpack(t, fixture, dir)
	prepare(t, dir)
	var want contents
	check(t, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, contentsFile)))(t), &want))
	b := start(t, dir, string(must(os.ReadFile(filepath.Join(dir, configFile)))(t)))

	b.checkTopics(want)
	b.checkOpenTransaction(want)
	b.checkRecords(want)
	b.checkOffsetsAndSchema(want)
	b.checkAccess(want)
	b.checkWrites(want)
	b.checkTable(len(want.Topics[icebergTopic].Records) + 1)
	check(t, b.Stop())
	run(t, dir, "wal", "verify", "--data-dir", "data")
}

// restoreMetadata dates the backup again, since a restore refuses one that is ahead of the clock.
func restoreMetadata(t *testing.T, dir string) {
	file := filepath.Join(dir, backupFile)
	backup := must(mirror.DecodeBackup(file, must(os.ReadFile(file))(t)))(t)
	backup.SavedAt = longAgo
	check(t, os.WriteFile(file, must(backup.Encode())(t), 0o600))
	check(t, os.RemoveAll(filepath.Join(dir, "data", "meta")))
	run(t, dir, "metadata", "restore", backupFile, "--yes", "--config", configFile, "--data-dir", "data")
}

func run(t *testing.T, dir string, args ...string) {
	cmd := exec.CommandContext(t.Context(), penstock(t), args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", args, err, output)
	}
}

func (b *broker) checkTopics(want contents) {
	metadata := must(b.kafka.Metadata(b.ctx))(b.t)
	metadata.Topics.FilterInternal()
	if names := metadata.Topics.Names(); metadata.Cluster != want.ClusterID || !slices.Equal(names, slices.Sorted(maps.Keys(want.Topics))) {
		b.t.Fatalf("cluster %s has the topics %v", metadata.Cluster, names)
	}
	for name, topic := range want.Topics {
		found := metadata.Topics[name]
		if id := fmt.Sprintf("%x", found.ID[:]); id != topic.ID || len(found.Partitions) != len(topic.Ends) {
			b.t.Errorf("%s has the id %s and %d partitions", name, id, len(found.Partitions))
		}
		settings := map[string]string{}
		for _, setting := range must(b.kafka.DescribeTopicConfigs(b.ctx, name))(b.t)[0].Configs {
			if _, set := topic.Settings[setting.Key]; set {
				settings[setting.Key] = setting.MaybeValue()
			}
		}
		if !maps.Equal(settings, topic.Settings) {
			b.t.Errorf("%s has the settings %v, want %v", name, settings, topic.Settings)
		}
	}
}

// checkOpenTransaction has its producer start again, which aborts it unless its timeout already has.
func (b *broker) checkOpenTransaction(want contents) {
	_, _, err := b.client(servers.Superuser, kgo.TransactionalID(openTransaction)).ProducerID(b.ctx)
	check(b.t, err)
	b.await("one marker in each partition of the open transaction", func() bool {
		return slices.EqualFunc(b.ends(transactionTopic), want.Topics[transactionTopic].Ends, func(now, then int64) bool { return now == then+1 })
	})
}

func (b *broker) checkRecords(want contents) {
	for name, topic := range want.Topics {
		if ends := b.ends(name); name != transactionTopic && !slices.Equal(ends, topic.Ends) {
			b.t.Fatalf("%s ends at %v, want %v", name, ends, topic.Ends)
		}
		b.compare(name, b.read(servers.Superuser, name, topic.Ends, kgo.ReadUncommitted()), topic.Records)
		committed := slices.DeleteFunc(slices.Clone(topic.Records), func(r record) bool { return r.Uncommitted })
		b.compare(name+", committed", b.read(servers.Superuser, name, topic.Ends, kgo.ReadCommitted()), committed)
	}
}

func (b *broker) compare(what string, got, want []record) {
	if want = sortRecords(want); !slices.EqualFunc(got, want, record.same) {
		b.t.Errorf("%s has\n%+v\nwant\n%+v", what, got, want)
	}
}

func (b *broker) checkOffsetsAndSchema(want contents) {
	offsets := map[int32]int64{}
	for partition, offset := range must(b.kafka.FetchOffsets(b.ctx, group))(b.t)[plainTopic] {
		offsets[partition] = offset.At
	}
	if !maps.Equal(offsets, want.Offsets) {
		b.t.Errorf("the group is at %v, want %v", offsets, want.Offsets)
	}
	if schema := must(b.registry.SchemaByVersion(b.ctx, subject, -1))(b.t); schema.ID != want.SchemaID || schema.Schema.Schema != want.Schema {
		b.t.Errorf("the schema is %+v", schema)
	}
}

func (b *broker) checkAccess(want contents) {
	plain := want.Topics[plainTopic]
	b.compare("what the user may read", b.read(user, plainTopic, plain.Ends, kgo.ReadUncommitted()), plain.Records)
	if err := b.client(user).ProduceSync(b.ctx, &kgo.Record{Topic: compactedTopic}).FirstErr(); err == nil ||
		!errors.Is(err, kerr.TopicAuthorizationFailed) && !errors.Is(err, kerr.ClusterAuthorizationFailed) {
		b.t.Errorf("a write without the right: %v", err)
	}
	quotas := must(b.kafka.DescribeClientQuotas(b.ctx, false, nil))(b.t)
	if len(quotas) != 1 || *quotas[0].Entity[0].Name != user || !slices.Equal(quotas[0].Values, kadm.ClientQuotaValues{{Key: quotaKey, Value: quotaRate}}) {
		b.t.Errorf("the quotas are %+v", quotas)
	}
}

// checkWrites has a new producer go on where each topic ends.
func (b *broker) checkWrites(want contents) {
	client := b.client(servers.Superuser)
	for name, topic := range want.Topics {
		end, r := b.ends(name)[0], &kgo.Record{Topic: name, Key: []byte("new"), Value: topic.Records[0].Value, Timestamp: longAgo}
		check(b.t, client.ProduceSync(b.ctx, r).FirstErr())
		if r.Offset != end || slices.ContainsFunc(topic.Records, func(old record) bool { return old.ProducerID >= r.ProducerID }) {
			b.t.Errorf("%s, which ended at %d, took a record at %d from producer %d", name, end, r.Offset, r.ProducerID)
		}
	}
}

// checkTable commits on top of the old table, which must then have every record once.
func (b *broker) checkTable(rows int) {
	must(b.admin.FlushArchive(b.ctx, icebergTopic))(b.t)
	request := must(http.NewRequestWithContext(b.ctx, http.MethodGet, "http://"+b.AdminAddr+"/iceberg/v1/namespaces/shop/tables/orders", nil))(b.t)
	request.SetBasicAuth(servers.Superuser, password)
	response, err := http.DefaultClient.Do(request)
	check(b.t, err)
	defer response.Body.Close()
	var table struct {
		Metadata struct {
			Current   int64 `json:"current-snapshot-id"`
			Snapshots []struct {
				ID      int64             `json:"snapshot-id"`
				Summary map[string]string `json:"summary"`
			} `json:"snapshots"`
		} `json:"metadata"`
	}
	check(b.t, json.NewDecoder(response.Body).Decode(&table))
	total := ""
	for _, snapshot := range table.Metadata.Snapshots {
		if snapshot.ID == table.Metadata.Current {
			total = snapshot.Summary["total-records"]
		}
	}
	if total != strconv.Itoa(rows) {
		b.t.Errorf("the table has %q rows, want %d", total, rows)
	}
}
