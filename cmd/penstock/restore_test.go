package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestRestoreBringsBackWhatWasExported(t *testing.T) {
	store, dataDir := fmt.Sprintf("storage: {mode: shared_fs, durable: {root: %q}}\n", t.TempDir()), filepath.Join(t.TempDir(), "new")
	run := func(status int, want string, args ...string) {
		t.Helper()
		cmd := command(t, store, append(args, "--config=penstock.yaml")...)
		output, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(output), want) {
			t.Fatalf("%s: %v, %q; want status %d and %q", args, err, output, status, want)
		}
	}
	connect := func(addr string, options ...kgo.Opt) *kgo.Client {
		t.Helper()
		client, err := kgo.NewClient(append(options, kgo.SeedBrokers(addr))...)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(client.Close)
		return client
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	run(1, "cannot restore", "restore", "--data-dir", dataDir)

	kafkaAddr, adminAddr, stop := startServing(t, store)
	producer := connect(kafkaAddr, kgo.DefaultProduceTopic("orders"), kgo.AllowAutoTopicCreation())
	if err := producer.ProduceSync(ctx, kgo.StringRecord("kept")).FirstErr(); err != nil {
		t.Fatal(err)
	}
	run(0, "a single broker, without the write buffer", "cluster", "status", "--admin-addr", adminAddr)
	run(0, "orders", "archive", "flush", "orders", "--admin-addr", adminAddr)
	stop()

	run(0, "records that had not reached the store are lost", "restore", "--data-dir", dataDir)
	run(1, "must be empty", "restore", "--data-dir", dataDir)
	kafkaAddr, _, stop = startServing(t, store+"data_dir: "+dataDir)
	defer stop()
	fetches := connect(kafkaAddr, kgo.ConsumeTopics("orders")).PollFetches(ctx)
	if records := fetches.Records(); len(records) != 1 || string(records[0].Value) != "kept" {
		t.Errorf("read %v, %v", records, fetches.Err())
	}
}
