package gcs

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
)

func credentialsFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "credentials.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRequestsCarryTheTokenAndTheProject(t *testing.T) {
	var tokens atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "token-%d", "token_type": "Bearer", "expires_in": 3600}`, tokens.Add(1))
	}))
	defer issuer.Close()
	server, proxy := servers.FakeGCS(t).Proxied(t)
	proxy.Intercept(func(r *http.Request, _ func() int) servers.Outcome {
		if r.Header.Get("Authorization") != "Bearer token-1" || r.URL.Query().Get("userProject") != "payer" {
			t.Errorf("%s %s has the authorization %q", r.Method, r.URL, r.Header.Get("Authorization"))
		}
		return servers.Deliver
	})

	d := server.Durable
	d.Project = "payer"
	d.CredentialsPath = credentialsFile(t, fmt.Sprintf(
		`{"type": "external_account_authorized_user", "client_id": "id", "client_secret": "s", "refresh_token": "r", "token_url": %q}`, issuer.URL))
	s, err := Open(d)
	if err != nil || tokens.Load() != 0 {
		t.Fatalf("Open took %d tokens and returned %v", tokens.Load(), err)
	}
	if _, err := s.Swap(t.Context(), "key", []byte("content"), objstore.Absent); err != nil {
		t.Fatal(err)
	}
	if got, _, err := s.Get(t.Context(), "key"); err != nil || string(got) != "content" {
		t.Fatalf("got %q and the error %v", got, err)
	}
}

func TestABadCredentialsFileIsNamedButNotQuoted(t *testing.T) {
	path := credentialsFile(t, "hunter2")
	_, err := Open(config.Durable{Root: "gcs://bucket", Endpoint: "http://127.0.0.1:1", CredentialsPath: path})
	if err == nil || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("Open returned %v", err)
	}
}
