// Package stock drives ordinary Kafka clients with their default settings. The
// only settings given are that a consumer starts from the beginning, and whom to
// trust for TLS.
//
// Child processes inherit the caller's processors. The package measures nothing.
package stock

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/penstock-io/penstock/bench/events"
	"github.com/penstock-io/penstock/tools/servers"
)

// Client is a client library, or the tools that come with it.
type Client interface {
	// Produce returns once all of the job's records have been acknowledged.
	Produce(ctx context.Context, job Job) error
	// Consume reads the topic as a group of one, until it has as many records as
	// the job or more, and returns their number.
	Consume(ctx context.Context, job Job) (int64, error)
}

// Job is the work for a client: JSON events without keys.
type Job struct {
	Addr   string
	CAFile string // if set, Addr speaks TLS, with a certificate from this authority
	Topic  string // also the consumer's group
	Passes int    // over all the events
	Dir    string // for the client's files
}

// Records is the number of records in the job.
func (j Job) Records() int64 { return int64(j.Passes) * events.Count }

// PayloadBytes is their size.
func (j Job) PayloadBytes() (size int64) {
	for _, event := range events.All() {
		size += int64(len(event))
	}
	return size * int64(j.Passes)
}

// eventLines is one pass, with a newline after each event.
func eventLines() []byte { return append(bytes.Join(events.All(), []byte("\n")), '\n') }

// output runs a command and returns what it printed.
func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := servers.Run(cmd); err != nil {
		return "", fmt.Errorf("%s: %w: %.1000s", cmd.Args[0], err, stderr.String())
	}
	return stdout.String(), nil
}
