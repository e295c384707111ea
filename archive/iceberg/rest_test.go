package iceberg

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/penstock-io/penstock/core/auth/guard/guardtest"
	"github.com/penstock-io/penstock/core/config"
)

// doorman stands in front of a catalog that has another topic's table, so ErrTaken proves that a request got through. It
// quotes the credentials that it refuses, as some real servers do.
type doorman struct {
	*fixture
	mux *http.ServeMux
	url string
}

func newDoorman(t *testing.T, admits func(*http.Request) bool) *doorman {
	g := &doorman{fixture: newFixture(t), mux: http.NewServeMux()}
	catalog := guardtest.Handler(t, g.API(config.Durable{}, noTopics))
	g.mux.HandleFunc("/iceberg/", func(w http.ResponseWriter, r *http.Request) {
		if admits(r) {
			catalog.ServeHTTP(w, r)
			return
		}
		fail(w, failure{"not valid: " + r.Header.Get("Authorization"), "NotAuthorizedException", http.StatusUnauthorized})
	})
	server := httptest.NewServer(g.mux)
	t.Cleanup(server.Close)
	g.url = server.URL
	return g
}

func (g *doorman) client(settings config.Catalog) (ask func(context.Context) error) {
	settings.Name, settings.URL = "lake", g.url+"/iceberg"
	catalogs := Open([]config.Catalog{settings}, g.store, g.logger)
	return func(ctx context.Context) error {
		return catalogs.Check(ctx, Table{Catalog: "lake", Name: g.table.Name})
	}
}

func expectAdmitted(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, ErrTaken) {
		t.Fatalf("the request did not reach the catalog: %v", err)
	}
}

func TestBearerToken(t *testing.T) {
	g := newDoorman(t, func(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer right" })
	expectAdmitted(t, g.client(config.Catalog{Token: "right"})(t.Context()))
	expectError(t, g.client(config.Catalog{Token: "wrong"})(t.Context()), "not valid: Bearer ***")
}

func TestOAuth2(t *testing.T) {
	var issued, lifeSeconds atomic.Int64
	g := newDoorman(t, func(r *http.Request) bool {
		return r.Header.Get("Authorization") == fmt.Sprint("Bearer t", issued.Load())
	})
	g.mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if secret := r.FormValue("client_secret"); secret != "right" || r.FormValue("client_id") != "me" || r.FormValue("scope") != "tables" {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = fmt.Fprintf(w, `{"error":"invalid_client","error_description":"not valid: %s"}`, secret)
			return
		}
		_, _ = fmt.Fprintf(w, `{"access_token":"t%d","token_type":"bearer","expires_in":%d}`, issued.Add(1), lifeSeconds.Load())
	})
	client := func(secret config.Secret) func(context.Context) error {
		return g.client(config.Catalog{OAuth2: config.OAuth2{ClientID: "me", ClientSecret: secret, TokenURL: g.url + "/token", Scope: "tables"}})
	}
	tokensFor := func(ask func(context.Context) error) int64 {
		before := issued.Load()
		expectAdmitted(t, ask(t.Context()))
		return issued.Load() - before
	}

	lifeSeconds.Store(1) // within the margin at which a token is renewed
	ask := client("right")
	tokensFor(ask)
	lifeSeconds.Store(3600)
	expect(t, "tokens after expiry", tokensFor(ask), 1)
	expect(t, "tokens while one is valid", tokensFor(ask), 0)
	issued.Add(1)
	expect(t, "a revoked token is replaced", tokensFor(ask) > 0, true)

	expectError(t, client("wrong")(t.Context()), "invalid_client: not valid: ***")
}

func TestSigV4(t *testing.T) {
	g := newDoorman(t, func(r *http.Request) bool {
		got := r.Header.Get("Authorization")
		at, err := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
		again := r.Clone(r.Context())
		for name := range r.Header {
			if !strings.Contains(got, strings.ToLower(name)) {
				again.Header.Del(name)
			}
		}
		keys := aws.Credentials{AccessKeyID: "me", SecretAccessKey: "right"}
		err = errors.Join(err, v4.NewSigner().SignHTTP(r.Context(), keys, again, r.Header.Get("X-Amz-Content-Sha256"), "glue", "eu-west-1", at))
		return err == nil && again.Header.Get("Authorization") == got
	})
	signing := config.SigV4{Enabled: true, Region: "eu-west-1", Service: "glue", AccessKey: "me", SecretKey: "right"}
	expectAdmitted(t, g.client(config.Catalog{SigV4: signing})(t.Context()))
	signing.SecretKey = "wrong"
	expectError(t, g.client(config.Catalog{SigV4: signing})(t.Context()), "NotAuthorizedException")
}

func TestSilentCatalogDoesNotHoldTheCaller(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	g := newDoorman(t, func(r *http.Request) bool {
		cancel()
		<-r.Context().Done()
		return false
	})
	expectError(t, g.client(config.Catalog{})(ctx), "context canceled")
}
