package admin

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
)

var quiet = slog.New(slog.DiscardHandler)

func alwaysReady() error { return nil }

func listen(t *testing.T, handler http.Handler) *Server {
	t.Helper()
	server, err := Listen("127.0.0.1:0", handler, quiet)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server
}

func request(t *testing.T, server *Server, method, path string) (status int, body string, err error) {
	req, err := http.NewRequestWithContext(t.Context(), method, "http://"+server.Addr()+path, nil)
	if err != nil {
		return 0, "", err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, "", err
	}
	content, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(content), errors.Join(err, resp.Body.Close())
}

func expect(t *testing.T, server *Server, method, path string, wantStatus int, wantText string) {
	t.Helper()
	status, body, err := request(t, server, method, path)
	if err != nil || status != wantStatus || !strings.Contains(body, wantText) {
		t.Errorf("%s %s: %d %.200q %v; want %d with %q", method, path, status, body, err, wantStatus, wantText)
	}
}

func TestRoutes(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "answer"}, func() float64 { return 42 }))
	full, probes := listen(t, Handler(registry, alwaysReady)), listen(t, ProbeHandler(registry, alwaysReady))
	for _, server := range []*Server{full, probes} {
		expect(t, server, "GET", "/healthz", 200, "ok")
		expect(t, server, "HEAD", "/readyz", 200, "")
		expect(t, server, "GET", "/metrics", 200, "\nanswer 42\n")
		expect(t, server, "POST", "/healthz", 405, "")
		expect(t, server, "GET", "/elsewhere", 404, "")
	}
	expect(t, full, "GET", "/debug/pprof/goroutine?debug=1", 200, "TestRoutes")
	expect(t, full, "GET", "/debug/pprof/profile?seconds=1", 200, "\x1f\x8b")
	expect(t, probes, "GET", "/debug/pprof/", 404, "")
}

func TestReadinessGivesTheReasonAndLeavesHealthAlone(t *testing.T) {
	var recovered atomic.Bool
	server := listen(t, Handler(prometheus.NewRegistry(), func() error {
		if recovered.Load() {
			return nil
		}
		return errors.New("recovering")
	}))
	expect(t, server, "GET", "/readyz", 503, "recovering")
	expect(t, server, "GET", "/healthz", 200, "ok")
	recovered.Store(true)
	expect(t, server, "GET", "/readyz", 200, "ok")
}

func TestTakenPortIsNamed(t *testing.T) {
	addr := listen(t, http.NotFoundHandler()).Addr()
	if _, err := Listen(addr, http.NotFoundHandler(), quiet); err == nil || !strings.Contains(err.Error(), addr) {
		t.Errorf("got %v", err)
	}
}

// An hour is beyond the write timeout too, so this also shows that the timeout does not refuse long profiles.
func TestCloseEndsALongProfile(t *testing.T) {
	started, finished := make(chan struct{}), make(chan struct{})
	handler := Handler(prometheus.NewRegistry(), alwaysReady)
	server := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		close(started)
		handler.ServeHTTP(w, r)
		close(finished)
	}))
	answered := make(chan int)
	go func() {
		status, _, _ := request(t, server, "GET", "/debug/pprof/profile?seconds=3600") // Close may cut the answer off
		answered <- status
	}()
	<-started
	if err := server.Close(); err != nil {
		t.Fatal(err)
	}
	<-finished
	if status := <-answered; status >= http.StatusBadRequest {
		t.Errorf("the profile was refused with status %d", status)
	}
}
