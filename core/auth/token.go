package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/penstock-io/penstock/core/config"
)

const (
	maxTokenBytes = 32 << 10
	// clockSkew is how far the issuer's clock may be ahead. Expiry gets no such grace, since it also ends the session.
	clockSkew = time.Minute
)

// signatureAlgorithms are all asymmetric, so that no published key can sign.
var signatureAlgorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// issuer is the identity provider whose tokens are accepted.
type issuer struct {
	name, audience, subjectClaim string
	keys                         *keySource
}

func newIssuer(ctx context.Context, cfg config.OAuth, logger *slog.Logger) (*issuer, error) {
	keys, err := newKeySource(ctx, cfg, logger)
	if err != nil {
		return nil, err
	}
	return &issuer{name: cfg.Issuer, audience: cfg.Audience, subjectClaim: cmp.Or(cfg.SubjectClaim, "sub"), keys: keys}, nil
}

// checkToken checks a signed JWT. Its errors quote nothing of the token.
func (a *Authority) checkToken(ctx context.Context, text string) (login, error) {
	if a.issuer == nil {
		return login{}, refusal("tokens are not accepted, since auth.oauth is not set")
	}
	if len(text) > maxTokenBytes {
		return login{}, refusal("the token is too long")
	}
	token, err := jose.ParseSignedCompact(text, signatureAlgorithms)
	if err != nil {
		return login{}, refusal("the token is not a JWT with an RSA, ECDSA or EdDSA signature")
	}
	payload, keys, err := a.issuer.keys.verify(ctx, token)
	if err != nil {
		return login{}, err
	}
	name, expires, err := a.issuer.readClaims(payload)
	if err != nil {
		return login{}, err
	}
	if a.superusers[name] != nil {
		return login{}, refusal("the token names a superuser who logs in by password")
	}
	return login{name: name, expires: expires, keys: keys}, nil
}

func (i *issuer) readClaims(payload []byte) (name string, expires time.Time, _ error) {
	// A map, because encoding/json would fill a struct's "exp" from a claim "EXP" too.
	var claims map[string]json.RawMessage
	wellFormed := json.Unmarshal(payload, &claims) == nil
	var (
		issuedBy                    string
		audience                    jwt.Audience
		expiry, notBefore, issuedAt *jwt.NumericDate
	)
	wellFormed = wellFormed && readClaim(claims["iss"], &issuedBy) && readClaim(claims["aud"], &audience) &&
		readClaim(claims["exp"], &expiry) && readClaim(claims["nbf"], &notBefore) && readClaim(claims["iat"], &issuedAt) &&
		readClaim(claims[i.subjectClaim], &name)

	var reason string
	switch now := i.keys.now(); {
	case !wellFormed:
		reason = "the token's claims are malformed"
	case issuedBy != i.name:
		reason = "the token is from another issuer"
	case !audience.Contains(i.audience):
		reason = "the token is for another audience"
	case expiry == nil:
		reason = "the token has no expiry"
	case !now.Before(expiry.Time()):
		reason = "the token has expired"
	case notBefore.Time().Sub(now) > clockSkew || issuedAt.Time().Sub(now) > clockSkew:
		reason = "the token is not valid yet"
	case checkName(name) != nil:
		reason = "the token's claim " + i.subjectClaim + " is missing, or cannot be a user's name"
	default:
		return name, expiry.Time(), nil
	}
	return "", time.Time{}, refusal(reason)
}

// readClaim leaves into alone if the claim is absent.
func readClaim[Value string | jwt.Audience | *jwt.NumericDate](claim json.RawMessage, into *Value) bool {
	return claim == nil || json.Unmarshal(claim, into) == nil
}
