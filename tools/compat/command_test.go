package compat

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"

	"github.com/penstock-io/penstock/tools/servers"
)

// runProducer runs a client that reads "key TAB value" lines.
func runProducer(cmd *exec.Cmd, records []record) error {
	var stdin strings.Builder
	for _, r := range records {
		fmt.Fprintf(&stdin, "%s\t%s\n", r.key, r.value)
	}
	cmd.Stdin = strings.NewReader(stdin.String())
	_, err := output(cmd)
	return err
}

// runConsumer runs a client that prints "partition TAB key TAB value" lines,
// each after the given prefix.
func runConsumer(cmd *exec.Cmd, prefix string) ([]record, error) {
	stdout, err := output(cmd)
	if err != nil {
		return nil, err
	}
	var records []record
	for line := range strings.Lines(stdout) {
		fields := strings.SplitN(strings.TrimSuffix(strings.TrimPrefix(line, prefix), "\n"), "\t", 3)
		partition, err := strconv.Atoi(fields[0])
		if err != nil || len(fields) != 3 {
			return nil, fmt.Errorf("the consumer printed %q", line)
		}
		records = append(records, record{partition: partition, key: fields[1], value: fields[2]})
	}
	return records, nil
}

func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := servers.Run(cmd); err != nil {
		return "", fmt.Errorf("%s, after %d lines of output: %w\n%s", cmd.Args[0], strings.Count(stdout.String(), "\n"), err, &stderr)
	}
	return stdout.String(), nil
}
