package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/apache/iceberg-go"
	icecatalog "github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/apache/iceberg-go/table"
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/core/config"
)

const (
	requestTimeout        = 30 * time.Second
	maxErrorAnswerBytes   = 64 << 10
	defaultSigningService = "execute-api"
)

// restCatalog is an outside catalog. It uses iceberg-go's client for the protocol alone, never for files.
type restCatalog struct {
	settings  config.Catalog
	store     objstore.Store
	transport http.RoundTripper
	session   atomic.Pointer[rest.Catalog] // nil until needed, and after the catalog has refused its credentials
}

func newRESTCatalog(settings config.Catalog, store objstore.Store) *restCatalog {
	return &restCatalog{settings: settings, store: store, transport: &discreetTransport{
		next:    &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: requestTimeout},
		secrets: []string{string(settings.OAuth2.ClientSecret), url.QueryEscape(string(settings.OAuth2.ClientSecret))},
	}}
}

func (r *restCatalog) connect(ctx context.Context) (*rest.Catalog, error) {
	s := r.settings
	options := []rest.Option{
		rest.WithCustomTransport(r.transport),
		rest.WithWarehouseLocation(s.Warehouse),
		rest.WithPrefix(s.Prefix),
		rest.WithOAuthToken(string(s.Token)),
		// Files are reached with the store's credentials, and some catalogs refuse whoever asks for more than they may have.
		rest.WithHeaders(map[string]string{"X-Iceberg-Access-Delegation": ""}),
		// Only all snapshots together say which files are needed.
		rest.WithAdditionalProps(iceberg.Properties{"snapshot-loading-mode": string(rest.SnapshotModeAll)}),
	}
	if s.OAuth2.ClientSecret != "" {
		options = append(options, rest.WithCredential(s.OAuth2.ClientID+":"+string(s.OAuth2.ClientSecret)), rest.WithScope(s.OAuth2.Scope))
	}
	if s.OAuth2.TokenURL != "" {
		tokenURL, err := url.Parse(s.OAuth2.TokenURL)
		if err != nil {
			return nil, errors.New("oauth2.token_url is not a URL")
		}
		options = append(options, rest.WithAuthURI(tokenURL))
	}
	if s.SigV4.Enabled {
		options = append(options, rest.WithSigV4RegionSvc(s.SigV4.Region, cmp.Or(s.SigV4.Service, defaultSigningService)))
	}
	if s.SigV4.AccessKey != "" {
		keys := aws.Credentials{AccessKeyID: s.SigV4.AccessKey, SecretAccessKey: string(s.SigV4.SecretKey)}
		provider := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return keys, nil })
		options = append(options, rest.WithAwsConfig(aws.Config{Region: s.SigV4.Region, Credentials: provider}))
	}
	return rest.NewCatalog(ctx, s.Name, s.URL, options...)
}

// call runs requests within requestTimeout. If the catalog has stopped accepting a session's token, they run once more
// in a new session.
func (r *restCatalog) call(ctx context.Context, requests func(context.Context, *rest.Catalog) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if session := r.session.Load(); session != nil {
		err := requests(ctx, session)
		if !errors.Is(err, rest.ErrUnauthorized) && !errors.Is(err, rest.ErrAuthorizationExpired) {
			return err
		}
		r.session.CompareAndSwap(session, nil)
	}
	session, err := r.connect(ctx)
	if err != nil {
		return fmt.Errorf("connecting: %w", err)
	}
	r.session.Store(session)
	return requests(ctx, session)
}

func (r *restCatalog) load(ctx context.Context, name table.Identifier) (*state, error) {
	var loaded *table.Table
	err := r.call(ctx, func(ctx context.Context, session *rest.Catalog) (err error) {
		loaded, err = session.LoadTable(ctx, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &state{Metadata: loaded.Metadata(), name: name, metadataURL: loaded.MetadataLocation()}, nil
}

func (r *restCatalog) create(ctx context.Context, name table.Identifier, spec iceberg.PartitionSpec, properties iceberg.Properties) error {
	return r.call(ctx, func(ctx context.Context, session *rest.Catalog) error {
		if err := createNamespaces(ctx, session, icecatalog.NamespaceFromIdent(name)); err != nil {
			return fmt.Errorf("creating the namespace: %w", err)
		}
		createAt := func(location string) error {
			_, err := session.CreateTable(ctx, name, newSchema(),
				icecatalog.WithPartitionSpec(&spec), icecatalog.WithProperties(maps.Clone(properties)), icecatalog.WithLocation(location))
			if errors.Is(err, icecatalog.ErrTableAlreadyExists) {
				return nil
			}
			return err
		}
		err := createAt("")
		if !errors.Is(err, rest.ErrBadRequest) {
			return err
		}
		// Some catalogs have no place of their own for tables.
		location := r.store.URL(tablesPrefix + "outside/" + r.settings.Name + "/" + joinName(name))
		if again := createAt(location); again != nil {
			return fmt.Errorf("%w; and at %s: %w", err, location, again)
		}
		return nil
	})
}

// createNamespaces asks first, since a catalog may forbid creating even a namespace that exists.
func createNamespaces(ctx context.Context, session *rest.Catalog, namespace table.Identifier) error {
	if len(namespace) == 0 {
		return nil
	}
	if exists, err := session.CheckNamespaceExists(ctx, namespace); exists || err != nil {
		return err
	}
	if err := createNamespaces(ctx, session, namespace[:len(namespace)-1]); err != nil {
		return err
	}
	err := session.CreateNamespace(ctx, namespace, iceberg.Properties{})
	if errors.Is(err, icecatalog.ErrNamespaceAlreadyExists) {
		return nil
	}
	return err
}

func (r *restCatalog) commit(ctx context.Context, base *state, requirements []table.Requirement, updates []table.Update) (*state, error) {
	next := &state{name: base.name}
	err := r.call(ctx, func(ctx context.Context, session *rest.Catalog) (err error) {
		next.Metadata, next.metadataURL, err = session.CommitTable(ctx, base.name, requirements, updates)
		return err
	})
	switch {
	case errors.Is(err, rest.ErrBadRequest), errors.Is(err, rest.ErrUnauthorized), errors.Is(err, rest.ErrForbidden):
		return nil, fmt.Errorf("%w: %w", errRefused, err)
	case err != nil:
		return nil, err
	}
	return next, nil
}

// discreetTransport bounds the answers that become error messages, and masks the credentials that they may quote.
type discreetTransport struct {
	next    http.RoundTripper
	secrets []string // beside those in a request's headers
}

func (t *discreetTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxErrorAnswerBytes))
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	_, credential, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	for _, secret := range append([]string{credential, request.Header.Get("X-Amz-Security-Token")}, t.secrets...) {
		if secret != "" {
			body = bytes.ReplaceAll(body, []byte(secret), []byte("***"))
		}
	}
	if len(body) == 0 {
		body = fmt.Appendf(nil, `{"message":"HTTP status %d"}`, response.StatusCode)
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return response, nil
}
