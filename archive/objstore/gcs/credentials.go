package gcs

import (
	"fmt"
	"net/http"
	"sync"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/storage"

	"github.com/penstock-io/penstock/archive/objstore/remote"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/googlekey"
)

// transportOf signs with the configured file, or else with the application default credentials.
// An endpoint with no file is an emulator, and gets no credentials.
func transportOf(d config.Durable) (http.RoundTripper, error) {
	next := remote.NewTransport()
	if d.CredentialsPath == "" && d.Endpoint != "" {
		return next, nil
	}
	t := &signingTransport{next: next, options: credentials.DetectOptions{
		Scopes: []string{storage.ScopeReadWrite},
		Client: &http.Client{Transport: next},
	}}
	if d.CredentialsPath == "" {
		return t, nil
	}
	var err error
	if t.found, err = googlekey.Read(d.CredentialsPath, &t.options); err != nil {
		return nil, fmt.Errorf("credentials_path: %w", err)
	}
	return t, nil
}

type signingTransport struct {
	next    http.RoundTripper
	options credentials.DetectOptions

	mu    sync.Mutex
	found *auth.Credentials // nil until a search has succeeded
}

func (t *signingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	var token *auth.Token
	found, err := t.credentials()
	if err == nil {
		token, err = found.Token(request.Context())
	}
	if err != nil {
		if request.Body != nil {
			defer request.Body.Close()
		}
		return nil, fmt.Errorf("getting a token: %w", err)
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token.Value)
	return t.next.RoundTrip(request)
}

func (t *signingTransport) credentials() (found *auth.Credentials, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.found == nil {
		t.found, err = credentials.DetectDefault(&t.options)
	}
	return t.found, err
}
