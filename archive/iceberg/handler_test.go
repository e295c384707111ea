package iceberg

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/core/auth/guard/guardtest"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
)

func noTopics() *meta.Snapshot { return &meta.Snapshot{} }

func TestHandlerServesTheLocalCatalogReadOnly(t *testing.T) {
	f := newFixture(t)
	handler := guardtest.Handler(t, f.API(config.Durable{Backend: config.BackendS3, Endpoint: "http://s3.example", AccessKey: "id", SecretKey: "secret"}, noTopics))
	const orders = "namespaces/shop%1Feu/tables/orders"
	for _, c := range []struct {
		method, path string
		status       int
		want         string
	}{
		{"GET", "config", 200, `{"defaults":{"s3.endpoint":"http://s3.example","s3.path-style-access":"true"},"overrides":{}}`},
		{"GET", "namespaces", 200, `{"namespaces":[["shop"]]}`},
		{"GET", "namespaces?parent=shop", 200, `{"namespaces":[["shop","eu"]]}`},
		{"GET", "namespaces?parent=shop%1Feu", 200, `{"namespaces":[]}`},
		{"GET", "namespaces/shop", 200, `{"namespace":["shop"],"properties":{}}`},
		{"HEAD", "namespaces/shop", 204, ""},
		{"GET", "namespaces/sho", 404, "NoSuchNamespaceException"},
		{"GET", "namespaces/shop/tables", 200, `{"identifiers":[]}`},
		{"GET", "namespaces/shop%1Feu/tables", 200, `{"identifiers":[{"namespace":["shop","eu"],"name":"orders"}]}`},
		{"GET", orders, 200, `{"metadata-location":"` + f.load().metadataURL},
		{"GET", "namespaces/shop.eu/tables/orders", 200, `"format-version":2`},
		{"HEAD", orders, 204, ""},
		{"HEAD", orders + "2", 404, ""},
		{"GET", "namespaces/shop/tables/x%2F..%2Fshop.eu.orders", 404, "NoSuchTableException"},
		{"POST", orders + "/metrics", 204, ""},
		{"POST", orders, 403, "read-only"},
		{"DELETE", orders, 403, "read-only"},
		{"POST", "namespaces", 403, "read-only"},
	} {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), c.method, "/iceberg/v1/"+c.path, http.NoBody))
		if answer.Code != c.status || !strings.Contains(answer.Body.String(), c.want) {
			t.Errorf("%s %s: got %d %s, want %d %s", c.method, c.path, answer.Code, answer.Body, c.status, c.want)
		}
	}
}
