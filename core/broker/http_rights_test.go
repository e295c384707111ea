package broker_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth"
)

func TestHTTPRights(t *testing.T) {
	s := startSite(t)
	for _, test := range []struct {
		name string
		run  func(*site)
	}{
		{"EachAPIRefusesInItsOwnShape", eachAPIRefusesInItsOwnShape},
		{"CreatingATargetNeedsCreate", creatingATargetNeedsCreate},
		{"NoSchemaShowsThroughAnother", noSchemaShowsThroughAnother},
		{"ACatalogTokenLastsAsLongAsItsPassword", aCatalogTokenLastsAsLongAsItsPassword},
		{"ATableDoesNotPassToANamesake", aTableDoesNotPassToANamesake},
	} {
		t.Run(test.name, func(t *testing.T) {
			s.t = t
			test.run(s)
		})
	}
}

func eachAPIRefusesInItsOwnShape(s *site) {
	for line, shapes := range map[string][2]string{
		"POST /v1/publish/orders v":                     {`{"status":"error","error":{"code":"UNAUTHORIZED"`, `"code":"FORBIDDEN","message":"the user \"nobody\" lacks WRITE on the topic \"orders\""`},
		"POST /archive/flush/orders":                    {`{"status":"error","error":{"code":"UNAUTHORIZED"`, `"code":"FORBIDDEN"`},
		"GET /subjects/orders-key/versions":             {`{"error_code":40101,`, `{"error_code":40301,"message":"the user \"nobody\" lacks DESCRIBE on the topic \"orders\""`},
		"GET /iceberg/v1/namespaces/shop/tables/orders": {`"type":"NotAuthorizedException","code":401}}`, `"type":"ForbiddenException","code":403}}`},
	} {
		s.expect(auth.Anonymous, line, 401, shapes[0])
		s.expect(s.user("nobody", nil), line, 403, shapes[1])
	}
}

func creatingATargetNeedsCreate(s *site) {
	write := grant{kmsg.ACLOperationWrite, "*"}
	writer := s.user("writer", []grant{write})
	s.expect(writer, "POST /v1/publish/first v", 403, "lacks CREATE")
	s.expect(writer, "POST /v1/publish/first/batch 1", 207, "FORBIDDEN")
	founder := s.user("founder", []grant{write, {kmsg.ACLOperationCreate, "first"}})
	s.expect(founder, "POST /v1/publish/first v", 200, `"offset":0`)
	s.expect(founder, "POST /v1/publish/second v", 403)
	s.expect(writer, "POST /v1/publish/first v", 200)
	s.expect(s.user("builder", []grant{write, {op: kmsg.ACLOperationCreate}}), "POST /v1/publish/second v", 200)
}

func noSchemaShowsThroughAnother(s *site) {
	const inner = `{"schema":"{\"type\":\"fixed\",\"name\":\"Inner\",\"size\":1}"}`
	const outer = `{"schema":"[\"null\",\"Inner\"]","references":[{"name":"Inner","subject":"types","version":1}]}`
	s.expect("root", "POST /subjects/types/versions "+inner, 200)
	clerk := s.user("clerk", []grant{{kmsg.ACLOperationAll, "orders"}})
	for _, path := range []string{"/subjects/orders-key/versions", "/subjects/orders-value", "/compatibility/subjects/orders-value/versions"} {
		s.expect(clerk, "POST "+path+" "+outer, 403, `on the topic \"types\"`)
	}

	s.expect("root", "POST /subjects/secrets-key/versions "+outer, 200)
	typist := s.user("typist", []grant{{kmsg.ACLOperationAll, "types"}})
	s.expect("root", "DELETE /subjects/types", 422, "secrets-key")
	s.expect(typist, "DELETE /subjects/types", 422, `of subject 'types'."`)
	s.expect(typist, "GET /subjects/types/versions/1/referencedby", 200, "[]")

	s.expect("root", "POST /subjects/hidden/versions "+stringSchema, 200, `"id":1`)
	s.expect(clerk, "GET /schemas/ids/1/subjects", 200, `["orders-value"]`)
	s.expect(clerk, "GET /schemas/ids/2?subject=orders-value", 403)
	s.expect(clerk, "GET /subjects?limit=1", 200, `["orders-value"]`)
}

func aCatalogTokenLastsAsLongAsItsPassword(s *site) {
	analyst := s.user("analyst", []grant{readOrders})
	const trade = "POST /iceberg/v1/oauth/tokens grant_type=client_credentials&client_id=analyst&client_secret="
	s.expect(auth.Anonymous, trade+"wrong", 401, `"error":"invalid_client"`)
	s.expect(auth.Anonymous, trade+url.QueryEscape(password)+"&scope="+strings.Repeat("s", 5000), 401)
	var token struct {
		Text string `json:"access_token"`
	}
	must(s.t, json.Unmarshal([]byte(s.expect(auth.Anonymous, trade+url.QueryEscape(password), 200)), &token))
	withToken := func(req *http.Request) { req.Header.Set("Authorization", "Bearer "+token.Text) }
	renewed := s.ask(s.AdminAddr(), "POST /iceberg/v1/oauth/tokens grant_type=urn:ietf:params:oauth:grant-type:token-exchange", withToken)
	if elsewhere := s.ask(s.AdminAddr(), "GET /archive/status", withToken); renewed.status != 200 || elsewhere.status != 401 {
		s.t.Errorf("the token got %d for a renewal and %d outside the catalog, want 200 and 401", renewed.status, elsewhere.status)
	}
	must(s.t, json.Unmarshal([]byte(renewed.body), &token))
	load := func(table string, want int) {
		s.t.Helper()
		if got := s.ask(s.AdminAddr(), "GET /iceberg/v1/namespaces/"+table, withToken); got.status != want {
			s.t.Errorf("%s: got %d %.200s, want %d", table, got.status, got.body, want)
		}
	}
	load("shop/tables/orders", 200)
	load("vault/tables/secrets", 403)
	load("shop%1Forders/tables/snapshots", 404) // on which Java's client looks for a metadata table
	_, err := s.root.AlterUserSCRAMs(s.t.Context(), []kadm.DeleteSCRAM{{User: analyst, Mechanism: kadm.ScramSha256}}, nil)
	must(s.t, err)
	load("shop/tables/orders", 401)
}

func aTableDoesNotPassToANamesake(s *site) {
	const table = "GET /iceberg/v1/namespaces/vault/tables/secrets"
	heir := s.user("heir", []grant{{kmsg.ACLOperationAll, "secrets"}})
	s.expect(heir, table, 200)
	_, err := s.root.DeleteTopic(s.t.Context(), "secrets")
	must(s.t, err)
	s.expect(heir, "POST /v1/publish/secrets v", 200)
	s.expect(heir, table, 403)
	s.expect(heir, "GET /iceberg/v1/namespaces", 200, `{"namespaces":[]}`)
	s.expect(s.user("keeper", []grant{alterCluster}), table, 200)
}
