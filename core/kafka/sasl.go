package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/netpoll"
)

var (
	saslHandshakeAPI    = api{min: 0, max: 1, beforeLogin: true, serve: decoded(saslHandshake)}
	saslAuthenticateAPI = api{min: 0, max: 2, beforeLogin: true, serve: decoded(saslAuthenticate)}
)

// failedLoginPause is Kafka's connection.failed.authentication.delay.ms.
const failedLoginPause = 100 * time.Millisecond

var (
	errNoExchange = errcode.New(kerr.IllegalSaslState, "no SASL handshake is under way")
	errOtherUser  = errors.New("a connection cannot log in again as another user")
)

func (l *Listener) mechanisms() (names []string) {
	for _, login := range l.Logins {
		if login != config.LoginCertificate && login != config.LoginAnonymous {
			names = append(names, string(login))
		}
	}
	return names
}

// saslHandshake starts a connection's first exchange or, if that gave a session which ends, another like it.
func saslHandshake(_ caller, k *kmsgCall, req *kmsg.SASLHandshakeRequest) {
	c, resp := k.conn, kmsg.NewPtrSASLHandshakeResponse()
	l, offered := &c.login, c.listener.mechanisms()
	switch again := l.mechanism != ""; {
	case len(offered) == 0 || l.exchange != nil || (again && !l.expires):
		resp.ErrorCode = kerr.IllegalSaslState.Code
	case !slices.Contains(offered, req.Mechanism) || (again && req.Mechanism != string(l.mechanism)):
		resp.ErrorCode, resp.SupportedMechanisms = kerr.UnsupportedSaslMechanism.Code, offered
		c.refuseLogin(fmt.Errorf("the mechanism %.40q is not among this listener's, %v, or not the connection's first", req.Mechanism, offered))
	default:
		resp.SupportedMechanisms = offered
		l.mechanism, l.unframed, l.untilMs = config.Login(req.Mechanism), req.Version == 0, 0
		l.exchange = c.server.Authority.Begin(l.mechanism)
	}
	k.reply(resp)
}

func saslAuthenticate(_ caller, k *kmsgCall, req *kmsg.SASLAuthenticateRequest) {
	c := k.conn
	reply := func(challenge []byte, err error) {
		resp := &kmsg.SASLAuthenticateResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err), SASLAuthBytes: challenge}
		if l := &c.login; err == nil && l.exchange == nil && l.expires {
			resp.SessionLifetimeMillis = max(l.untilMs-c.shard().NowMs(), 1)
		}
		k.reply(resp)
	}
	if c.login.exchange == nil {
		reply(nil, errNoExchange)
		return
	}
	c.step(req.SASLAuthBytes, reply)
}

// step takes one step of the exchange off the shard, while the connection waits.
func (c *conn) step(response []byte, reply func(challenge []byte, err error)) {
	l, home, exchange := &c.login, c.shard(), c.login.exchange
	c.submitting = true
	c.server.handlers.Go(func() {
		shard.DropLabel()
		ctx, cancel := context.WithTimeout(c.server.stopping, loginTimeout)
		defer cancel()
		challenge, id, err := exchange.Step(ctx, response)
		if err != nil {
			time.Sleep(failedLoginPause)
		}
		home.Post(func() {
			// Only a session that ends is renewed, and by its own user.
			if err == nil && id != nil && l.expires && id.Name != l.subject.Name() {
				err = errOtherUser
			}
			switch c.submitting = false; {
			case errors.Is(err, auth.ErrBusy):
				c.close(err) // clients try again after this, but not after a refusal
			case err != nil:
				c.refuseLogin(err)
				challenge, err = nil, errcode.New(kerr.SaslAuthenticationFailed, err.Error())
			case id != nil:
				l.exchange, l.unframed = nil, false
				c.become(*id)
			}
			reply(challenge, err)
		})
	})
}

func (c *conn) refuseLogin(cause error) {
	c.shard().Metrics.FailedLogins.Add(1)
	c.server.complain("a login failed", c.sock.Remote, cause)
	c.finish(cause)
}

// unframedStep is a message of the exchange that follows version 0 of the handshake. A failure has no answer there.
type unframedStep struct {
	call
	challenge []byte
	failed    bool
}

func (c *conn) startUnframedStep(frame []byte) {
	k := new(unframedStep)
	c.enqueue(&k.call, request{}, k)
	c.step(bytes.Clone(frame), func(challenge []byte, err error) {
		k.challenge, k.failed = challenge, err != nil
		k.complete()
	})
}

func (k *unframedStep) writeTo(out *netpoll.Output) {
	if !k.failed {
		out.Bytes = kbin.AppendBytes(out.Bytes, k.challenge)
	}
}

func (*unframedStep) release() {}
