package compat

import (
	"context"
	"os/exec"
	"strconv"
)

func kcatProduce(ctx context.Context, to target, compression codec, records []record) error {
	return runProducer(exec.CommandContext(ctx, "kcat", "-b", to.addr, "-P", "-t", to.topic,
		"-K", `\t`, "-X", "compression.codec="+compression.String(), "-X", "linger.ms=100"), records)
}

func kcatConsume(ctx context.Context, from target, count int) ([]record, error) {
	return runConsumer(exec.CommandContext(ctx, "kcat", "-b", from.addr, "-c", strconv.Itoa(count), "-f", `%p\t%k\t%s\n`,
		"-X", "auto.offset.reset=earliest", "-X", "check.crcs=true", "-G", from.group, from.topic), "")
}
