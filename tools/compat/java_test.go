package compat

import (
	"context"
	"os/exec"
	"strconv"

	"github.com/penstock-io/penstock/tools/servers"
)

func javaProduce(ctx context.Context, to target, compression codec, records []record) error {
	cmd, err := consoleTool(ctx, "org.apache.kafka.tools.ConsoleProducer", to,
		"--compression-codec", compression.String(), "--reader-property", "parse.key=true")
	if err != nil {
		return err
	}
	return runProducer(cmd, records)
}

func javaConsume(ctx context.Context, from target, count int) ([]record, error) {
	cmd, err := consoleTool(ctx, "org.apache.kafka.tools.consumer.ConsoleConsumer", from,
		"--group", from.group, "--from-beginning", "--max-messages", strconv.Itoa(count),
		"--formatter-property", "print.partition=true", "--formatter-property", "print.key=true")
	if err != nil {
		return nil, err
	}
	return runConsumer(cmd, "Partition:")
}

func consoleTool(ctx context.Context, mainClass string, at target, args ...string) (*exec.Cmd, error) {
	cmd, err := servers.Java(ctx, mainClass, append(args, "--bootstrap-server", at.addr, "--topic", at.topic)...)
	if err != nil {
		return nil, err
	}
	// These runs are too short to repay the optimizing compiler.
	cmd.Env = append(cmd.Environ(), "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
	return cmd, nil
}
