package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	icecatalog "github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/auth/guard"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
)

const namespaceSeparator = "\x1f"

// The answers of Iceberg's REST protocol.
type (
	configAnswer struct {
		Defaults  map[string]string `json:"defaults"`
		Overrides map[string]string `json:"overrides"`
	}
	namespacesAnswer struct {
		Namespaces [][]string `json:"namespaces"`
	}
	namespaceAnswer struct {
		Namespace  []string          `json:"namespace"`
		Properties map[string]string `json:"properties"`
	}
	tableName struct {
		Namespace []string `json:"namespace"`
		Name      string   `json:"name"`
	}
	tablesAnswer struct {
		Identifiers []tableName `json:"identifiers"`
	}
	tableAnswer struct {
		MetadataLocation string         `json:"metadata-location"`
		Metadata         table.Metadata `json:"metadata"`
	}
	failure struct {
		Message string `json:"message"`
		Type    string `json:"type"`
		Code    int    `json:"code"`
	}
)

// API is the local catalog, below /iceberg/v1/, as a read-only Iceberg REST catalog. A user gets the tables of those of
// topics that it may read. Of durable it tells clients only an S3 endpoint and region: they bring their own credentials.
func (c *Catalogs) API(durable config.Durable, topics func() *meta.Snapshot) guard.API {
	const namespace = "/iceberg/v1/namespaces/{namespace}"
	settings := configAnswer{Defaults: clientDefaults(durable), Overrides: map[string]string{}}
	served := &servedCatalog{localCatalog: c.local, topics: topics, owners: map[string]string{}}
	return guard.API{Refuse: turnAway, Tickets: true, Routes: []guard.Route{
		route(c, "GET /iceberg/v1/config", func(*http.Request) (configAnswer, error) { return settings, nil }),
		route(c, "GET /iceberg/v1/namespaces", served.serveNamespaces),
		route(c, "GET "+namespace, served.serveNamespace),
		route(c, "GET "+namespace+"/tables", served.serveTables),
		route(c, "GET "+namespace+"/tables/{table}", served.serveTable),
		// Java's client reports every scan, and logs a refusal with a stack trace.
		{Pattern: "POST " + namespace + "/tables/{table}/metrics", Needs: guard.AnyUser, Serve: func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusNoContent)
		}},
		{Pattern: "/iceberg/", Needs: guard.AnyUser, Serve: serveNoRoute},
	}}
}

func serveNoRoute(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		fail(w, failure{"this catalog has no such route", "NotFoundException", http.StatusNotFound})
		return
	}
	fail(w, failure{"Penstock's built-in catalog is read-only; to change tables, use an outside catalog (iceberg.catalogs)",
		"ForbiddenException", http.StatusForbidden})
}

func turnAway(w http.ResponseWriter, refusal *guard.RefusedError) {
	types := map[int]string{
		http.StatusUnauthorized: "NotAuthorizedException", http.StatusForbidden: "ForbiddenException", http.StatusServiceUnavailable: "ServiceUnavailableException",
	}
	fail(w, failure{refusal.Reason, types[refusal.Status], refusal.Status})
}

func clientDefaults(durable config.Durable) map[string]string {
	defaults := map[string]string{}
	if durable.Backend != config.BackendS3 {
		return defaults
	}
	if durable.Region != "" {
		defaults["s3.region"], defaults["client.region"] = durable.Region, durable.Region
	}
	if durable.Endpoint != "" {
		defaults["s3.endpoint"], defaults["s3.path-style-access"] = durable.Endpoint, "true"
	}
	return defaults
}

