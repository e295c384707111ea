package gateway

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/config"
)

const asRoot = "Authorization: Basic cm9vdDpyaWdodA==" // root:right

func withRoot(t *testing.T) *auth.Authority {
	t.Helper()
	settings := config.Auth{Enabled: true, Superusers: []config.Superuser{{Name: "root", Password: "right"}}}
	authority, err := auth.New(settings, nil, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(authority.Close)
	return authority
}

// The body never ends and the gateway has no memory for one, so it can give a 401 only without reading it.
func TestNoBodyIsReadBeforeItsSenderHasLoggedIn(t *testing.T) {
	r := newRig(t, func(l *limits) { l.bytesInFlight = 0 }, func(o *Options) { o.Authority = withRoot(t) })
	for _, path := range []string{"/v1/publish/plain", "/v1/publish/plain/batch", "/v1/publish/unknown", "/subjects/s", "/metrics", "/elsewhere"} {
		for _, login := range []string{"", "Authorization: Basic cm9vdDp3cm9uZw==\r\n"} {
			c := r.send(fmt.Sprintf("POST %s HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000\r\n%s\r\n%s", path, login, strings.Repeat("v", 10_000)))
			if status, err := c.input.ReadString('\n'); err != nil || !strings.HasPrefix(status, "HTTP/1.1 401") {
				t.Errorf("%s with %q: %q, %v", path, login, status, err)
			}
		}
	}
	r.send(r.post("plain", "v", asRoot)).expect(413, "this request alone")
	r.expectWritten()
}

func TestEachRequestOfAConnectionLogsIn(t *testing.T) {
	r := newRig(t, nil, func(o *Options) { o.Authority = withRoot(t) })
	c := r.send(r.post("plain", "1", asRoot) + r.post("plain", "2") + r.post("plain", "3", asRoot))
	c.expect(200)
	c.expect(401, `"code":"UNAUTHORIZED"`)
	c.expect(200)
	r.expectWritten("=1", "=3")
}

func TestStrangersMakeWayButUsersKeepTheirConnections(t *testing.T) {
	r := newRig(t, func(l *limits) { l.connections = 2 }, func(o *Options) { o.Authority = withRoot(t) })
	user := r.send(r.post("plain", "1", asRoot))
	user.expect(200)
	stranger := r.send("GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n")
	stranger.expect(200)
	r.send(r.post("plain", "2", asRoot)).expect(200)
	if _, err := stranger.input.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("the stranger got %v", err)
	}
	r.send(r.post("plain", "3", asRoot)).expect(503, "connections")
	_, err := io.WriteString(user, r.post("plain", "4", asRoot))
	must(t, err)
	user.expect(200)
	r.expectWritten("=1", "=2", "=4")
}
