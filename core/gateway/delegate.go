package gateway

import (
	"bytes"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/valyala/fasthttp"
)

// delegate lets a net/http handler answer. Unlike fasthttp's own adaptor, it keeps to the gateway's limits, and gives
// the handler strings that it may keep.
func (r *request) delegate(handler http.Handler) (err error) {
	if err := r.readBody(); err != nil {
		return err
	}
	c, s := r.http, r.server
	req, err := http.NewRequestWithContext(s.deadlines.from(time.Now()), string(c.Method()), string(c.RequestURI()), bytes.NewReader(r.body))
	if err != nil {
		return badRequest.because("%v", err)
	}
	req.Host, req.RemoteAddr = string(c.Host()), c.RemoteAddr().String()
	for name, value := range c.Request.Header.All() {
		req.Header.Add(string(name), string(value))
	}
	defer func() {
		// Such a handler counts on net/http to confine a panic to its request.
		if cause := recover(); cause != nil {
			s.opts.Logger.Error("an HTTP handler panicked", "path", req.URL.Path, "cause", cause, "stack", string(debug.Stack()))
			c.Response.Reset()
			err = internal.because("the request failed; the log says why")
		}
	}()
	w := responseWriter{response: &c.Response, header: http.Header{}}
	handler.ServeHTTP(w, req)
	for name, values := range w.header {
		for _, value := range values {
			c.Response.Header.Add(name, value)
		}
	}
	return nil
}

type responseWriter struct {
	response *fasthttp.Response
	header   http.Header
}

func (w responseWriter) Header() http.Header    { return w.header }
func (w responseWriter) WriteHeader(status int) { w.response.SetStatusCode(status) }

func (w responseWriter) Write(p []byte) (int, error) {
	w.response.AppendBody(p)
	return len(p), nil
}
