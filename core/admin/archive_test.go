package admin

import (
	"context"
	"errors"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/auth/guard"
	"github.com/penstock-io/penstock/core/auth/guard/guardtest"
)

// flushFunc is an archiver with no topics to list.
type flushFunc func(ctx context.Context, topic string) error

func (flushFunc) Status() []archive.Status { return nil }

func (f flushFunc) Flush(ctx context.Context, topic string) (archive.Status, error) {
	return archive.Status{Topic: topic}, f(ctx, topic)
}

// archiveAPI lets a test write its archiver as a function literal.
func archiveAPI(flush flushFunc) guard.API { return ArchiveAPI(flush) }

func expectFailure(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestArchiveRoutes(t *testing.T) {
	refusals := map[string]error{"absent": archive.ErrUnknownTopic, "off": archive.ErrDisabled, "stuck": errors.New("the store is down")}
	server := listen(t, archiveAPI(func(_ context.Context, topic string) error { return refusals[topic] }))
	expect(t, server, "GET", "/archive/status", 200, "[]")
	expect(t, server, "POST", "/archive/flush/a.b", 200, `"topic":"a.b"`)
	expect(t, server, "GET", "/archive/flush/a.b", 405, "")
	expect(t, server, "POST", "/archive/flush/absent", 404, `{"status":"error","error":{"code":"UNKNOWN_TOPIC","message":`)
	expect(t, server, "POST", "/archive/flush/off", 409, "min.bytes=-1")
	expect(t, server, "POST", "/archive/flush/stuck", 503, "the store is down")

	_, err := NewClient(server.Addr(), Access{}).FlushArchive(t.Context(), "stuck")
	expectFailure(t, err, `cannot flush "stuck": the store is down`)
	_, err = NewClient(listen(t).Addr(), Access{}).ArchiveStatus(t.Context())
	expectFailure(t, err, "does not answer as a broker's admin listener does (HTTP status 404)")
}

func TestOnlyTheListenersOwnPagesMayFlush(t *testing.T) {
	var flushed []string
	handler := guardtest.Handler(t, archiveAPI(func(_ context.Context, topic string) error {
		flushed = append(flushed, topic)
		return nil
	}))
	for _, host := range []string{"broker", "elsewhere"} {
		req := httptest.NewRequestWithContext(t.Context(), "POST", "http://broker/archive/flush/"+host, nil)
		req.Header.Set("Origin", "http://"+host)
		handler.ServeHTTP(httptest.NewRecorder(), req)
	}
	if !slices.Equal(flushed, []string{"broker"}) {
		t.Errorf("flushed %q", flushed)
	}
}

func TestFlushOutlastsTheWriteTimeout(t *testing.T) {
	server := httptest.NewUnstartedServer(guardtest.Handler(t, archiveAPI(func(context.Context, string) error { return nil })))
	server.Config.WriteTimeout = time.Nanosecond
	server.Start()
	defer server.Close()
	if status, err := NewClient(server.Listener.Addr().String(), Access{}).FlushArchive(t.Context(), "orders"); err != nil || status.Topic != "orders" {
		t.Errorf("%+v, %v", status, err)
	}
}

func TestFlushEndsWhenItsClientLeaves(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	ended := make(chan struct{})
	server := listen(t, archiveAPI(func(ctx context.Context, _ string) error {
		leave()
		<-ctx.Done()
		close(ended)
		return ctx.Err()
	}))
	if _, err := NewClient(server.Addr(), Access{}).FlushArchive(ctx, "orders"); err == nil {
		t.Error("the flush succeeded")
	}
	<-ended
}
