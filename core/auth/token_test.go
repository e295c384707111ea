package auth

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/penstock-io/penstock/core/config"
)

var epoch = time.Unix(1_800_000_000, 0)

// provider is an identity provider, and an Authority that trusts it and whose clock the test moves.
type provider struct {
	*Authority
	tb      testing.TB
	answer  atomic.Pointer[http.HandlerFunc]
	fetches atomic.Int32
	elapsed atomic.Int64
}

func newProvider(tb testing.TB, keys ...jose.JSONWebKey) *provider {
	p := &provider{tb: tb}
	p.publish(keys...)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.fetches.Add(1)
		(*p.answer.Load())(w, r)
	}))
	tb.Cleanup(server.Close)
	cfg := withRoot
	cfg.OAuth = config.OAuth{JWKSURL: server.URL, Issuer: "idp", Audience: "penstock", CAFile: filepath.Join(tb.TempDir(), "ca.pem")}
	must(tb, os.WriteFile(cfg.OAuth.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	p.Authority = open(tb, cfg, nil)
	p.issuer.keys.now = func() time.Time { return epoch.Add(time.Duration(p.elapsed.Load())) }
	return p
}

func (p *provider) answerWith(answer http.HandlerFunc) { p.answer.Store(&answer) }

func (p *provider) publish(keys ...jose.JSONWebKey) {
	entries := []string{`{"kty":"of the future"}`}
	for _, key := range keys {
		if public := key.Public(); public.Valid() {
			key = public
		}
		text, err := key.MarshalJSON()
		must(p.tb, err)
		entries = append(entries, string(text))
	}
	p.answerWith(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys":[%s]}`, strings.Join(entries, ","))
	})
}

func (p *provider) pass(d time.Duration) { p.elapsed.Add(int64(d)) }

// want logs in over HTTP, waits for any fetch that this starts, and checks how many there have been.
func (p *provider) want(what, token string, wantErr error, fetches int32) {
	p.tb.Helper()
	_, err := byHeader(p.Authority, "Bearer "+token)
	wantError(p.tb, what, err, wantErr)
	p.issuer.keys.wait()
	equal(p.tb, what+": fetches", p.fetches.Load(), fetches)
}

func edKey(id string) jose.JSONWebKey {
	return jose.JSONWebKey{KeyID: id, Algorithm: "EdDSA", Key: ed25519.NewKeyFromSeed(Scram256.digest([]byte(id)))}
}

type claims map[string]json.RawMessage

func secondsOn(d time.Duration) json.RawMessage { return fmt.Append(nil, epoch.Add(d).Unix()) }

// signed returns alice's token for two days, but for the changes. A nil one removes a claim.
func signed(tb testing.TB, key jose.JSONWebKey, changes claims) string {
	all := claims{"iss": []byte(`"idp"`), "aud": []byte(`"penstock"`), "sub": []byte(`"alice"`), "exp": secondsOn(48 * time.Hour)}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value json.RawMessage) bool { return value == nil })
	payload, err := json.Marshal(all)
	must(tb, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, nil)
	must(tb, err)
	signature, err := signer.Sign(payload)
	must(tb, err)
	token, err := signature.CompactSerialize()
	must(tb, err)
	return token
}

