package stock

import (
	"bytes"
	"context"
	"io"
	"os/exec"
	"strconv"
	"strings"
)

// Librdkafka is librdkafka, through the kcat on the path.
type Librdkafka struct{}

// Produce implements Client.
func (Librdkafka) Produce(ctx context.Context, job Job) error {
	lines := eventLines()
	passes := make([]io.Reader, job.Passes)
	for i := range passes {
		passes[i] = bytes.NewReader(lines)
	}
	cmd := kcat(ctx, job, "-P", "-t", job.Topic)
	cmd.Stdin = io.MultiReader(passes...)
	_, err := output(cmd)
	return err
}

// Consume implements Client. kcat prints an empty line for each record.
func (Librdkafka) Consume(ctx context.Context, job Job) (int64, error) {
	lines, err := output(kcat(ctx, job, "-c", strconv.FormatInt(job.Records(), 10),
		"-f", `\n`, "-X", "auto.offset.reset=earliest", "-G", job.Topic, job.Topic))
	return int64(strings.Count(lines, "\n")), err
}

func kcat(ctx context.Context, job Job, args ...string) *exec.Cmd {
	connection := []string{"-b", job.Addr}
	if job.CAFile != "" {
		connection = append(connection, "-X", "security.protocol=ssl", "-X", "ssl.ca.location="+job.CAFile)
	}
	return exec.CommandContext(ctx, "kcat", append(connection, args...)...)
}
