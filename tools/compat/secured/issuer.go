package secured

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

const issuerName, audience = "https://issuer.test", "penstock"

// issuer signs tokens with RS256. It shares no library with the broker, which checks them.
type issuer struct{ key *rsa.PrivateKey }

func newIssuer(t *testing.T) issuer {
	t.Helper()
	return issuer{must(rsa.GenerateKey(rand.Reader, 2048))(t)}
}

var encode = base64.RawURLEncoding.EncodeToString

// serveKeys returns the URL of a JWKS that is served until t ends.
func (i issuer) serveKeys(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys": [{"kty": "RSA", "kid": "one", "use": "sig", "n": %q, "e": %q}]}`,
			encode(i.key.N.Bytes()), encode(big.NewInt(int64(i.key.E)).Bytes()))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (i issuer) token(t *testing.T, subject string) string {
	t.Helper()
	now := time.Now()
	claims := fmt.Appendf(nil, `{"iss": %q, "aud": %q, "sub": %q, "iat": %d, "exp": %d}`, issuerName, audience, subject, now.Unix(), now.Add(time.Hour).Unix())
	signed := encode([]byte(`{"alg": "RS256", "kid": "one"}`)) + "." + encode(claims)
	digest := sha256.Sum256([]byte(signed))
	return signed + "." + encode(must(rsa.SignPKCS1v15(rand.Reader, i.key, crypto.SHA256, digest[:]))(t))
}
