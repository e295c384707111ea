package jvm

import (
	"strings"
	"testing"

	"github.com/penstock-io/penstock/tools/servers"
)

// The tools share a broker, each with topics of its own. kafka-topics lists
// them all, so it comes first.
func TestCommandLineTools(t *testing.T) {
	t.Parallel()
	process := startBroker(t).Process
	classpath, err := servers.KafkaClasspath(t.Context())
	check(t, err)

	for _, c := range []struct {
		name, mainClass string
		test            func(*broker, tool)
	}{
		{"kafka-topics", "org.apache.kafka.tools.TopicCommand", testTopics},
		{"kafka-configs", "org.apache.kafka.tools.ConfigCommand", testConfigs},
		{"kafka-get-offsets", "org.apache.kafka.tools.GetOffsetShell", testGetOffsets},
		{"kafka-delete-records", "org.apache.kafka.tools.DeleteRecordsCommand", testDeleteRecords},
		{"kafka-log-dirs", "org.apache.kafka.tools.LogDirsCommand", testLogDirs},
		{"kafka-consumer-groups", "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand", testConsumerGroups},
		{"kafka-transactions", "org.apache.kafka.tools.TransactionsCommand", testTransactions},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.test(connect(t, process), tool{t: t, classpath: classpath, mainClass: c.mainClass, addr: process.Addr})
		})
	}
}

// tool is one of Kafka's command-line tools. Its methods take the arguments as
// one string, which is split at spaces.
type tool struct {
	t         *testing.T
	classpath servers.Classpath
	mainClass string
	addr      string
}

func (c tool) run(args string) (string, error) {
	return runJava(c.t, c.classpath, c.mainClass, strings.Fields("--bootstrap-server "+c.addr+" "+args)...)
}

// prints demands success, and output that matchLines accepts.
func (c tool) prints(args, want string) {
	c.t.Helper()
	printed, err := c.run(args)
	check(c.t, err)
	if err := matchLines(printed, want); err != nil {
		c.t.Errorf("%s: %v", args, err)
	}
}

// mentions demands success, and output that contains want.
func (c tool) mentions(args, want string) {
	c.t.Helper()
	printed, err := c.run(args)
	check(c.t, err)
	if !strings.Contains(printed, want) {
		c.t.Errorf("%s: %q is not in:\n%s", args, want, printed)
	}
}

// refuses demands failure, for the given reason.
func (c tool) refuses(args, reason string) {
	c.t.Helper()
	printed, err := c.run(args)
	if err == nil || !strings.Contains(err.Error(), reason) {
		c.t.Errorf("%s: got %q and %v, want a failure with %q", args, printed, err, reason)
	}
}
