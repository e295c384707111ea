package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/cmd/penstock/internal/trial"
	"github.com/penstock-io/penstock/tools/servers"
)

func TestBenchRefusesWhatItCannotRun(t *testing.T) {
	nobody, err := servers.ReserveAddr()
	if err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]string{
		"":                               "cannot use the broker at " + nobody,
		"-w nonsense":                    "choose from defaults, small-1",
		"-w latency --producers 2":       "--producers makes a custom workload",
		"--value-bytes 15":               "--value-bytes must be from 16",
		"--acks 0":                       "it takes all or 1",
		"--idempotent --acks 1":          "needs --acks all",
		"--max-bytes lots":               "it takes a size",
		"--max-bytes 1MiB":               "--max-bytes must be at least 16640000",
		"--rate -5":                      "--rate must be at least 4",
		"--runs 0":                       "--runs must be from 1",
		"--versus=":                      "--versus is empty",
		"--names one --versus " + nobody: "one name for each broker",
	} {
		cmd := newRootCommand()
		cmd.SetArgs(strings.Fields("bench --kafka-addr " + nobody + " " + args))
		if err := cmd.Execute(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestBenchComparesThroughTLSAndKeepsTheLoginToItself(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ca, err := servers.WriteCertificates(t.TempDir())
	check(err)
	self, err := os.Executable()
	check(err)
	t.Setenv(asCommand, "1")
	broker, err := servers.StartPenstock(t.Context(), servers.PenstockOptions{
		Dir: t.TempDir(), Shards: 1, Binary: self, Security: servers.Security{TLS: &ca, RootPassword: "hunter2"},
	})
	check(err)
	defer func() { check(broker.Kill()) }()

	// Requests are larger than a TLS record, and than what is encrypted at once.
	cmd := command(t, "", "bench", "--kafka-addr", broker.Addr, "--versus", broker.Addr, "--names", "<b>new,old", "--json", "--report", "out.html",
		"--tls-ca", ca.CAFile, "--user", servers.Superuser, "--runs", "1", "--warm-up", "0", "--duration", "1m", "--max-bytes", "16MiB", "--rate", "100000",
		"--partitions", "2", "--producers", "2", "--in-flight", "2", "--batch-records", "300", "--consumers", "2")
	var notes strings.Builder
	cmd.Env, cmd.Stderr = append(cmd.Env, passwordVariable+"=hunter2"), &notes
	output, err := cmd.Output()
	if err != nil || !strings.Contains(notes.String(), "at most 32 MiB each in all") {
		t.Fatalf("%v: %s", err, &notes)
	}
	var report trial.Report
	check(json.Unmarshal(output, &report))
	for i, name := range []string{"<b>new", "old"} {
		want := trial.Broker{Name: name, Addr: broker.Addr, Nodes: 1, TLS: true, SASL: true}
		if got := report.Workloads[0].Results[i].TopRate.Runs[0].RecordsReadBack; report.Brokers[i] != want || got != 54*300 {
			t.Errorf("%+v read back %d records; want %+v, and the 54 requests that fit", report.Brokers[i], got, want)
		}
	}
	page, err := os.ReadFile(filepath.Join(cmd.Dir, "out.html"))
	check(err)
	if all := string(page) + string(output) + notes.String(); strings.Contains(all, "hunter2") || !strings.Contains(string(page), "&lt;b&gt;new and old") {
		t.Errorf("the password is shown, or a name is not:\n%s", all)
	}
}
