package admin

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/cluster"
)

const (
	dialTimeout    = 5 * time.Second
	maxAnswerBytes = 256 << 20
)

var (
	// ErrUnreachable means that no connection to the admin listener could be made.
	ErrUnreachable = errors.New("cannot reach the broker's admin listener")
	// ErrNeedsTLS means that the listener speaks TLS, and the client did not.
	ErrNeedsTLS = errors.New("the broker's admin listener speaks TLS")
	// ErrLogin means that the listener wants a login, or another one.
	ErrLogin = errors.New("the broker did not let this client in")
)

// Access is how a Client gets in. The zero value is plain text, without a login.
type Access struct {
	TLS            *tls.Config
	User, Password string
	Token          string // instead of those
}

// Client calls a broker's admin listener.
type Client struct {
	addr   string
	access Access
	http   *http.Client
}

// NewClient returns a client of the listener at addr, a host:port. It uses no proxy and follows no redirect.
func NewClient(addr string, access Access) *Client {
	return &Client{addr: addr, access: access, http: &http.Client{
		Transport: &http.Transport{
			DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, DisableKeepAlives: true,
			TLSClientConfig: access.TLS, TLSHandshakeTimeout: readTimeout,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// ArchiveStatus returns every topic's status.
func (c *Client) ArchiveStatus(ctx context.Context) ([]archive.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return call[[]archive.Status](ctx, c, http.MethodGet, statusPath)
}

// FlushArchive waits, for as long as ctx lasts, until the topic's records are in committed archives.
func (c *Client) FlushArchive(ctx context.Context, topic string) (archive.Status, error) {
	return call[archive.Status](ctx, c, http.MethodPost, flushPath+url.PathEscape(topic))
}

// ClusterStatus returns the cluster as this broker sees it.
func (c *Client) ClusterStatus(ctx context.Context) (cluster.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return call[cluster.Status](ctx, c, http.MethodGet, clusterStatusPath)
}

// AcceptLoss gives up the lost tails of the offline partitions that selection covers, and returns those partitions.
func (c *Client) AcceptLoss(ctx context.Context, selection Selection) ([]cluster.Offline, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return call[[]cluster.Offline](ctx, c, http.MethodPost, acceptLossPath+"?"+selection.query())
}

// Repair waits, for as long as ctx lasts, until the broker has checked and mended those of its partitions that selection covers.
func (c *Client) Repair(ctx context.Context, selection Selection) ([]cluster.Repaired, error) {
	return call[[]cluster.Repaired](ctx, c, http.MethodPost, repairPath+"?"+selection.query())
}

func call[T answer](ctx context.Context, c *Client, method, path string) (result T, err error) {
	status, body, err := c.exchange(ctx, method, path)
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" {
		return result, fmt.Errorf("%w at %s: %w", ErrUnreachable, c.addr, network.Err)
	}
	var refusal failure
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted || errors.Is(err, http.ErrSchemeMismatch):
		return result, fmt.Errorf("no TLS connection to %s: %w", c.addr, errors.Unwrap(err))
	case err != nil:
		return result, fmt.Errorf("no answer from %s; the broker has stopped, or this is not its admin listener: %w", c.addr, err)
	case status == http.StatusOK && json.Unmarshal(body, &result) == nil:
		return result, nil
	case status == http.StatusBadRequest && bytes.Contains(body, []byte("HTTPS server")): // net/http's words
		return result, ErrNeedsTLS
	case json.Unmarshal(body, &refusal) != nil || refusal.Error.Message == "":
		return result, fmt.Errorf("%s does not answer as a broker's admin listener does (HTTP status %d)", c.addr, status)
	case status == http.StatusUnauthorized:
		return result, fmt.Errorf("%w: %s", ErrLogin, refusal.Error.Message)
	default:
		return result, errors.New(refusal.Error.Message)
	}
}

func (c *Client) exchange(ctx context.Context, method, path string) (status int, body []byte, err error) {
	listener := url.URL{Scheme: "http", Host: c.addr}
	if c.access.TLS != nil {
		listener.Scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, method, listener.String()+path, nil)
	if err != nil {
		return 0, nil, err
	}
	if c.access.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.access.Token)
	} else if c.access.User != "" {
		request.SetBasicAuth(c.access.User, c.access.Password)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return 0, nil, err
	}
	body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	return response.StatusCode, body, errors.Join(err, response.Body.Close())
}
