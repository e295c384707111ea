package stock

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/penstock-io/penstock/tools/servers"
)

// consumedColumn heads the count in ConsumerPerformance's table.
const consumedColumn = "data.consumed.in.nMsg"

// Java is Kafka's own ProducerPerformance and ConsumerPerformance.
type Java struct{}

// Produce implements Client. The tool picks its events at random.
func (Java) Produce(ctx context.Context, job Job) error {
	payloads := filepath.Join(job.Dir, "events.json")
	if _, err := os.Stat(payloads); err != nil {
		if err := os.WriteFile(payloads, eventLines(), 0o600); err != nil {
			return err
		}
	}
	_, err := runTool(ctx, "ProducerPerformance", job, "--throughput", "-1", "--payload-file", payloads)
	return err
}

// Consume implements Client.
func (Java) Consume(ctx context.Context, job Job) (int64, error) {
	table, err := runTool(ctx, "ConsumerPerformance", job, "--group", job.Topic)
	if err != nil {
		return 0, err
	}
	return parseConsumed(table)
}

func runTool(ctx context.Context, tool string, job Job, args ...string) (string, error) {
	args = append(args, "--bootstrap-server", job.Addr, "--topic", job.Topic, "--num-records", strconv.FormatInt(job.Records(), 10))
	if job.CAFile != "" {
		path := filepath.Join(job.Dir, "tls.properties")
		properties := "security.protocol=SSL\nssl.truststore.type=PEM\nssl.truststore.location=" + job.CAFile + "\n"
		if err := os.WriteFile(path, []byte(properties), 0o600); err != nil {
			return "", err
		}
		args = append(args, "--command-config", path)
	}
	cmd, err := servers.Java(ctx, "org.apache.kafka.tools."+tool, args...)
	if err != nil {
		return "", err
	}
	return output(cmd)
}

// parseConsumed reads the last line. Warnings may precede it and the headings.
func parseConsumed(table string) (int64, error) {
	column, cells := -1, []string(nil)
	for line := range strings.Lines(table) {
		cells = strings.Split(strings.TrimSpace(line), ", ")
		column = max(column, slices.Index(cells, consumedColumn))
	}
	if column < 0 || column >= len(cells) {
		return 0, fmt.Errorf("ConsumerPerformance printed no count: %q", table)
	}
	return strconv.ParseInt(cells[column], 10, 64)
}
