package gateway

import (
	"cmp"
	"io"
	"net/http"
	"runtime/debug"
	"time"
)

// delegate lets a net/http handler answer. Unlike fasthttp's own adaptor, it keeps to the gateway's limits, reads no body
// until the handler asks for it, and gives the handler strings that it may keep.
func (r *request) delegate(handler http.Handler) (err error) {
	c, s := r.http, r.server
	x := &exchange{request: r, header: http.Header{}}
	req, err := http.NewRequestWithContext(s.deadlines.from(time.Now()), string(c.Method()), string(c.RequestURI()), x)
	if err != nil {
		return badRequest.because("%v", err)
	}
	req.Host, req.RemoteAddr, req.TLS = string(c.Request.Header.Host()), c.RemoteAddr().String(), connOf(c).session
	for name, value := range c.Request.Header.All() {
		req.Header.Add(string(name), string(value))
	}
	defer func() {
		// Such a handler counts on net/http to confine a panic to its request.
		if cause := recover(); cause != nil {
			s.opts.Logger.Error("an HTTP handler panicked", "path", req.URL.Path, "cause", cause, "stack", string(debug.Stack()))
			err = internal.because("the request failed; the log says why")
		}
	}()
	if handler.ServeHTTP(x, req); x.failure != nil {
		return x.failure
	}
	if handler == s.registry && x.status < http.StatusBadRequest {
		connOf(c).leaveStrangers()
	}
	c.Response.SetStatusCode(cmp.Or(x.status, http.StatusOK))
	for name, values := range x.header {
		for _, value := range values {
			c.Response.Header.Add(name, value)
		}
	}
	return nil
}

// exchange is a delegated request's body, and the writer of its answer.
type exchange struct {
	request   *request
	readBytes int
	status    int
	header    http.Header
	failure   error // a limit of the gateway's, which replaces the handler's answer
}

func (x *exchange) Read(p []byte) (int, error) {
	r := x.request
	if x.failure == nil && !r.bodyRead {
		x.failure = r.readBody()
	}
	if x.failure != nil || x.readBytes == len(r.body) {
		return 0, cmp.Or(x.failure, io.EOF)
	}
	n := copy(p, r.body[x.readBytes:])
	x.readBytes += n
	return n, nil
}

func (x *exchange) Header() http.Header    { return x.header }
func (x *exchange) WriteHeader(status int) { x.status = status }

// Write takes nothing from the budget for a small answer, so that a busy gateway still answers its probes.
func (x *exchange) Write(p []byte) (int, error) {
	r := x.request
	if x.failure == nil && len(r.answer)+len(p) > maxCopiedBytes {
		x.failure = r.hold(len(p))
	}
	if x.failure != nil {
		return 0, x.failure
	}
	r.answer = append(r.answer, p...)
	return len(p), nil
}
