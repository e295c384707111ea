package gateway

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/auth/guard"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/gateway/bus"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// heldBus is a bus whose pace a test sets, which no real one allows. It holds the value "hold" until release is closed or
// the publish's time is up, refuses the value "bad", and notes everything else.
type heldBus struct {
	release chan struct{}
	silent  bool // it notes nothing

	mu      sync.Mutex
	written []string
	calls   int
}

func (b *heldBus) Publisher(config.Route) (bus.Publisher, error) { return b, nil }
func (b *heldBus) Close() error                                  { return nil }

func (b *heldBus) Publish(ctx context.Context, messages []bus.Message, receipts []bus.Receipt, errs []error) {
	if b.silent {
		return
	}
	var failure error
	if string(messages[0].Value) == "hold" {
		select {
		case <-b.release:
		case <-ctx.Done():
			failure = context.Cause(ctx)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls++
	for i, m := range messages {
		if errs[i] = failure; failure == nil && string(m.Value) == "bad" {
			errs[i], failure = bus.ErrRefused, bus.ErrSkipped
		}
		if errs[i] == nil {
			receipts[i].Offset = int64(len(b.written))
			b.written = append(b.written, describe(m))
		}
	}
}

func describe(m bus.Message) string {
	text := fmt.Sprintf("%s=%s", m.Key, m.Value)
	if m.Value == nil {
		text += "<null>"
	}
	for _, h := range m.Headers {
		text += fmt.Sprintf(" %s:%s", h.Key, h.Value)
	}
	return text
}

// rig is a gateway with the names plain, ordered and alias. The last two share a target.
type rig struct {
	*Server
	t   *testing.T
	bus *heldBus
}

func newRig(t *testing.T, change func(*limits), changeOptions ...func(*Options)) *rig {
	t.Helper()
	limits, held := defaultLimits, &heldBus{release: make(chan struct{})}
	if change != nil {
		change(&limits)
	}
	ordering := config.Ordering{Enabled: true, Header: "x-key"}
	refuse := func(w http.ResponseWriter, refusal *guard.RefusedError) { http.Error(w, "{}", refusal.Status) }
	echo := guard.API{Refuse: refuse, Routes: []guard.Route{{Pattern: "/", Needs: guard.AnyUser, Serve: func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"status":"%s %s %s"}`, r.Method, r.URL.EscapedPath(), body)
	}}, {Pattern: "GET /healthz", Needs: guard.Open, Serve: func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }}}}
	opts := Options{
		Addr: "127.0.0.1", Bus: held, Registry: &echo, Probes: echo, Logger: slog.New(slog.DiscardHandler),
		Routes: map[string]config.Route{
			"plain": {Target: "p"}, "ordered": {Target: "o", Ordering: ordering}, "alias": {Target: "o", Ordering: ordering},
		},
	}
	for _, change := range changeOptions {
		change(&opts)
	}
	// The gate is only told of opts.Addr, since tests open no port to the network.
	socket, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	claimed := &net.TCPAddr{IP: net.ParseIP(opts.Addr), Port: socket.Addr().(*net.TCPAddr).Port}
	gate, err := guard.NewGate(opts.Authority, opts.TLS, claimed, opts.Logger)
	must(t, err)
	s, err := start(socket, gate, opts, limits)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() }) // a test may have closed it
	return &rig{s, t, held}
}

func (r *rig) expectWritten(want ...string) {
	r.t.Helper()
	r.bus.mu.Lock()
	defer r.bus.mu.Unlock()
	if got, want := strings.Join(r.bus.written, "|"), strings.Join(want, "|"); got != want {
		r.t.Errorf("the bus has %q, want %q", got, want)
	}
}

func (r *rig) await(what string, reached func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !reached(); runtime.Gosched() {
		if time.Now().After(deadline) {
			r.t.Fatal("gave up waiting for " + what)
		}
	}
}

// queued counts the turns in the sequencer.
func (r *rig) queued() (count int) {
	for i := range r.keys.buckets {
		b := &r.keys.buckets[i]
		b.mu.Lock()
		for head := b.heads; head != nil; head = head.nextKey {
			count += head.length
		}
		b.mu.Unlock()
	}
	return count
}

// queue sends an ordered publish, and returns once it has its place.
func (r *rig) queue(name, key, value string) *client {
	r.t.Helper()
	before := r.queued()
	c := r.send(r.post(name, value, "X-Key: "+key))
	r.await("a place in the queue", func() bool { return r.queued() > before })
	return c
}

func (r *rig) post(name, body string, headers ...string) string {
	return fmt.Sprintf("POST /v1/publish/%s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n%s\r\n%s",
		name, r.addr, len(body), strings.Join(append(headers, ""), "\r\n"), body)
}

type client struct {
	net.Conn
	t     *testing.T
	input *bufio.Reader
}

func (r *rig) send(request string) *client {
	r.t.Helper()
	conn, err := net.Dial("tcp", r.addr)
	must(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	must(r.t, conn.SetDeadline(time.Now().Add(2*time.Minute)))
	_, err = io.WriteString(conn, request)
	must(r.t, err)
	return &client{conn, r.t, bufio.NewReader(conn)}
}

// expect reads an answer, which must be JSON with each of parts in it, and returns it.
func (c *client) expect(status int, parts ...string) string {
	c.t.Helper()
	resp, err := http.ReadResponse(c.input, nil)
	must(c.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(c.t, err)
	if resp.StatusCode != status || !json.Valid(body) {
		c.t.Fatalf("got %d %.500s, want %d", resp.StatusCode, body, status)
	}
	if retriable := status == 429 || status == 503; retriable && resp.Header.Get("Retry-After") == "" {
		c.t.Errorf("%d without Retry-After", status)
	}
	for _, part := range parts {
		if !strings.Contains(string(body), part) {
			c.t.Errorf("%s lacks %s", body, part)
		}
	}
	return string(body)
}
