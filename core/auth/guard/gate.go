// Package guard decides who may use an HTTP route. A Gate lets senders into one listener, and a Table serves them routes,
// each of which is declared with the right that it needs.
//
// The HTTP and admin listeners use it, and so does every package that has routes. It must never let a handler run, or
// read a body, for a sender that lacks the route's right. It may block, so no shard may call it.
package guard

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/config"
)

// RefusedError turns a request away.
type RefusedError struct {
	Status int    // 401, 403 or 503
	Reason string // safe to show to the sender
}

func (e *RefusedError) Error() string { return e.Reason }

// Header returns the header that goes with the status, if any does.
func (e *RefusedError) Header() (name, value string) {
	switch e.Status {
	case http.StatusUnauthorized:
		return "WWW-Authenticate", `Basic realm="penstock", charset="UTF-8"`
	case http.StatusServiceUnavailable:
		return "Retry-After", "1"
	}
	return "", ""
}

func forbid(format string, args ...any) *RefusedError {
	return &RefusedError{http.StatusForbidden, fmt.Sprintf(format, args...)}
}

// Gate is the security of one listener.
type Gate struct {
	authority        *auth.Authority
	tls              *tls.Config
	needsCertificate bool
	addr             string
	loopback         bool
}

// NewGate reads the certificates of a listener that is bound to addr.
func NewGate(authority *auth.Authority, settings config.TLSServer, addr *net.TCPAddr, logger *slog.Logger) (*Gate, error) {
	// A prober has no certificate, so the handshake lets it pass and Admit does the insisting.
	secured, err := settings.Load(tls.VerifyClientCertIfGiven, logger)
	if err != nil {
		return nil, err
	}
	g := &Gate{authority: authority, tls: secured, needsCertificate: settings.ClientCAFile != "", addr: addr.String(), loopback: addr.IP.IsLoopback()}
	if authority.Enabled() && secured == nil && !g.loopback {
		logger.Warn("an HTTP listener off loopback has no TLS, so passwords and tokens reach it as plain text", "addr", g.addr)
	}
	return g, nil
}

// TLS is nil for a listener that speaks plain text.
func (g *Gate) TLS() *tls.Config { return g.tls }

// Exposed reports whether other machines can use the listener without logging in.
func (g *Gate) Exposed() bool { return !g.loopback && !g.authority.Enabled() }

// Sender is what a request shows of itself before its body.
type Sender struct {
	Host, Authorization []byte // the headers
	TLS                 *tls.ConnectionState
	Addr                netip.Addr
	MayUseTicket        bool
}

// Admit logs a sender in. With logins off it allocates nothing.
func (g *Gate) Admit(ctx context.Context, from Sender) (auth.Subject, *RefusedError) {
	// A web page whose own name has been rebound to 127.0.0.1 counts as being of the listener's origin. It has no login.
	if g.loopback && !g.authority.Enabled() && string(from.Host) != g.addr && !IsLoopbackHost(from.Host) {
		return auth.Subject{}, forbid("a listener on loopback answers only to localhost or a loopback address, not to the Host %.250q", string(from.Host))
	}
	if g.needsCertificate && (from.TLS == nil || len(from.TLS.VerifiedChains) == 0) {
		return auth.Subject{}, &RefusedError{http.StatusUnauthorized, "this listener needs a client certificate"}
	}
	switch subject, err := g.logIn(ctx, from); {
	case err == nil:
		return subject, nil
	case errors.Is(err, auth.ErrNoLogin) || errors.Is(err, auth.ErrBadLogin):
		return auth.Subject{}, &RefusedError{http.StatusUnauthorized, err.Error()}
	default:
		return auth.Subject{}, &RefusedError{http.StatusServiceUnavailable, err.Error()}
	}
}

func (g *Gate) logIn(ctx context.Context, from Sender) (auth.Subject, error) {
	if from.MayUseTicket && bytes.HasPrefix(from.Authorization, []byte(auth.TicketScheme)) {
		return g.authority.Redeem(string(from.Authorization), from.Addr, time.Now())
	}
	return g.authority.Login(ctx, from.Authorization, from.TLS, from.Addr)
}

// IsLoopbackHost reports whether a host, with or without a port, names this machine. An empty one does: no browser omits it.
func IsLoopbackHost(host []byte) bool {
	if name, _, _ := bytes.Cut(host, []byte(":")); len(host) == 0 || bytes.EqualFold(name, []byte("localhost")) {
		return true
	}
	name := (&url.URL{Host: string(host)}).Hostname()
	if addr, err := netip.ParseAddr(name); err == nil {
		return addr.IsLoopback()
	}
	return strings.HasSuffix(name, ".localhost")
}
