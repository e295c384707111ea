package servers

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/config"
)

// Every server starts with this one bucket, and its ObjectStore has its root at this prefix.
const (
	storeBucket = "penstock"
	storePrefix = "history"
)

// ObjectStore is an empty place for a broker's history.
type ObjectStore struct {
	Durable config.Durable
}

// SharedDir returns a directory that is removed when the test ends.
func SharedDir(tb testing.TB) ObjectStore {
	return ObjectStore{config.Durable{Root: tb.TempDir()}}
}

// YAML is the keys mode and durable of a configuration file, indented to follow "storage:\n".
func (s ObjectStore) YAML() string {
	d := s.Durable
	mode := config.ModeObjectStore
	if d.Backend == "" {
		mode = config.ModeSharedFS
	}
	var text strings.Builder
	fmt.Fprintf(&text, "  mode: %s\n  durable:\n", mode)
	for _, setting := range []struct{ key, value string }{
		{"backend", string(d.Backend)},
		{"root", d.Root},
		{"region", d.Region},
		{"endpoint", d.Endpoint},
		{"access_key", d.AccessKey},
		{"secret_key", string(d.SecretKey)},
		{"session_token", string(d.SessionToken)},
		{"project", d.Project},
		{"credentials_path", d.CredentialsPath},
		{"account_name", d.AccountName},
		{"account_key", string(d.AccountKey)},
	} {
		if setting.value != "" {
			fmt.Fprintf(&text, "    %s: %q\n", setting.key, setting.value)
		}
	}
	return text.String()
}

// Proxied returns the same place as reached through a new Proxy, which closes
// when the test ends. A directory cannot have one.
func (s ObjectStore) Proxied(tb testing.TB) (ObjectStore, *Proxy) {
	tb.Helper()
	proxy, err := StartProxy(s.Durable.Endpoint)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(proxy.Close)
	s.Durable.Endpoint = proxy.URL
	return s, proxy
}

// startHTTP runs the server that argv describes, and returns once a GET of
// readyPath has readyStatus.
func startHTTP(ctx context.Context, dir, readyPath string, readyStatus int, argv func(p *Process) []string) (*Process, error) {
	p, err := newBroker(dir)
	if err != nil {
		return nil, err
	}
	p.argv = argv(p)
	p.ready = func(addr string) bool {
		request := &http.Request{URL: &url.URL{Scheme: "http", Host: addr, Path: readyPath}}
		if expect(request, readyStatus) == nil {
			return true
		}
		time.Sleep(httpProbePause)
		return false
	}
	if err := p.start(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// httpProbePause leaves the CPU to a server that is starting.
const httpProbePause = 20 * time.Millisecond

// expect sends a request, whose answer must have a given status.
func expect(request *http.Request, status int) error {
	client := http.Client{Timeout: time.Minute}
	request.Close = true
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != status {
		err = fmt.Errorf("%s: %s: %s", request.URL, response.Status, body)
	}
	return err
}

// forTest runs a store's server until the test ends.
func forTest(tb testing.TB, start func(ctx context.Context, dir string) (*Process, ObjectStore, error)) ObjectStore {
	tb.Helper()
	p, store, err := start(tb.Context(), tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := p.Kill(); err != nil {
			tb.Error(err)
		}
	})
	return store
}
