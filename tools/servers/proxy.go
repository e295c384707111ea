package servers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
)

// Outcome is what the client of a Proxy sees.
type Outcome int

const (
	// Deliver passes on the server's answer, and forwards the request first if the hook has not.
	Deliver Outcome = iota
	// Refuse answers 503.
	Refuse
	// Drop closes the connection without an answer.
	Drop
	// Hang is silent until the client gives up or the hook is replaced, and then drops.
	Hang
	// Truncate is Deliver, but closes the connection half way through the answer's body.
	Truncate
)

// Hook decides the fate of one request, on that request's goroutine. It may wait, and it may change r.
// The server sees the request when the hook calls forward, which returns the answer's status, or 0 if there was none.
// So Drop after forward loses the answer to a request that took effect.
type Hook func(r *http.Request, forward func() (status int)) Outcome

// Always is the Hook that gives every request the same outcome.
func Always(outcome Outcome) Hook {
	return func(*http.Request, func() int) Outcome { return outcome }
}

// Proxy stands between a client and an HTTP server, to watch, delay or break what passes.
// It keeps the Host header, so signatures hold. It is safe for concurrent use.
type Proxy struct {
	URL string // the target's URL, with the proxy's address in place of the server's

	server   *httptest.Server
	upstream *http.Transport

	mu       sync.Mutex
	hook     Hook
	replaced chan struct{} // closed when hook is
}

var errRefused = errors.New("refused by the proxy")

// StartProxy listens on loopback and delivers every request to the server at the URL target.
func StartProxy(target string) (*Proxy, error) {
	to, err := url.Parse(target)
	if err != nil || to.Host == "" {
		return nil, fmt.Errorf("a proxy needs the URL of a server, not %q", target)
	}
	p := &Proxy{
		upstream: &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true},
		hook:     Always(Deliver),
		replaced: make(chan struct{}),
	}
	p.server = httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = to.Scheme, to.Host },
		Transport:    roundTripper(p.roundTrip),
		ErrorHandler: breakOff,
		ErrorLog:     log.New(io.Discard, "", 0),
	})
	p.URL = p.server.URL + to.Path
	return p, nil
}

// Intercept gives later requests to hook, and drops those that hang. Nil delivers them all.
func (p *Proxy) Intercept(hook Hook) {
	if hook == nil {
		hook = Always(Deliver)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.replaced)
	p.hook, p.replaced = hook, make(chan struct{})
}

// Close ends all connections and waits for the hooks that still run.
func (p *Proxy) Close() {
	p.Intercept(Always(Drop))
	p.server.CloseClientConnections()
	p.server.Close()
	p.upstream.CloseIdleConnections()
}

func (p *Proxy) roundTrip(r *http.Request) (*http.Response, error) {
	p.mu.Lock()
	hook, replaced := p.hook, p.replaced
	p.mu.Unlock()

	var (
		answer *http.Response
		err    error
	)
	forward := sync.OnceValue(func() int {
		if answer, err = p.upstream.RoundTrip(r); err != nil { //nolint:bodyclose // the caller or the code below closes it
			return 0
		}
		return answer.StatusCode
	})
	outcome := hook(r, forward)
	if outcome == Deliver || outcome == Truncate {
		if forward() != 0 && outcome == Truncate {
			answer.Body = &truncated{answer.Body, answer.ContentLength / 2}
		}
		return answer, err
	}

	if answer != nil {
		defer answer.Body.Close()
	} else if r.Body != nil {
		// Until it has read the body, net/http does not notice a client that leaves.
		_, _ = io.Copy(io.Discard, r.Body)
	}
	switch outcome {
	case Refuse:
		return nil, errRefused
	case Hang:
		select {
		case <-r.Context().Done():
		case <-replaced:
		}
	}
	return nil, context.Canceled
}

func breakOff(w http.ResponseWriter, _ *http.Request, err error) {
	if !errors.Is(err, errRefused) {
		panic(http.ErrAbortHandler)
	}
	http.Error(w, err.Error(), http.StatusServiceUnavailable)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// truncated is a body that fails after some bytes.
type truncated struct {
	io.ReadCloser
	leftBytes int64
}

func (t *truncated) Read(p []byte) (int, error) {
	if t.leftBytes <= 0 {
		return 0, io.ErrUnexpectedEOF
	}
	n, err := t.ReadCloser.Read(p[:min(int64(len(p)), t.leftBytes)])
	t.leftBytes -= int64(n)
	return n, err
}
