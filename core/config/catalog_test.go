package config

import (
	"strings"
	"testing"
)

func TestCatalogs(t *testing.T) {
	cfg := mustLoad(t, `iceberg:
  catalogs:
    - {name: open, rest: {url: "http://127.0.0.1:8181/", warehouse: "s3://lake/w", prefix: p}}
    - name: Bearer
      rest: {url: "https://a.example/api", token: "${TOKEN}"}
    - name: client
      rest:
        url: https://b.example
        oauth2: {client_id: id, client_secret: s, token_url: "https://c.example/token/", scope: read write}
    - name: signed
      rest.url: https://d.example
      rest.sigv4: {region: eu-west-2, service: glue, access_key: id, secret_key: s}
    - {name: role, rest: {url: "https://e.example", sigv4: {enabled: yes}}}
topic_defaults: {bufstream.archive.iceberg.catalog: bearer}`, "TOKEN=t\n")
	expectEqual(t, "catalogs", cfg.Catalogs, []Catalog{
		{Name: "open", URL: "http://127.0.0.1:8181", Warehouse: "s3://lake/w", Prefix: "p"},
		{Name: "Bearer", URL: "https://a.example/api", Token: "t"},
		{Name: "client", URL: "https://b.example", OAuth2: OAuth2{"id", "s", "https://c.example/token/", "read write"}},
		{Name: "signed", URL: "https://d.example", SigV4: SigV4{true, "eu-west-2", "glue", "id", "s"}},
		{Name: "role", URL: "https://e.example", SigV4: SigV4{Enabled: true}},
	})
	expectEqual(t, "notices", cfg.Notices(), nil)

	unmasked := strings.NewReplacer(`token: "`+mask, `token: "t`, `access_key: "`+mask, `access_key: "id`, mask, "s").Replace(cfg.YAML())
	expectEqual(t, "printed back", mustLoad(t, unmasked).Catalogs, cfg.Catalogs)
}

func TestCatalogNotices(t *testing.T) {
	cfg := mustLoad(t, `iceberg.catalogs:
  - {name: near, rest: {url: "http://[::1]:8181", token: t, sigv4: {enabled: false, region: r}}}
  - {name: far, rest: {url: "http://a.example", token: t}}`)
	expectEqual(t, "catalog", cfg.Catalogs[:1], []Catalog{{Name: "near", URL: "http://[::1]:8181", Token: "t"}})
	expectEqual(t, "notices", cfg.Notices(), []string{
		"iceberg.catalogs[0].rest.sigv4.enabled is false, so the keys beside it have nothing to do.",
		"The credentials of the catalog far cross the network unencrypted; use https.",
	})
}

func TestProblemsInCatalogs(t *testing.T) {
	const list = "iceberg.catalogs:\n- "
	const lake = list + "name: lake\n  rest:\n    url: https://a.example\n"
	for _, test := range [][2]string{
		{"iceberg.catalogs: {name: lake}", "p.yaml:1: iceberg.catalogs: must be a list"},
		{"iceberg.catalogs: [" + strings.Repeat("{},", maxListSections+1) + "]", "at most 100 entries"},
		{"iceberg: &loop {catalogs: [*loop]}", "unknown key"},
		{"iceberg.catalog: []", "nearest valid name is iceberg.catalogs"},
		{list + "lake", "p.yaml:2: iceberg.catalogs[0] must be a section, with keys such as name"},
		{list + "{name: lake, url: x}", "nearest valid name is iceberg.catalogs[0].rest.url"},
		{list + "{name: lake}", "p.yaml:2: iceberg.catalogs[0] needs rest.url"},
		{list + "{rest.url: 'http://a'}", "needs a name"},
		{list + "{name: a/b}", "ASCII letters"},
		{list + "{name: Local}", "the built-in catalog"},
		{list + "{rest.url: 'https://a.example?key=k'}", "credentials have keys of their own"},
		{lake + "- {name: LAKE}", "p.yaml:5: iceberg.catalogs[1].name: the catalog at p.yaml:2 has this name already"},
		{lake + "iceberg: {catalogs: []}", "p.yaml:5: iceberg.catalogs is already set at p.yaml:1"},
		{lake + "    token: Bearer t", "p.yaml:5: iceberg.catalogs[0].rest.token: must be one word"},
		{lake + "    token: !t", "starts with ! needs quotes"},
		{lake + "    token: t\n    sigv4: {region: r}", "sets rest.sigv4 and rest.token"},
		{lake + "    oauth2: {client_id: id}", "p.yaml:5: iceberg.catalogs[0].rest.oauth2.client_id needs client_secret"},
		{lake + "    oauth2: {scope: s}", "scope needs client_id"},
		{lake + "    sigv4: {secret_key: k}", "secret_key needs access_key"},
		{lake + "topic_defaults.bufstream.archive.iceberg.catalog: pond", "p.yaml:5: topic_defaults.bufstream.archive.iceberg.catalog: " +
			"iceberg.catalogs has no catalog of this name; this broker has: local, lake"},
	} {
		_, err := load(t, test[0], nil)
		expectError(t, test[0], err, test[1])
	}
}
