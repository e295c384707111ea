package auth

import (
	"context"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/penstock-io/penstock/core/config"
)

const (
	keysFreshFor      = 5 * time.Minute  // then they are fetched again, while logins go on
	keysTrustedFor    = 10 * time.Minute // then logins wait for that
	keysOutlastOutage = 24 * time.Hour   // unless it has failed
	fetchInterval     = 5 * time.Second  // the least, whatever tokens are sent
	fetchTimeout      = 10 * time.Second
	maxJWKSBytes      = 1 << 20
	maxKeys           = 100
	minRSABits        = 2048
)

var (
	errNoKeys       = fmt.Errorf("%w: the issuer's keys cannot be fetched", ErrBusy)
	errBadSignature = refusal("the token is not signed by a key of the issuer's")
)

// keySet is the issuer's public keys at one moment. It is immutable.
type keySet struct {
	keys    []jose.JSONWebKey
	fetched time.Time
}

// keySource fetches the issuer's keys when a login needs them, so the broker starts without the issuer.
type keySource struct {
	ctx    context.Context
	url    string
	client *http.Client
	logger *slog.Logger
	now    func() time.Time

	current atomic.Pointer[keySet] // nil until the first fetch
	failing atomic.Bool            // the last fetch failed

	mu        sync.Mutex
	lastFetch time.Time     // when it ended
	fetching  chan struct{} // closed when the fetch under way ends; nil if there is none
}

func newKeySource(ctx context.Context, cfg config.OAuth, logger *slog.Logger) (*keySource, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10}
	if cfg.CAFile != "" {
		text, err := os.ReadFile(cfg.CAFile)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("ca_file: %s holds no PEM certificate", cfg.CAFile)
		}
	}
	// Keys come from the configured address and no other.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client := &http.Client{Transport: transport, Timeout: fetchTimeout, CheckRedirect: stay}
	return &keySource{ctx: ctx, url: cfg.JWKSURL, client: client, logger: logger, now: time.Now}, nil
}

// verify returns the payload of a token that the issuer has signed, and the keys that show it. It waits for a fetch
// only if the keys at hand will not do, as after a rotation or a quiet spell.
func (s *keySource) verify(ctx context.Context, token *jose.JSONWebSignature) ([]byte, *keySet, error) {
	set := s.trusted()
	if payload, ok := set.verify(token); ok {
		if s.now().Sub(set.fetched) >= keysFreshFor {
			s.refresh()
		}
		return payload, set, nil
	}
	if done := s.refresh(); done != nil {
		select {
		case <-done:
		case <-ctx.Done():
			return nil, nil, errNoKeys
		}
	}
	newer := s.trusted()
	if newer == nil {
		return nil, nil, errNoKeys
	}
	if newer != set {
		if payload, ok := newer.verify(token); ok {
			return payload, newer, nil
		}
	}
	return nil, nil, errBadSignature
}

func (s *keySource) trusted() *keySet {
	limit := keysTrustedFor
	if s.failing.Load() {
		limit = keysOutlastOutage
	}
	if set := s.current.Load(); set != nil && s.now().Sub(set.fetched) < limit {
		return set
	}
	return nil
}

func (set *keySet) verify(token *jose.JSONWebSignature) (payload []byte, ok bool) {
	if set == nil {
		return nil, false
	}
	header := token.Signatures[0].Header
	for _, key := range set.keys {
		// A token must name its key unless there is only one, or each forgery would cost a check against them all.
		named := key.KeyID == header.KeyID || header.KeyID == "" && len(set.keys) == 1
		if named && (key.Algorithm == "" || key.Algorithm == header.Algorithm) {
			if payload, err := token.Verify(key.Key); err == nil {
				return payload, true
			}
		}
	}
	return nil, false
}

// refresh starts a fetch unless one is under way or has just ended. It returns what to wait for, if anything.
func (s *keySource) refresh() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fetching != nil || s.now().Sub(s.lastFetch) < fetchInterval {
		return s.fetching
	}
	s.fetching = make(chan struct{})
	go func() {
		keys, err := s.fetch()
		if err == nil {
			s.current.Store(&keySet{keys: keys, fetched: s.now()})
		} else if s.ctx.Err() == nil {
			s.logger.Warn("cannot fetch the keys at auth.oauth.jwks_url", "error", err)
		}
		s.failing.Store(err != nil)
		s.mu.Lock()
		defer s.mu.Unlock()
		close(s.fetching)
		s.fetching, s.lastFetch = nil, s.now()
	}()
	return s.fetching
}

// wait returns once the fetch under way has ended.
func (s *keySource) wait() {
	s.mu.Lock()
	done := s.fetching
	s.mu.Unlock()
	if done != nil {
		<-done
	}
}

func (s *keySource) fetch() ([]jose.JSONWebKey, error) {
	req, err := http.NewRequestWithContext(s.ctx, http.MethodGet, s.url, nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the answer has status %d", resp.StatusCode)
	}
	var document struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxJWKSBytes)).Decode(&document); err != nil || document.Keys == nil {
		return nil, fmt.Errorf("the answer is not a JWKS of at most %d bytes", maxJWKSBytes)
	}
	keys := signingKeys(document.Keys)
	if len(keys) > maxKeys {
		return nil, fmt.Errorf("the answer has more than %d keys", maxKeys)
	}
	if len(keys) == 0 { // which stands: it is how an issuer withdraws its last key
		s.logger.Warn("auth.oauth.jwks_url has no public signing key that is strong enough, so every token is refused")
	}
	return keys, nil
}

// signingKeys passes over the keys that are for other uses, weak, or of unknown types, as RFC 7517 asks.
func signingKeys(all []json.RawMessage) (keys []jose.JSONWebKey) {
	for _, text := range all {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) != nil || !key.IsPublic() || key.Use != "" && key.Use != "sig" {
			continue
		}
		if public, isRSA := key.Key.(*rsa.PublicKey); !isRSA || public.N.BitLen() >= minRSABits {
			keys = append(keys, key)
		}
	}
	return keys
}

// withoutURL keeps a secret in the URL's query out of the log.
func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}
