package kafka

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/limit"
)

// loginTimeout is what a client has for its TLS handshake, and again for its login.
const loginTimeout = 10 * time.Second

var (
	errNoLogin        = errors.New("the client has not logged in: it needs SASL or a certificate on this listener")
	errLoginTimeout   = errors.New("the client did not log in in time")
	errSessionExpired = errors.New("the client's login has expired, and it did not log in again")
)

// login is who a connection's client is.
type login struct {
	subject auth.Subject
	// untilMs is when only the APIs for logging in are left to it.
	untilMs int64
	known   bool        // it has had a subject, so its requests may be large
	place   limit.Place // among the strangers, until then

	mechanism config.Login  // of its SASL handshake, if it made one
	exchange  auth.Exchange // while one is under way
	unframed  bool          // whose messages have no request header, as after version 0 of the handshake
	expires   bool
}

// greet gives a new client the subject that needs no SASL exchange, if the listener has one for it.
func (c *conn) greet(certified string) {
	switch logins := c.listener.Logins; {
	case certified != "" && (slices.Contains(logins, config.LoginCertificate) || !c.server.Authority.Enabled()):
		c.become(auth.Identity{Name: certified})
	case slices.Contains(logins, config.LoginAnonymous) || !c.server.Authority.Enabled():
		c.become(auth.Identity{Name: auth.Anonymous})
	}
}

func (c *conn) become(id auth.Identity) {
	l := &c.login
	c.server.census.strangers.Leave(&l.place)
	l.subject, l.known = c.server.Authority.Subject(id.Name, c.sock.Remote.Addr()), true
	if l.untilMs, l.expires = math.MaxInt64, !id.Expires.IsZero(); l.expires {
		l.untilMs = id.Expires.UnixMilli()
	}
}

// admit refuses a request that needs a login which the client does not have.
func (l *login) admit(a *api, nowMs int64) error {
	switch {
	case nowMs < l.untilMs || a.beforeLogin:
		return nil
	case l.untilMs > 0:
		return errSessionExpired
	}
	return errNoLogin
}
