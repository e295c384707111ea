package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/config"
)

func TestStatusTable(t *testing.T) {
	got := statusTable([]archive.Status{
		{Topic: "clicks", Kind: config.Flat, Table: "left.over", LocalBytes: 512},
		{
			Topic: "orders", Kind: config.Iceberg, Catalog: "lake", Table: "shop.orders", Path: "s3://b/\tx",
			LagOffsets: 12345, LagBytes: 1536, UnexportedBytes: 5 << 20, LocalBytes: 20 << 30, StoredBytes: 3 << 40,
			Error: "refusé\n\x1b[2J\u009b\u202e",
		},
	})
	want := `TOPIC   KIND     LAG OFFSETS  LAG      UNEXPORTED  LOCAL   STORED   TABLE             PATH
clicks  FLAT     0            0 B      0 B         512 B   0 B      -                 (the local segments)
orders  ICEBERG  12,345       1.5 KiB  5.0 MiB     20 GiB  3.0 TiB  lake:shop.orders  s3://b/\tx

orders is failing: refusé\n\x1b[2J\u009b\u202e
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

// startServing runs serve until stop, or the end of the test, and returns its addresses.
func startServing(t *testing.T, file string) (kafkaAddr, adminAddr string, stop func()) {
	t.Helper()
	kafkaAddr, _, adminAddr, stop = startServingAll(t, file)
	return kafkaAddr, adminAddr, stop
}

func startServingAll(t *testing.T, file string) (kafkaAddr, httpAddr, adminAddr string, stop func()) {
	t.Helper()
	cmd := command(t, file, onFreePorts...)
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	stop = sync.OnceFunc(func() {
		signalErr := cmd.Process.Signal(syscall.SIGTERM)
		rest, readErr := io.ReadAll(log)
		if err := errors.Join(signalErr, readErr, cmd.Wait()); err != nil {
			t.Errorf("%v: %s", err, rest)
		}
	})
	t.Cleanup(stop)
	addresses := regexp.MustCompile(`msg=serving kafka=(\S+) .*http=(\S+) admin=(\S+)`)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if found := addresses.FindStringSubmatch(lines.Text()); found != nil {
			return found[1], found[2], found[3], stop
		}
		t.Log(lines.Text())
	}
	t.Fatal("the broker did not start")
	return "", "", "", nil
}

func TestFlushAndStatusAgainstABroker(t *testing.T) {
	kafkaAddr, adminAddr, stop := startServing(t, "topic_defaults: {bufstream.archive.kind: parquet}")
	run := func(args string, status int, want string) []byte {
		t.Helper()
		file := "admin.listen_addr: " + adminAddr + "\nlicense_key: ${ONLY_THE_BROKER_HAS_THIS}"
		cmd := command(t, file, strings.Fields("archive "+args)...)
		output, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(output), want) {
			t.Fatalf("archive %s: %v, %q; want status %d and %q", args, err, output, status, want)
		}
		return output
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(kafkaAddr), kgo.DefaultProduceTopic("orders"), kgo.AllowAutoTopicCreation())
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	if err := producer.ProduceSync(t.Context(), kgo.StringRecord("a"), kgo.StringRecord("b")).FirstErr(); err != nil {
		t.Fatal(err)
	}

	run("status --json --config penstock.yaml", 0, `"lag_offsets": 2,`)
	var flushed archive.Status
	err = json.Unmarshal(run("flush orders --json --admin-addr "+adminAddr, 0, ""), &flushed)
	if err != nil || flushed.Kind != config.Parquet || flushed.LagOffsets != 0 || flushed.StoredBytes == 0 {
		t.Errorf("flushed %+v, %v", flushed, err)
	}
	run("status --config penstock.yaml", 0, flushed.Path)
	run("flush orders --config penstock.yaml", 0, "PARQUET")
	run("flush odrers --config penstock.yaml", 1, `cannot flush "odrers": there is no such topic`)
	run("flush a/b --config penstock.yaml", 1, "a/b")
	run("status --admin-addr "+kafkaAddr, 1, "this is not its admin listener")
	stop()
	run("status --config penstock.yaml", 1, "cannot reach the broker's admin listener at "+adminAddr)
}
