package auth

import (
	"context"
	"crypto/pbkdf2"
	"encoding/base64"
	"errors"
	"log/slog"
	"net/netip"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/embedded"
)

const (
	topic  = kmsg.ACLResourceTypeTopic
	opRead = kmsg.ACLOperationRead
)

var (
	home     = netip.MustParseAddr("10.0.0.1")
	withRoot = config.Auth{Enabled: true, Superusers: []config.Superuser{{Name: "root", Password: "root-secret"}, {Name: "CN=ops"}}}
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func equal[V any](tb testing.TB, what string, got, want V) {
	tb.Helper()
	if !reflect.DeepEqual(got, want) {
		tb.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func wantError(tb testing.TB, what string, got, want error) {
	tb.Helper()
	if !errors.Is(got, want) {
		tb.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func newStore(tb testing.TB) meta.Store {
	store, err := embedded.Open(tb.TempDir(), 1)
	must(tb, err)
	tb.Cleanup(func() { must(tb, store.Close()) })
	return store
}

func open(tb testing.TB, cfg config.Auth, store meta.Store) *Authority {
	a, err := New(cfg, store, slog.New(slog.DiscardHandler))
	must(tb, err)
	tb.Cleanup(a.Close)
	return a
}

// storeEntry writes as another broker would.
func storeEntry(tb testing.TB, a *Authority, name, value string) {
	_, err := a.store.Update(tb.Context(), func(*meta.Snapshot) (meta.Change, error) {
		return meta.Change{Entries: map[string]string{name: value}}, nil
	})
	must(tb, err)
	a.Follow()
}

func upsert(tb testing.TB, name string, m Mechanism, password string) Alteration {
	alt := Alteration{User: name, Mechanism: m, Iterations: minIterations + 1, Salt: []byte("\xffsalt of " + name)}
	var err error
	alt.SaltedPassword, err = pbkdf2.Key(m.newHash, password, alt.Salt, int(alt.Iterations), m.newHash().Size())
	must(tb, err)
	return alt
}

func alter(a *Authority, alt Alteration) error { return a.AlterUsers([]Alteration{alt})[alt.User] }

func mayRead(name, topicName string) ACL {
	return ACL{Pattern{topic, kmsg.ACLResourcePatternTypeLiteral, topicName}, userPrefix + name, wildcard, opRead, kmsg.ACLPermissionTypeAllow}
}

func passwordClients(name, password string) []sasl.Mechanism {
	credentials := scram.Auth{User: name, Pass: password}
	return []sasl.Mechanism{plain.Auth{User: name, Pass: password}.AsMechanism(), credentials.AsSha256Mechanism(), credentials.AsSha512Mechanism()}
}

// logIn runs a client's login to its end, at which the client has checked the server's signature.
func logIn(tb testing.TB, a *Authority, client sasl.Mechanism) (*Identity, error) {
	tb.Helper()
	session, response, err := client.Authenticate(tb.Context(), "broker")
	must(tb, err)
	exchange := a.Begin(config.Login(client.Name()))
	for {
		challenge, id, err := exchange.Step(tb.Context(), response)
		if err != nil {
			return nil, err
		}
		done, next, refused := session.Challenge(challenge)
		if refused != nil && id == nil { // franz-go hangs up on a token's error round, where Java acknowledges it
			equal(tb, "challenge", string(challenge), `{"status":"invalid_token"}`)
			_, id, err = exchange.Step(tb.Context(), []byte{1})
			return id, err
		}
		must(tb, refused)
		if equal(tb, "the client is done", done, id != nil); done {
			return id, nil
		}
		response = next
	}
}

func basic(name, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(name+":"+password))
}

func byHeader(a *Authority, header string) (name string, _ error) {
	s, err := a.Login(context.Background(), []byte(header), nil, home)
	return s.Name(), err
}
