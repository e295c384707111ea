package compat

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/tools/servers"
)

func TestEnginesQueryATopicWithNoConfiguration(t *testing.T) {
	if *againstKafka {
		t.Skip("Kafka has no tables")
	}
	t.Parallel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	engines, err := pythonWith("python/requirements-engines.txt")
	check(err)
	server, err := servers.StartPenstock(t.Context(), servers.PenstockOptions{Dir: t.TempDir()})
	check(err)
	defer func() { check(server.Stop()) }()
	producer, err := kgo.NewClient(kgo.SeedBrokers(server.Addr), kgo.DefaultProduceTopic("orders"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	check(err)
	defer producer.Close()
	_, err = kadm.NewClient(producer).CreateTopic(t.Context(), 2, 1, map[string]*string{
		"bufstream.archive.kind": new("ICEBERG"), "bufstream.archive.iceberg.catalog": new("local"), "bufstream.archive.iceberg.table": new("shop.orders"),
	}, "orders")
	check(err)
	archive := func(records ...*kgo.Record) (directory string) {
		check(producer.ProduceSync(t.Context(), records...).FirstErr())
		status, err := admin.NewClient(server.AdminAddr, admin.Access{}).FlushArchive(t.Context(), "orders")
		check(err)
		return strings.TrimPrefix(status.Path, "file://")
	}

	at := time.Now().Truncate(time.Millisecond)
	archive(
		&kgo.Record{Partition: 0, Timestamp: at, Key: nil, Value: []byte{}},
		&kgo.Record{Partition: 1, Timestamp: at, Key: []byte{}, Value: nil},
	)
	// Times of arrival are whole seconds.
	between := time.Now().Truncate(time.Second).Add(time.Second)
	time.Sleep(time.Until(between) + 100*time.Millisecond)
	directory := archive(&kgo.Record{Partition: 1, Timestamp: at, Key: []byte("k"), Value: []byte{0, 0xff}, Headers: []kgo.RecordHeader{
		{Key: "a", Value: []byte("1")}, {Key: "b"}, {Key: "a", Value: []byte{}},
	}})
	ms := strconv.FormatInt(at.UnixMilli(), 10)
	want := []string{
		"0/0 at " + ms + ": None=b'' []",
		"1/0 at " + ms + ": b''=None []",
		"1/1 at " + ms + `: b'k'=b'\x00\xff' [('a', b'1'), ('b', None), ('a', b'')]`,
	}

	cmd := exec.CommandContext(t.Context(), engines.program, "python/query.py",
		"http://"+server.AdminAddr+"/iceberg", "shop.orders", directory, strconv.FormatInt(between.UnixMilli(), 10))
	cmd.Env = append(cmd.Environ(), engines.env...)
	printed, err := output(cmd)
	check(err)
	var got struct {
		Table, Recent, Pattern, Pruned []string
		TableFiles, RecentFiles        int
		Unpruned                       string
	}
	check(json.Unmarshal([]byte(printed), &got))
	if !slices.Equal(got.Table, want) || got.TableFiles != 3 {
		t.Errorf("pyiceberg reads %q from %d files, want %q from 3", got.Table, got.TableFiles, want)
	}
	if !slices.Equal(got.Recent, want[2:]) || got.RecentFiles != 1 {
		t.Errorf("with a filter on the time of arrival it reads %q from %d files, want %q from 1", got.Recent, got.RecentFiles, want[2:])
	}
	if !slices.Equal(got.Pattern, want) {
		t.Errorf("DuckDB reads %q, want %q", got.Pattern, want)
	}
	if !slices.Equal(got.Pruned, want) || !strings.Contains(got.Unpruned, "spoiled.parquet") {
		t.Errorf("beside a spoiled partition it reads %q with a filter, and without one fails with %q", got.Pruned, got.Unpruned)
	}
}
