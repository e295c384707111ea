package conformance

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/tools/servers"
	"github.com/penstock-io/penstock/tools/wire"
)

const (
	// patience bounds every wait for something that must happen.
	patience = 30 * time.Second
	// foreverMs outlasts patience: a timer set to it must not be what ends a wait.
	foreverMs = 600_000
)

// client is one test's connection to a broker. Its methods end the test at the
// first thing that goes wrong.
type client struct {
	*testing.T
	broker *servers.Process
	conn   *wire.Conn
}

func connect(t *testing.T, broker *servers.Process) *client {
	t.Helper()
	conn, err := wire.Dial(broker.Addr)
	if err != nil {
		t.Fatal(err)
	}
	conn.Timeout = patience
	t.Cleanup(func() { _ = conn.Close() }) // some tests have closed it already
	return &client{t, broker, conn}
}

// another opens a second connection for the same test.
func (c *client) another() *client {
	c.Helper()
	return connect(c.T, c.broker)
}

// run runs a subtest on a connection of its own.
func (c *client) run(name string, test func(*client)) {
	c.Run(name, func(t *testing.T) { test(connect(t, c.broker)) })
}

// atEachVersion runs a subtest for every version of an API that the broker
// advertises, from oldest up.
func (c *client) atEachVersion(key kmsg.Key, oldest int16, test func(c *client, version int16)) {
	c.Helper()
	api := c.advertised(key)
	for version := max(oldest, api.MinVersion); version <= api.MaxVersion; version++ {
		c.run(fmt.Sprintf("%s v%d", key.Name(), version), func(c *client) { test(c, version) })
	}
}

func (c *client) advertised(key kmsg.Key) kmsg.ApiVersionsResponseApiKey {
	c.Helper()
	for _, api := range do[*kmsg.ApiVersionsResponse](c, apiVersionsRequest()).ApiKeys {
		if api.ApiKey == key.Int16() {
			return api
		}
	}
	c.Fatalf("%s is not advertised", key.Name())
	return kmsg.ApiVersionsResponseApiKey{}
}

func (c *client) send(req kmsg.Request) {
	c.Helper()
	c.must(c.conn.Send(req))
}

// pipeline sends all the requests in one write.
func (c *client) pipeline(requests ...kmsg.Request) {
	c.Helper()
	var frames []byte
	for _, req := range requests {
		frames = append(frames, c.conn.Frame(req)...)
	}
	c.must(c.conn.WriteRaw(frames))
}

func receive[R kmsg.Response](c *client) R {
	c.Helper()
	response, err := c.conn.Receive()
	c.must(err)
	typed, ok := response.(R)
	if !ok {
		c.Fatalf("received a %T, want a %T", response, typed)
	}
	return typed
}

func do[R kmsg.Response](c *client, req kmsg.Request) R {
	c.Helper()
	c.send(req)
	return receive[R](c)
}

// wantSilence checks that the broker holds back its answer. A slow machine can
// only make it pass.
func (c *client) wantSilence() {
	c.Helper()
	c.conn.Timeout = 150 * time.Millisecond
	frame, err := c.conn.ReadRaw()
	c.conn.Timeout = patience
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		c.Fatalf("got %d bytes and error %v, want no answer yet", len(frame), err)
	}
}

// wantClosed checks that the broker closes the connection without an answer.
func (c *client) wantClosed() {
	c.Helper()
	frame, err := c.conn.ReadRaw()
	if !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		c.Fatalf("got %d bytes and error %v, want the connection closed", len(frame), err)
	}
}

func (c *client) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// wantCode checks that code is one of the wanted errors; nil is success.
func (c *client) wantCode(what string, code int16, wanted ...*kerr.Error) {
	c.Helper()
	if !slices.Contains(wanted, kerr.TypedErrorForCode(code)) {
		c.Fatalf("%s: got error code %d (%v), want %v", what, code, kerr.ErrorForCode(code), wanted)
	}
}

func (c *client) wantOK(what string, code int16) {
	c.Helper()
	c.wantCode(what, code, nil)
}

// wantBetween allows for a broker that reads its clock once for many requests.
func (c *client) wantBetween(what string, gotMs int64, before, after time.Time) {
	c.Helper()
	if gotMs < before.UnixMilli()-1000 || gotMs > after.UnixMilli() {
		c.Fatalf("%s: %d is not between %d and %d", what, gotMs, before.UnixMilli(), after.UnixMilli())
	}
}

func equal[V any](c *client, what string, got, want V) {
	c.Helper()
	if !reflect.DeepEqual(got, want) {
		c.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// eventually polls until get returns want.
func eventually[V any](c *client, what string, get func() V, want V) {
	c.Helper()
	got := get()
	for deadline := time.Now().Add(patience); !reflect.DeepEqual(got, want) && time.Now().Before(deadline); got = get() {
		time.Sleep(20 * time.Millisecond)
	}
	equal(c, fmt.Sprintf("%s, after %v", what, patience), got, want)
}

// only returns the single element of items.
func only[V any](c *client, items []V) V {
	c.Helper()
	if len(items) != 1 {
		c.Fatalf("got %d elements in a %T, want one", len(items), items)
	}
	return items[0]
}

// text makes a nullable string comparable and printable.
func text(s *string) string {
	if s == nil {
		return "<null>"
	}
	return *s
}

var namesMade atomic.Int64

// uniqueName returns a topic or group name that no other test has.
func uniqueName() string {
	return fmt.Sprintf("name-%d", namesMade.Add(1))
}