// route answers GET with what serve returns, and HEAD with whether it succeeds. What a user may see is for serve to say.
func route[Answer any](c *Catalogs, pattern string, serve func(*http.Request) (Answer, error)) guard.Route {
	return guard.Route{Pattern: pattern, Needs: guard.AnyUser, Serve: func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		answer, err := serve(r.WithContext(ctx))
		switch {
		case errors.Is(err, errForbidden):
			turnAway(w, &guard.RefusedError{Status: http.StatusForbidden, Reason: err.Error()})
		case errors.Is(err, icecatalog.ErrNoSuchTable):
			fail(w, failure{err.Error(), "NoSuchTableException", http.StatusNotFound})
		case errors.Is(err, icecatalog.ErrNoSuchNamespace):
			fail(w, failure{err.Error(), "NoSuchNamespaceException", http.StatusNotFound})
		case err != nil:
			c.logger.Warn("the local Iceberg catalog could not be read", "path", r.URL.Path, "error", err)
			fail(w, failure{"the catalog could not be read; the broker's log says why", "ServiceUnavailableException", http.StatusServiceUnavailable})
		case r.Method == http.MethodHead:
			w.WriteHeader(http.StatusNoContent)
		default:
			reply(w, http.StatusOK, answer)
		}
	}}
}

func fail(w http.ResponseWriter, f failure) { reply(w, f.Code, map[string]failure{"error": f}) }

func reply[Answer any](w http.ResponseWriter, status int, answer Answer) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // it fails only if the client has gone
}

// levels splits a namespace as the protocol spells it. No level has a dot, so a dot may stand for the separator.
func levels(namespace string) []string {
	if namespace == "" {
		return nil
	}
	return strings.Split(strings.ReplaceAll(namespace, namespaceSeparator, "."), ".")
}

// below lists the tables that the sender sees at any depth of a namespace, which exists only as long as there is one.
func (l *servedCatalog) below(ctx context.Context, namespace []string) ([]table.Identifier, error) {
	names, err := l.list(ctx)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name table.Identifier) bool {
		return len(name) <= len(namespace) || !slices.Equal(name[:len(namespace)], namespace)
	})
	if names, err = l.visible(ctx, names); err != nil {
		return nil, err
	}
	if len(names) == 0 && len(namespace) > 0 {
		return nil, fmt.Errorf("%w: %s", icecatalog.ErrNoSuchNamespace, joinName(namespace))
	}
	return names, nil
}

func (l *servedCatalog) serveNamespaces(r *http.Request) (namespacesAnswer, error) {
	parent := levels(r.URL.Query().Get("parent"))
	names, err := l.below(r.Context(), parent)
	children := [][]string{}
	for _, name := range names {
		if len(name) > len(parent)+1 {
			children = append(children, name[:len(parent)+1])
		}
	}
	return namespacesAnswer{slices.CompactFunc(children, slices.Equal)}, err
}

func (l *servedCatalog) serveNamespace(r *http.Request) (namespaceAnswer, error) {
	namespace := levels(r.PathValue("namespace"))
	_, err := l.below(r.Context(), namespace)
	return namespaceAnswer{namespace, map[string]string{}}, err
}

func (l *servedCatalog) serveTables(r *http.Request) (tablesAnswer, error) {
	namespace := levels(r.PathValue("namespace"))
	names, err := l.below(r.Context(), namespace)
	tables := []tableName{}
	for _, name := range names {
		if len(name) == len(namespace)+1 {
			tables = append(tables, tableName{namespace, name[len(namespace)]})
		}
	}
	return tablesAnswer{tables}, err
}

func (l *servedCatalog) serveTable(r *http.Request) (tableAnswer, error) {
	name, err := parseName(joinName(append(levels(r.PathValue("namespace")), r.PathValue("table"))))
	if err != nil {
		return tableAnswer{}, icecatalog.ErrNoSuchTable
	}
	current, err := l.load(r.Context(), name)
	if err == nil && !l.readableBy(auth.SubjectOf(r.Context()))(l.noteOwner(current)) {
		err = errForbidden
	}
	if err != nil {
		return tableAnswer{}, fmt.Errorf("%w: %s", err, joinName(name))
	}
	return tableAnswer{current.metadataURL, current.Metadata}, nil
}
