package gateway

import (
	"bytes"
	"errors"

	"github.com/valyala/fasthttp"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/auth/guard"
)

// serve answers one request whose headers have been read.
func (s *Server) serve(c *fasthttp.RequestCtx) {
	r := newRequest(s, c)
	err := r.dispatch()
	if r.stillSending() {
		closeGently(c)
	}
	if err == nil {
		r.sendAnswer()
		return
	}
	s.refuse(c, err)
	r.release()
}

// dispatch leaves the body of the answer in r.answer.
func (r *request) dispatch() error {
	s, path := r.server, r.http.Path()
	switch string(path) {
	case "/healthz", "/readyz", "/metrics":
		return r.delegate(s.probes)
	}
	if err := checkOrigin(&r.http.Request.Header); err != nil {
		return err
	}
	name, isPublish := bytes.CutPrefix(path, []byte("/v1/publish/"))
	if !isPublish && isRegistryPath(path) && s.registry != nil && !s.gate.Exposed() {
		return r.delegate(s.registry)
	}
	switch sender, err := r.logIn(); {
	case err != nil:
		return err
	case isPublish:
		return r.publish(sender, name)
	case !isRegistryPath(path):
		return notFound.because("there is no such route; publish with POST /v1/publish/{name}")
	case s.registry == nil:
		return notFound.because("this gateway has no schema registry of its own")
	}
	return forbidden.because("off loopback, the schema registry is served only with auth.enabled")
}

func (r *request) logIn() (auth.Subject, error) {
	h, from := &r.http.Request.Header, connOf(r.http)
	sender, refusal := r.server.gate.Admit(r.server.deadlines.base, guard.Sender{
		Host: h.Host(), Authorization: h.Peek(fasthttp.HeaderAuthorization), TLS: from.session, Addr: from.remote,
	})
	if refusal != nil {
		return sender, r.turnAway(refusal)
	}
	return sender, nil
}

func (r *request) turnAway(refusal *guard.RefusedError) error {
	if name, value := refusal.Header(); name != "" {
		r.http.Response.Header.Set(name, value)
	}
	return &refusedError{guardVerdicts[refusal.Status], refusal.Reason}
}

func isRegistryPath(path []byte) bool {
	first, _, _ := bytes.Cut(bytes.TrimPrefix(path, []byte("/")), []byte("/"))
	switch string(first) {
	case "subjects", "schemas", "config", "compatibility", "mode", "contexts", "associations", "":
		return true
	}
	return false
}

// refuseUnreadable answers a request that never reached the handler.
func (s *Server) refuseUnreadable(c *fasthttp.RequestCtx, err error) {
	if _, ok := errors.AsType[*fasthttp.ErrSmallBuffer](err); ok {
		s.refuse(c, headersTooLarge.because("a request's line and headers may take %d bytes", s.limits.headerBytes))
	} else {
		s.refuse(c, s.unreadable(err))
	}
	closeGently(c)
}

func (s *Server) unreadable(err error) error {
	if timeout, ok := errors.AsType[timeoutError](err); ok && timeout.Timeout() {
		return slowRequest.because("a request must arrive within %v", s.limits.readTimeout)
	}
	return badRequest.because("cannot read the request: %v", err)
}

type timeoutError interface {
	error
	Timeout() bool
}
