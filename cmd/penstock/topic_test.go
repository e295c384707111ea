package main

import (
	"bufio"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	hostileText  = "x\x1b[2J\u202e\ny"
	hostileShown = `x\x1b[2J\u202e\ny`
)

func TestTopicCommands(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "")
	sh.ok("topic list", "penstock topic create")
	sh.prints("topic list --json", "[]\n")
	sh.ok("topic create orders -p 2 --set retention.ms=900000000", "with 2 partitions")
	sh.fails("topic create orders", "already exists")
	sh.fails("topic create "+hostileText, hostileShown)
	sh.fails("topic alter orders -p 1 --set cleanup.policy=compact", "would not be an increase")
	sh.fails("topic alter orders -p 5 --set retention.m=1", "nearest valid name")
	sh.ok("topic alter orders -p 3 --set max.message.bytes=2000 --unset retention.ms")
	sh.piping("a\nb\n").ok("topic produce orders -p 2")
	if got := sh.ok("topic describe orders", "3 partitions", "\n2 1 0 2\n", "max.message.bytes topic 2000"); strings.Contains(got, "retention") || strings.Contains(got, "cleanup") {
		t.Errorf("a setting is left:\n%s", got)
	}
	sh.completes("topic consume or", "orders")
	sh.fails("topic delete orders", "--yes")
	sh.fails("topic delete orders absent --yes", "topic absent")
	sh.onTerminal("topic delete orders", "[y/N] ", "y\n")
	sh.fails("topic produce orders", "penstock topic create")
}

func TestRecordsKeepTheirBytes(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "")
	sh.ok("topic create a -p 1 --set max.message.bytes=3000000")
	long := strings.Repeat("0123456789", 200_000)
	sh.write("lines.txt", "\ufeffone\r\n\r\n"+long+"\n\x1b[2J\xff")
	sh.ok("topic produce a lines.txt -z zstd --json", `"records": 4`)
	sh.prints("topic consume a -e", "one\n\n"+long+"\n\x1b[2J\xff\n")
	sh.prints("topic consume a --from-start -n 1", "one\n")
	sh.prints("topic consume a -e --since 2999-01-01", "")
	sh.prints("topic consume a -n 1 --since 24h", "one\n")
	sh.fails("topic consume a -o 5", "past the end")
	if got := sh.onTerminal("topic consume a -e -o -1"); got != `\x1b[2J\xff`+"\r\n" {
		t.Errorf("the terminal got %q", got)
	}

	sh.piping("k\tv\tw\n").ok(`topic produce a -K \t -H h=1 -H h=`)
	sh.piping("\x00\r\n\xfe").ok("topic produce a --input whole -k blob")
	sh.piping(`{"key":{"base64":"/w=="},"value":null}`).ok("topic produce a --input json")
	sh.ok("topic create b -p 1")
	sh.piping(sh.ok("topic consume a -e -o 4 --json")).ok("topic produce b --input json")
	sh.ok("topic consume b -e --json", `"key":"k","value":"v\u0009w","headers":[{"key":"h","value":"1"},{"key":"h","value":""}]}`,
		`"key":"blob","value":{"base64":"AA0K/g=="}`, `"key":{"base64":"/w=="},"value":null,"headers":[]}`)
	sh.prints("topic consume b -o 1 -n 1 --terminator=", "\x00\r\n\xfe")

	sh.piping("fits\n"+long+"\nnever").fails("topic produce b", "line 2", "max.message.bytes", "1 were acknowledged")
	sh.piping("k:v\nv").fails("topic produce b -K :", "line 2", "separator")
	sh.piping(`{"id":1}`).fails("topic produce b --input json", `no "value"`)
	sh.piping("{\"value\":\"caf\xe9\"}").fails("topic produce b --input json", "line 1", "not UTF-8")
	sh.piping("\xff\xfea\x00").fails("topic produce b", "UTF-16")
	sh.prints("topic consume b -e -o 3", "fits\nv\n")
	sh.ok("topic create keyed --set cleanup.policy=compact")
	sh.piping("no key").fails("topic produce keyed", "line 1", "0 were acknowledged")
}

func TestConsumeReadsOnlyWhatIsCommitted(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "")
	sh.ok("topic create a -p 1")
	producer, err := kgo.NewClient(kgo.SeedBrokers(sh.kafkaAddr), kgo.DefaultProduceTopic("a"), kgo.TransactionalID("tx"), kgo.TransactionTimeout(10*time.Minute))
	sh.must(err)
	defer producer.Close()
	for _, value := range []string{"committed", "aborted", "open"} {
		sh.must(producer.BeginTransaction())
		sh.must(producer.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr())
		if value != "open" {
			sh.must(producer.EndTransaction(t.Context(), value == "committed"))
		}
	}
	sh.prints("topic consume a -e", "committed\n")
}

func TestAnInterruptedConsumerLeavesItsGroupWhereItWas(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "")
	sh.ok("topic create a -p 2")
	sh.piping("first").ok("topic produce a -p 0")
	cmd := sh.prepare("topic consume a -g g --from-start")
	output, err := cmd.StdoutPipe()
	sh.must(err)
	sh.must(cmd.Start())
	_, err = bufio.NewReader(output).ReadString('\n')
	sh.must(err)
	sh.must(cmd.Process.Signal(syscall.SIGINT))
	sh.must(cmd.Wait())

	sh.piping("between").ok("topic produce a -p 1")
	sh.ok("group list", "g classic Empty 0 1\n")
	sh.prints("topic consume a -g g -n 1", "between\n")
}
