package auth

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"strings"
)

// Why a login fails. Each error of Login and Step wraps one of these.
var (
	ErrNoLogin  = errors.New("a login is required")
	ErrBadLogin = errors.New("the login was refused")
	ErrBusy     = errors.New("logins cannot be checked just now")
)

var errWrongPassword = refusal("wrong user name or password")

func refusal(reason string) error { return fmt.Errorf("%w: %s", ErrBadLogin, reason) }

// Login finds out who sent an HTTP request: by its Authorization header, Basic or Bearer, or without one by its client
// certificate, which may be nil. With auth off it returns a Subject that may do everything. A header that was accepted
// before, and still holds, costs one SHA-256.
func (a *Authority) Login(ctx context.Context, authorization []byte, certificate *tls.ConnectionState, host netip.Addr) (Subject, error) {
	if !a.Enabled() {
		return a.Subject(Anonymous, host), nil
	}
	if len(authorization) == 0 {
		if certificate != nil {
			if name, ok := CertificateName(*certificate); ok {
				return a.Subject(name, host), nil
			}
		}
		return Subject{}, ErrNoLogin
	}
	key := a.logins.keyOf(sentByHeader, authorization)
	l, ok := a.remembered(key)
	if !ok {
		var err error
		if l, err = a.checkHeader(ctx, string(authorization)); err != nil {
			return Subject{}, err
		}
		a.logins.put(key, l)
	}
	return a.Subject(l.name, host), nil
}

func (a *Authority) checkHeader(ctx context.Context, header string) (login, error) {
	scheme, secret, _ := strings.Cut(header, " ")
	secret = strings.TrimSpace(secret)
	switch strings.ToLower(scheme) {
	case "bearer":
		return a.checkToken(ctx, secret)
	case "basic":
		pair, err := base64.StdEncoding.DecodeString(secret)
		name, password, ok := strings.Cut(string(pair), ":")
		if err != nil || !ok {
			return login{}, refusal("a Basic login is name:password in Base64")
		}
		return a.checkPassword(ctx, strings.Clone(name), password) // the name is kept, and must not keep the password
	}
	return login{}, refusal("the Authorization header must be Basic or Bearer")
}
