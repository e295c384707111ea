package jvm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/tools/servers"
)

// workerSettings take the broker's address and the worker's own.
const workerSettings = `
bootstrap.servers=%s
listeners=http://%s
group.id=workers
key.converter=org.apache.kafka.connect.storage.StringConverter
value.converter=org.apache.kafka.connect.storage.StringConverter
exactly.once.source.support=enabled
config.storage.topic=connect-configs
config.storage.replication.factor=1
offset.storage.topic=connect-offsets
offset.storage.replication.factor=1
status.storage.topic=connect-status
status.storage.replication.factor=1
plugin.discovery=service_load
scheduled.rebalance.max.delay.ms=0
`

// The worker keeps its connectors and their positions in the broker alone, so
// after both restart it must go on where it was.
func TestConnectMovesAFileInAndOut(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.createTopic("file", 1, nil)
	classpath, err := servers.ConnectClasspath(t.Context())
	check(t, err)
	restAddr, err := servers.ReserveAddr()
	check(t, err)
	worker := startJava(t, classpath, "org.apache.kafka.connect.cli.ConnectDistributed",
		writeFile(t, fmt.Sprintf(workerSettings, b.Addr, restAddr)))

	// The source connector counts its position in characters and resumes in bytes.
	lines := slices.DeleteFunc(sampleLines(t), func(line string) bool { return utf8.RuneCountInString(line) != len(line) })
	half := len(lines) / 2
	in, out := writeFile(t, strings.Join(lines[:half], "\n")+"\n"), filepath.Join(t.TempDir(), "out")
	for name, settings := range map[string]map[string]string{
		"in": {
			"connector.class": "FileStreamSource", "file": in, "topic": "file",
			"exactly.once.support": "required",
			// After a full batch it holds back what it has read until the file grows.
			"batch.size": strconv.Itoa(len(lines)),
		},
		"out": {
			"connector.class": "FileStreamSink", "file": out, "topics": "file",
			"consumer.override.isolation.level": "read_committed",
		},
	} {
		await(t, func(ctx context.Context) error {
			check(t, worker.Running())
			return putConnector(ctx, restAddr, name, settings)
		})
	}
	awaitOutput := func(want []string) {
		t.Helper()
		await(t, func(context.Context) error {
			check(t, worker.Running())
			return same("the lines of the output file", readLines(t, out), want)
		})
	}
	awaitOutput(lines[:half])

	check(t, worker.Stop())
	check(t, b.Restart(t.Context()))
	check(t, os.WriteFile(in, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	check(t, worker.Restart(t.Context()))
	awaitOutput(lines)
	check(t, same("the records of the topic", values(b.read("file", kgo.ReadCommitted())), lines))
}

func putConnector(ctx context.Context, restAddr, name string, settings map[string]string) error {
	body, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	url := "http://" + restAddr + "/connectors/" + name + "/config"
	req, err := http.NewRequestWithContext(ctx, http.MethodPut, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusCreated {
		return nil
	}
	reason, err := io.ReadAll(resp.Body)
	return errors.Join(fmt.Errorf("creating connector %s: %s: %s", name, resp.Status, reason), err)
}
