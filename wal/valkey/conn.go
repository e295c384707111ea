package valkey

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/valkey-io/valkey-go"
)

const (
	dialTimeout = 1500 * time.Millisecond
	// A pipeline may take replyTimeout, plus the WAIT, plus the time for its bytes on a slow network.
	replyTimeout       = 2 * time.Second
	slowBytesPerSecond = 4 << 20
	maxPipelineBytes   = 8 << 20
	// scriptBytes is what a script counts for in a pipeline, which bounds the time that Valkey spends on them.
	scriptBytes      = 32 << 10
	writeBufferBytes = 256 << 10
	readBufferBytes  = 64 << 10
)

// conn is one TCP connection to a node at a time, for one goroutine. Each gets a client of its own that cannot
// dial again, retry, follow a redirect or cache, so a WAIT always follows its writes, and identity describes the
// process that took them.
type conn struct {
	node     *node
	client   valkey.Client // nil while there is no connection
	hangUp   func()
	identity identity // as of the last exchange
}

func command(tokens ...string) valkey.Completed { return valkey.Builder{}.Arbitrary(tokens...).Build() }

// dial connects, unless it is connected.
func (c *conn) dial() error {
	if c.client != nil {
		return nil
	}
	b := c.node.buffer
	socket, err := c.dialSocket()
	if err != nil {
		return c.fail(err)
	}
	var used atomic.Bool
	stop := context.AfterFunc(c.node.ctx, func() { _ = socket.Close() })
	settings := b.options.Config
	client, err := valkey.NewClient(valkey.ClientOption{
		InitAddress: []string{c.node.addr},
		DialCtxFn: func(context.Context, string, *net.Dialer, *tls.Config) (net.Conn, error) {
			if used.Swap(true) {
				return nil, net.ErrClosed
			}
			return socket, nil
		},
		// Without keep-alive pings the client needs no goroutines: the caller writes and reads.
		Dialer:   net.Dialer{Timeout: dialTimeout, KeepAlive: -1},
		Username: settings.Username, Password: string(settings.Password), SelectDB: settings.Endpoints[0].DB,
		ClientName: "penstock", ClientSetInfo: valkey.DisableClientSetInfo,
		ForceSingleClient: true, DisableRetry: true, DisableCache: true, PipelineMultiplex: -1, RingScaleEachConn: 1,
		BlockingPipeline:   math.MaxInt, // a longer pipeline would go to another connection
		ReadBufferEachConn: readBufferBytes, WriteBufferEachConn: writeBufferBytes, ConnWriteTimeout: time.Hour,
	})
	c.client, c.hangUp = client, func() {
		stop()
		_ = socket.Close()
	}
	if err != nil {
		return c.fail(err)
	}
	return nil
}

func (c *conn) dialSocket() (net.Conn, error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	if settings := c.node.buffer.tls; settings != nil {
		return (&tls.Dialer{NetDialer: dialer, Config: settings}).DialContext(c.node.ctx, "tcp", c.node.addr)
	}
	return dialer.DialContext(c.node.ctx, "tcp", c.node.addr)
}

func (c *conn) close() {
	if c.hangUp != nil {
		c.hangUp()
	}
	if c.client != nil {
		c.client.Close()
	}
	c.client, c.hangUp = nil, nil
}

// fail closes the connection, and returns err with the node's address and without the password.
func (c *conn) fail(err error) error {
	c.close()
	if password := string(c.node.buffer.options.Config.Password); password != "" && strings.Contains(err.Error(), "'"+password+"'") {
		err = errors.New("it does not know the command to log in") // and has quoted its arguments
	}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	if badCertificate || answered(err, "WRONGPASS", "NOAUTH", "NOPERM", "DB index", "SELECT is not allowed") {
		err = &setupError{text: err.Error()}
	}
	return fmt.Errorf("valkey at %s: %w", c.node.addr, err)
}

