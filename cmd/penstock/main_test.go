package main

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/config"
)

// asCommand makes the test binary behave as penstock, so that tests see real exit statuses and signals.
const asCommand = "RUN_AS_PENSTOCK"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	m.Run()
}

// command prepares penstock to run in a new directory that holds file as penstock.yaml.
func command(t *testing.T, file string, args ...string) *exec.Cmd {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute) // the test's own ends before a clean-up can stop a broker
	t.Cleanup(cancel)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Dir, cmd.Env = t.TempDir(), []string{asCommand + "=1"}
	if err := os.WriteFile(filepath.Join(cmd.Dir, "penstock.yaml"), []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	return cmd
}

func TestOutputAndExitStatus(t *testing.T) {
	for _, test := range []struct {
		file, args string
		status     int
		want       string
	}{
		{"node_id: 7", "config check penstock.yaml", 0, "\nnode_id: 7\n"},
		{"license_key: k", "config check penstock.yaml", 0, "note: license_key unlocks nothing"},
		{"\nnode_di: 7", "config check penstock.yaml", 1, `penstock.yaml:2: unknown key "node_di"; the nearest valid name is node_id`},
		{"", "config check absent.yaml", 1, "absent.yaml: no such file"},
		{"", "config check", 1, "penstock config check --help"},
		{"", "config chek penstock.yaml", 1, `unknown command "chek"`},
		{"", "archive flush", 1, "penstock archive flush --help"},
		{"", "archive stats", 1, `unknown command "stats"`},
		{"", "serve --help", 0, "--kafka-addr HOST:PORT"},
		{"", "serve --shards many", 1, `--shards: shards.count is "many"`},
		{"", "serve --port 1", 1, "unknown flag: --port"},
		{"", "serve penstock.yaml", 1, "penstock serve --help"},
		{"auth: {enabled: true}", "serve --config penstock.yaml", 1, "penstock.yaml:1: auth.enabled needs an entry in auth.superusers"},
		{"\ntls: {cert_file: c.pem, key_file: k.pem}", "config check penstock.yaml", 1, "penstock.yaml:2: tls.cert_file: open c.pem: no such file"},
	} {
		cmd := command(t, test.file, strings.Fields(test.args)...)
		output, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != test.status || !strings.Contains(string(output), test.want) {
			t.Errorf("penstock %s: %v, %q; want status %d and %q", test.args, err, output, test.status, test.want)
		}
	}
}

// signalOnOutput is a command's stderr. It calls signal at the first write, which serve makes only after it has begun
// to catch signals.
type signalOnOutput struct {
	log    bytes.Buffer
	signal func()
}

func (w *signalOnOutput) Write(p []byte) (int, error) {
	if w.log.Len() == 0 {
		w.signal()
	}
	return w.log.Write(p)
}

var onFreePorts = []string{"serve", "--config=penstock.yaml", "--shards=1", "--kafka-addr=127.0.0.1:0", "--http-addr=127.0.0.1:0", "--admin-addr=127.0.0.1:0"}

func checkJSONLines(t *testing.T, log string) {
	t.Helper()
	for line := range strings.Lines(log) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
}

func TestSignalShutsDownCleanly(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		cmd := command(t, "log: {format: json}\nlicense_key: k", onFreePorts...)
		stderr := &signalOnOutput{signal: func() {
			if err := cmd.Process.Signal(signal); err != nil {
				t.Error(err)
			}
		}}
		cmd.Stderr = stderr
		if err := cmd.Run(); err != nil {
			t.Fatalf("%v: %v\n%s", signal, err, &stderr.log)
		}
		checkJSONLines(t, stderr.log.String())
		if count := strings.Count(stderr.log.String(), "license_key unlocks nothing"); count != 1 {
			t.Errorf("the notice was logged %d times:\n%s", count, &stderr.log)
		}
	}
}

func TestFailedStartIsLogged(t *testing.T) {
	cmd := command(t, "log: {format: json}", append(onFreePorts, "--data-dir=penstock.yaml/data")...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), "not a directory") {
		t.Errorf("%v: %s", err, output)
	}
	checkJSONLines(t, string(output))
}

func TestSecondSignalExitsAtOnce(t *testing.T) {
	signals, exited := make(chan os.Signal), make(chan int)
	stopping := watchSignals(signals, slog.New(slog.DiscardHandler), func(status int) { exited <- status })
	signals <- syscall.SIGTERM
	<-stopping
	signals <- syscall.SIGINT
	if status := <-exited; status != 130 {
		t.Errorf("exit status %d, want 130", status)
	}
}

func TestLoggerFollowsTheLevel(t *testing.T) {
	var out bytes.Buffer
	logger := newLogger(&out, config.Log{Level: slog.LevelWarn, Format: config.LogText})
	logger.Info("hidden")
	logger.Warn("shown")
	if got := out.String(); strings.Contains(got, "hidden") || !strings.Contains(got, "level=WARN msg=shown") {
		t.Errorf("log is %q", got)
	}
}
