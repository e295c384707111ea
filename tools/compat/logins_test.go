package compat

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/tools/compat/secured"
)

func TestClientsLogIn(t *testing.T) {
	t.Parallel()
	b := secured.Start(t, 0)
	root := kadm.NewClient(b.Root.Client(t))
	t.Run("franz-go", func(t *testing.T) {
		for _, login := range b.Logins {
			t.Run(login.Name(), func(t *testing.T) { testFranzLogin(t, login, newTopic(t, root, "franz-go."+login.Name(), 1)) })
		}
	})
	t.Run("confluent-kafka", func(t *testing.T) { testConfluentLogins(t, root, b.Logins) })
}

func testFranzLogin(t *testing.T, login secured.Login, topic string) {
	if !login.Refused {
		client := login.Client(t, kgo.DefaultProduceTopic(topic), kgo.ConsumeTopics(topic), kgo.ConsumerGroup(topic))
		noError(t, client.ProduceSync(bounded(t), kgo.StringRecord("0")).FirstErr())
		readNumbers(t, client, 1)
		noError(t, client.CommitUncommittedOffsets(bounded(t)))
		return
	}
	reason := kerr.SaslAuthenticationFailed.Message
	if login.Mechanism == "" {
		reason = "remote error: tls: unknown certificate authority"
	}
	// A reset of the connection can overtake the reason.
	client := login.Client(t)
	untilNoError(t, func(ctx context.Context) error {
		if err := client.Ping(ctx); err == nil {
			t.Fatal("the client was let in")
		} else if !strings.Contains(err.Error(), reason) {
			return fmt.Errorf("want %q, got: %w", reason, err)
		}
		return nil
	})
}

func testConfluentLogins(t *testing.T, root *kadm.Client, logins []secured.Login) {
	type job struct {
		secured.Login
		Topic string `json:"topic"`
	}
	var (
		jobs []job
		want strings.Builder
	)
	for _, login := range logins {
		topic, outcome := newTopic(t, root, "confluent-kafka."+login.Name(), 1), "hello"
		if login.Refused && login.Mechanism == "" {
			outcome = "unknown authority"
		} else if login.Refused {
			outcome = "authentication failed"
		}
		jobs = append(jobs, job{login, topic})
		fmt.Fprintf(&want, "%s: %s\n", topic, outcome)
	}
	installed, err := python()
	noError(t, err)
	input, err := json.Marshal(jobs)
	noError(t, err)
	cmd := exec.CommandContext(bounded(t), installed.program, "python/logins.py")
	cmd.Env, cmd.Stdin = append(cmd.Environ(), installed.env...), bytes.NewReader(input)
	got, err := output(cmd)
	noError(t, err)
	if got != want.String() {
		t.Errorf("got\n%swant\n%s", got, &want)
	}
}

func TestFranzGoLogsInAgain(t *testing.T) {
	t.Parallel()
	const renewals = 3
	b := secured.Start(t, 2*time.Second)
	topic := newTopic(t, kadm.NewClient(b.Root.Client(t)), "renewed", 1)
	var count loginCount
	producer := b.Root.Client(t, kgo.DefaultProduceTopic(topic), kgo.WithHooks(&count))

	ctx, produced := bounded(t), 0
	for start := time.Now(); count.renewals.Load() < renewals || time.Since(start) < 4*time.Second; produced++ {
		noError(t, producer.ProduceSync(ctx, kgo.StringRecord(fmt.Sprint(produced))).FirstErr())
		time.Sleep(pollInterval)
	}
	readNumbers(t, b.Root.Client(t, kgo.ConsumeTopics(topic)), produced)
}

// loginCount counts the SASL handshakes beyond one for each connection.
type loginCount struct{ renewals atomic.Int64 }

func (c *loginCount) OnBrokerConnect(kgo.BrokerMetadata, time.Duration, net.Conn, error) {
	c.renewals.Add(-1)
}

func (c *loginCount) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, e2e kgo.BrokerE2E) {
	if key == kmsg.SASLHandshake.Int16() && e2e.Err() == nil {
		c.renewals.Add(1)
	}
}

func newTopic(t *testing.T, root *kadm.Client, name string, partitions int32) string {
	t.Helper()
	_, err := root.CreateTopic(bounded(t), partitions, 1, nil, name)
	noError(t, err)
	return name
}

// readNumbers demands records whose values are 0 to count-1, once each, in any order.
func readNumbers(t *testing.T, consumer *kgo.Client, count int) {
	t.Helper()
	missing := map[string]bool{}
	for i := range count {
		missing[fmt.Sprint(i)] = true
	}
	for ctx := bounded(t); len(missing) > 0; {
		fetches := consumer.PollFetches(ctx)
		noError(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			if !missing[string(r.Value)] {
				t.Fatalf("offset %d has %q, which is a repeat or was not produced", r.Offset, r.Value)
			}
			delete(missing, string(r.Value))
		}
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), scenarioTimeout)
	t.Cleanup(cancel)
	return ctx
}

func untilNoError(t *testing.T, attempt func(context.Context) error) {
	t.Helper()
	ctx := bounded(t)
	for err := attempt(ctx); err != nil; err = attempt(ctx) {
		if time.Sleep(pollInterval); ctx.Err() != nil {
			t.Fatalf("still, after %v: %v", scenarioTimeout, err)
		}
	}
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
