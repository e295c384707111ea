package auth

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/penstock-io/penstock/core/config"
)

const maxResponseBytes = 64 << 10

// Exchange is the server's side of one SASL login, for one goroutine at a time.
type Exchange interface {
	// Step takes the client's next message, which it does not keep. The client is to be sent the challenge, also if it
	// is empty or comes with an Identity. An Identity or an error ends the exchange. The error is safe to send and log.
	Step(ctx context.Context, response []byte) (challenge []byte, done *Identity, err error)
}

// Identity is who has logged in.
type Identity struct {
	Name    string
	Expires time.Time // when the session ends; zero for never
}

// step answers one message. It either accepts a login, or names the step for the next message.
type step func(ctx context.Context, message string) (outcome, error)

type outcome struct {
	challenge string
	next      step
	accepted  login // if there is no next
}

type exchange struct {
	sessionLifetime time.Duration
	next            step
}

// Begin starts a login. Whether the listener offers the mechanism is the caller's to check.
func (a *Authority) Begin(mechanism config.Login) Exchange {
	e := &exchange{sessionLifetime: a.sessionLifetime, next: refuseWith(refusal("there is no such SASL mechanism"))}
	switch mechanism {
	case config.LoginPlain:
		e.next = a.plain
	case config.LoginScram256:
		e.next = (&scramLogin{authority: a, mechanism: Scram256}).first
	case config.LoginScram512:
		e.next = (&scramLogin{authority: a, mechanism: Scram512}).first
	case config.LoginOAuth:
		e.next = a.bearer
	}
	return e
}

func (e *exchange) Step(ctx context.Context, response []byte) ([]byte, *Identity, error) {
	current := e.next
	e.next = refuseWith(errExchangeOver)
	if len(response) > maxResponseBytes {
		return nil, nil, refusal("the SASL message is too long")
	}
	o, err := current(ctx, string(response))
	if err != nil {
		return nil, nil, err
	}
	if o.next != nil {
		e.next = o.next
		return []byte(o.challenge), nil, nil
	}
	id := &Identity{Name: o.accepted.name, Expires: o.accepted.expires}
	if end := time.Now().Add(e.sessionLifetime); e.sessionLifetime > 0 && (id.Expires.IsZero() || end.Before(id.Expires)) {
		id.Expires = end
	}
	return []byte(o.challenge), id, nil
}

var (
	errExchangeOver = refusal("the SASL exchange is over")
	errOtherUser    = refusal("the authorization id must be empty or the user's own name")
)

func refuseWith(err error) step {
	return func(context.Context, string) (outcome, error) { return outcome{}, err }
}

// plain is RFC 4616.
func (a *Authority) plain(ctx context.Context, message string) (outcome, error) {
	fields := strings.SplitN(message, "\x00", 4)
	if len(fields) != 3 {
		return outcome{}, refusal("a PLAIN message has three fields, separated by NUL")
	}
	actAs, name, password := fields[0], strings.Clone(fields[1]), fields[2]
	if actAs != "" && actAs != name {
		return outcome{}, errOtherUser
	}
	accepted, err := a.checkPassword(ctx, name, password)
	return outcome{accepted: accepted}, err
}

// bearer is RFC 7628. Extensions, which nothing vouches for, are ignored.
func (a *Authority) bearer(ctx context.Context, message string) (outcome, error) {
	actAs, rest, ok := cutGS2Header(message)
	var token string
	for pair := range strings.SplitSeq(rest, "\x01") {
		if value, isAuth := strings.CutPrefix(pair, "auth="); isAuth {
			if scheme, text, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "Bearer") {
				token = strings.TrimLeft(text, " ")
			}
		}
	}
	if !ok || token == "" || !strings.HasPrefix(rest, "\x01") || !strings.HasSuffix(rest, "\x01\x01") {
		return outcome{}, refusal("malformed OAUTHBEARER message")
	}
	accepted, err := a.checkToken(ctx, token)
	switch {
	case errors.Is(err, ErrBadLogin):
		// The client has to acknowledge this before the login may fail.
		return outcome{challenge: `{"status":"invalid_token"}`, next: refuseWith(err)}, nil
	case err == nil && actAs != "" && actAs != accepted.name:
		return outcome{}, errOtherUser
	}
	return outcome{accepted: accepted}, err
}

// cutGS2Header reads the start of a first message (RFC 5801). No channel binding is offered, so none may be demanded.
func cutGS2Header(message string) (actAs, rest string, ok bool) {
	fields := strings.SplitN(message, ",", 3)
	if len(fields) != 3 || fields[0] != "n" && fields[0] != "y" {
		return "", "", false
	}
	if fields[1] == "" {
		return "", fields[2], true
	}
	actAs, ok = saslName(fields[1], "a=")
	return actAs, fields[2], ok
}

var saslNameDecoder = strings.NewReplacer("=2C", ",", "=3D", "=")

// saslName reads an attribute whose value has its commas and equals signs escaped.
func saslName(field, attribute string) (name string, ok bool) {
	escaped, ok := strings.CutPrefix(field, attribute)
	wellEscaped := strings.Count(escaped, "=") == strings.Count(escaped, "=2C")+strings.Count(escaped, "=3D")
	return saslNameDecoder.Replace(escaped), ok && wellEscaped
}