// send runs commands as one pipeline. Error replies are left to the caller.
func (c *conn) send(extraTime time.Duration, commands ...valkey.Completed) ([]valkey.ValkeyResult, error) {
	ctx, cancel := context.WithTimeout(context.Background(), replyTimeout+extraTime)
	defer cancel()
	replies := c.client.DoMulti(ctx, commands...)
	for _, reply := range replies {
		if err := reply.NonValkeyError(); err != nil {
			return nil, c.fail(err)
		}
	}
	return replies, nil
}

// describe asks the node all about itself, and refuses one that is not fit to hold the buffer.
func (c *conn) describe() (info, error) {
	if err := c.dial(); err != nil {
		return "", err
	}
	replies, err := c.send(0, command("INFO", "server", "memory", "stats", "replication", "commandstats", "cluster"))
	if err != nil {
		return "", err
	}
	text, err := replies[0].ToString()
	if err != nil {
		return "", c.fail(err)
	}
	about := info(text)
	c.identity = about.identity()
	c.identity.covered = c.node.covers(about)
	if c.identity.run == "" || c.identity.replication == "" {
		return "", c.fail(&setupError{text: "its INFO lacks run_id or master_replid: it must be Valkey 7.2 or later, not a proxy"})
	}
	// The volatile policies evict only keys with a time to live, which these never have.
	if policy := about.text("maxmemory_policy"); strings.HasPrefix(policy, "allkeys") {
		return "", c.fail(&setupError{text: "its maxmemory-policy " + policy + " could evict acknowledged records: set it to noeviction"})
	}
	return about, nil
}

// ready must precede exchange. After it, identity is known.
func (c *conn) ready() error {
	if err := *c.node.buffer.stamp.Load(); err != nil {
		return err
	}
	if st := c.node.status.Load(); st != nil && needsOperator(st.err) {
		return st.err
	}
	if c.client != nil {
		return nil
	}
	_, err := c.describe()
	return err
}

// exchange sends commands to a primary, then a WAIT if wait is set, and brings identity up to date: a node that
// is demoted and promoted again keeps its connections. replicated says whether the writes may count as confirmed.
func (c *conn) exchange(commands []valkey.Completed, wait bool, sizeBytes int) (replies []valkey.ValkeyResult, replicated bool, err error) {
	settings := &c.node.buffer.options.Config
	count, extraTime := len(commands), time.Duration(sizeBytes)*time.Second/slowBytesPerSecond
	if wait = wait && settings.WaitReplicas > 0; wait {
		// A timeout of 0 would mean for ever.
		commands = append(commands, command("WAIT", decimal(int64(settings.WaitReplicas)), decimal(max(1, settings.WaitTimeout.Milliseconds()))))
		extraTime += settings.WaitTimeout
	}
	if replies, err = c.send(extraTime, append(commands, command("INFO", "replication"))...); err != nil {
		return nil, false, err
	}
	if err := c.refresh(replies[len(replies)-1]); err != nil {
		return nil, false, err
	}
	if !wait {
		return replies[:count], true, nil
	}
	replicas, err := replies[count].AsInt64()
	if err != nil {
		return nil, false, c.fail(err)
	}
	return replies[:count], c.node.buffer.enough(replicas), nil
}

func (c *conn) refresh(reply valkey.ValkeyResult) error {
	text, err := reply.ToString()
	if err != nil {
		return c.fail(err)
	}
	about := info(text)
	if !about.isPrimary() {
		return c.fail(errNotPrimary)
	}
	if about.text("master_replid") == c.identity.replication {
		c.identity.covered = c.node.covers(about)
		return nil
	}
	_, err = c.describe()
	return err
}

// enough applies on_wait_timeout to the count that WAIT returned.
func (b *Buffer) enough(replicas int64) bool {
	settings := &b.options.Config
	if replicas >= int64(settings.WaitReplicas) {
		return true
	}
	b.metrics.waitTimeouts.Add(1)
	if settings.AckOnWaitTimeout {
		b.ackWarning.Do(func() {
			b.log.Warn("acknowledging writes that too few Valkey replicas have, because on_wait_timeout is ack",
				"replicas", replicas, "wait_replicas", settings.WaitReplicas)
		})
	}
	return settings.AckOnWaitTimeout
}