func TestOnlyStrongPublicSigningKeysCount(t *testing.T) {
	strong, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	weak, err := rsa.GenerateKey(rand.Reader, 1024)
	must(t, err)
	curve, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	good := []jose.JSONWebKey{edKey("ed"), {KeyID: "rsa", Algorithm: "RS256", Key: strong}, {KeyID: "ec", Algorithm: "ES256", Key: curve, Use: "sig"}}
	bad := []jose.JSONWebKey{
		{KeyID: "weak", Algorithm: "RS256", Key: weak}, {KeyID: "enc", Algorithm: "RS256", Key: strong, Use: "enc"},
		{KeyID: "shared", Algorithm: "HS256", Key: make([]byte, 32)},
	}
	p := newProvider(t, append(bad, good...)...)
	for _, key := range good {
		id, err := logIn(t, p.Authority, oauth.Auth{Token: signed(t, key, nil), Zid: "alice", Extensions: map[string]string{"trace": "1"}}.AsMechanism())
		must(t, err)
		equal(t, key.KeyID, *id, Identity{"alice", epoch.Add(48 * time.Hour)})
	}
	forged := edKey("forged")
	forged.KeyID = "ed"
	for _, key := range append(bad, forged, jose.JSONWebKey{KeyID: "rsa", Algorithm: "PS256", Key: strong}) {
		_, err := logIn(t, p.Authority, oauth.Auth{Token: signed(t, key, nil)}.AsMechanism())
		wantError(t, key.KeyID, err, ErrBadLogin)
	}
	payload := strings.Split(signed(t, good[0], nil), ".")[1]
	p.want("unsigned", base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none","kid":"ed"}`))+"."+payload+".", ErrBadLogin, 1)
	_, err = logIn(t, p.Authority, oauth.Auth{Token: signed(t, good[0], nil), Zid: "bob"}.AsMechanism())
	wantError(t, "another's authzid", err, errOtherUser)
}

func TestClaimsAreChecked(t *testing.T) {
	key := edKey("")
	p := newProvider(t, key)
	for _, changes := range []claims{
		nil, {"aud": []byte(`["other","penstock"]`)}, {"nbf": secondsOn(clockSkew), "iat": secondsOn(clockSkew)}, {"sub": []byte(`"CN=ops"`)},
	} {
		p.want(fmt.Sprintf("%s", changes), signed(t, key, changes), nil, 1)
	}
	for _, changes := range []claims{
		{"iss": nil}, {"iss": []byte(`"other"`)}, {"aud": nil}, {"aud": []byte(`["other"]`)},
		{"exp": nil}, {"exp": []byte("null")}, {"exp": secondsOn(0)}, {"exp": []byte(`"never"`)}, {"exp": nil, "EXP": secondsOn(time.Hour)},
		{"nbf": secondsOn(2 * clockSkew)}, {"iat": secondsOn(2 * clockSkew)},
		{"sub": nil}, {"sub": []byte("7")}, {"sub": []byte(`"ANONYMOUS"`)}, {"sub": []byte(`"*"`)}, {"sub": []byte(`"root"`)},
	} {
		p.want(fmt.Sprintf("%s", changes), signed(t, key, changes), ErrBadLogin, 1)
	}

	brief := signed(t, key, claims{"exp": secondsOn(time.Minute)})
	p.want("before its expiry", brief, nil, 1)
	p.pass(time.Minute)
	p.want("remembered, but expired", brief, ErrBadLogin, 1)

	p.issuer.subjectClaim = "email"
	name, err := byHeader(p.Authority, "bearer "+signed(t, key, claims{"email": []byte(`"a@example.com"`)}))
	must(t, err)
	equal(t, "name", name, "a@example.com")
}

func TestKeysAreRotatedWithoutFloodingTheIssuer(t *testing.T) {
	first, second := signed(t, edKey("1"), nil), signed(t, edKey("2"), nil)
	p := newProvider(t, edKey("1"))
	p.want("the first key", first, nil, 1)
	p.publish(edKey("2"))
	p.want("the second key, too soon", second, errBadSignature, 1)
	p.pass(fetchInterval)
	p.want("the second key", second, nil, 2)
	p.want("the withdrawn key", first, errBadSignature, 2)

	p.pass(keysFreshFor)
	p.want("while the keys are fetched again", second, nil, 3)
	p.publish()
	p.pass(keysTrustedFor)
	p.want("a key withdrawn during a quiet spell", second, errBadSignature, 4)
}

func TestKeysOutlastAnOutageForADay(t *testing.T) {
	token := signed(t, edKey("1"), nil)
	for what, answer := range map[string]http.HandlerFunc{
		"an error":   http.NotFound,
		"a redirect": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) },
		"no JWKS":    func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") },
		"too long": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, strings.Repeat(" ", maxJWKSBytes), `{"keys":[]}`)
		},
	} {
		p := newProvider(t, edKey("1"))
		p.want("before", token, nil, 1)
		p.answerWith(answer)
		p.pass(time.Hour)
		p.want(what, token, nil, 2)
		p.pass(keysOutlastOutage)
		p.want(what+", for a day", token, ErrBusy, 3)
		p.publish(edKey("1"))
		p.pass(fetchInterval)
		p.want("afterwards", token, nil, 4)
	}
}
