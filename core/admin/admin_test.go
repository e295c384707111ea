package admin

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/core/auth/guard"
	"github.com/penstock-io/penstock/core/auth/guard/guardtest"
)

var quiet = slog.New(slog.DiscardHandler)

func alwaysReady() error { return nil }

func listen(t *testing.T, apis ...guard.API) *Server {
	t.Helper()
	server, err := Listen(Options{Addr: "127.0.0.1:0", Logger: quiet}, apis...)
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
	full, probes := listen(t, ProbeAPI(registry, alwaysReady), ProfileAPI()), listen(t, ProbeAPI(registry, alwaysReady))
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
	server := listen(t, ProbeAPI(prometheus.NewRegistry(), func() error {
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
	addr := listen(t).Addr()
	if _, err := Listen(Options{Addr: addr, Logger: quiet}); err == nil || !strings.Contains(err.Error(), addr) {
		t.Errorf("got %v", err)
	}
}

// An hour is beyond the write timeout too, so this also shows that the timeout does not refuse long profiles.
func TestCloseEndsALongProfile(t *testing.T) {
	started, finished := make(chan struct{}), make(chan struct{})
	handler := guardtest.Handler(t, ProfileAPI())
	server := listen(t, guard.API{Routes: []guard.Route{{Pattern: "/", Needs: guard.AnyUser, Serve: func(w http.ResponseWriter, r *http.Request) {
		close(started)
		handler.ServeHTTP(w, r)
		close(finished)
	}}}})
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

func TestOnlyProbesAnswerToAForeignHost(t *testing.T) {
	server := listen(t, ProbeAPI(prometheus.NewRegistry(), alwaysReady), ProfileAPI(), ClusterAPI(echoCluster{}))
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/metrics": 403, "/cluster/status": 403, "/debug/pprof/": 403, "/elsewhere": 403} {
		answer := httptest.NewRecorder()
		if server.Routes().ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), "GET", "http://page.example"+path, nil)); answer.Code != want {
			t.Errorf("%s: status %d, want %d", path, answer.Code, want)
		}
	}
}

func TestSilentConnectionsMakeWayForAProbe(t *testing.T) {
	server := listen(t, ProbeAPI(prometheus.NewRegistry(), alwaysReady))
	var silent []net.Conn
	for range maxConnections {
		conn, err := net.Dial("tcp", server.Addr())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		silent = append(silent, conn)
	}
	expect(t, server, "GET", "/healthz", 200, "ok")
	// Left alone, it would last for the whole read timeout.
	if err := silent[0].SetReadDeadline(time.Now().Add(readTimeout / 2)); err != nil {
		t.Fatal(err)
	}
	if _, err := silent[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest connection got %v", err)
	}
}
