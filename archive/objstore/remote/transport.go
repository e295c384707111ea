package remote

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"
)

const (
	dialTimeout  = 3 * time.Second
	stallTimeout = 30 * time.Second
	// Enough that a burst of parallel reads finds its connections again.
	idleConnections = 256
	// Below the minute or so after which services and load balancers drop an idle connection.
	idleTimeout = 45 * time.Second
)

var errStalled = errors.New("the peer has stalled")

// ParseEndpoint checks the URL of a service. Its error does not repeat the URL, which may hold a credential.
func ParseEndpoint(endpoint string) (*url.URL, error) {
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return nil, errors.New("the store's endpoint must be an http:// or https:// URL with no user and no query")
	}
	return u, nil
}

// NewTransport returns a pool of connections whose requests fail when no byte moves for half a minute.
// It speaks HTTP/1.1, because HTTP/2 would put parallel transfers on one connection.
func NewTransport() http.RoundTripper {
	return &watchedTransport{patience: stallTimeout, next: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSHandshakeTimeout: stallTimeout,
		MaxIdleConnsPerHost: idleConnections,
		IdleConnTimeout:     idleTimeout,
		DisableCompression:  true,
	}}
}

type watchedTransport struct {
	patience time.Duration
	next     http.RoundTripper
}

func (t *watchedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	e := &exchange{ctx: ctx, cancel: cancel, patience: t.patience}
	e.timer = time.AfterFunc(t.patience, func() { cancel(errStalled) })

	request = request.WithContext(ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body, request.GetBody = &requestBody{request.Body, e}, nil
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		defer e.end()
		return nil, e.explain(err)
	}
	e.progress()
	response.Body = &responseBody{response.Body, e}
	return response, nil
}

// exchange is one request and its response.
type exchange struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	patience time.Duration
	timer    *time.Timer
	reading  sync.Mutex // held while the request's body is read
}

func (e *exchange) progress() { e.timer.Reset(e.patience) }

func (e *exchange) explain(err error) error {
	if errors.Is(context.Cause(e.ctx), errStalled) {
		return errStalled
	}
	return err
}

// end cuts off the request's body. net/http may go on reading one after a failure or an early answer,
// when its buffer already holds another part.
func (e *exchange) end() {
	e.reading.Lock()
	defer e.reading.Unlock()
	e.cancel(nil)
	e.timer.Stop()
}

type requestBody struct {
	io.ReadCloser
	*exchange
}

func (b *requestBody) Read(p []byte) (int, error) {
	b.reading.Lock()
	defer b.reading.Unlock()
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	b.progress()
	return b.ReadCloser.Read(p)
}

type responseBody struct {
	io.ReadCloser
	*exchange
}

func (b *responseBody) Read(p []byte) (int, error) {
	b.progress()
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		err = b.explain(err)
	}
	return n, err
}

func (b *responseBody) Close() error {
	defer b.end()
	return b.ReadCloser.Close()
}
