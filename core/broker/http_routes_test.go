package broker_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/schema/registry"
)

// visit is a request to a route, and the right that it needs.
type visit struct {
	pattern string
	needs   grant  // zero: only a login
	line    string // empty: the pattern, with its wildcards filled in
	body    string
	status  int    // with the right; zero: 200
	shows   string // in a list: what only the right shows. Without it the list is not refused.
}

var (
	describeOrders, readOrders, writeOrders = grant{kmsg.ACLOperationDescribe, "orders"}, grant{kmsg.ACLOperationRead, "orders"}, grant{kmsg.ACLOperationWrite, "orders"}
	describeCluster, alterCluster           = grant{op: kmsg.ACLOperationDescribe}, grant{op: kmsg.ACLOperationAlter}
	describeBilling                         = grant{kmsg.ACLOperationDescribe, groupPrefix + "billing"}

	wildcards = strings.NewReplacer("{topic}", "orders", "{subject}", "orders-value", "{version}", "1", "{id}", "1", "{$}", "", "{namespace}", "shop", "{table}", "orders")

	probeVisits   = []visit{{pattern: "GET /healthz"}, {pattern: "GET /readyz"}, {pattern: "GET /metrics", needs: describeCluster}}
	publishVisits = []visit{
		{pattern: "POST /v1/publish/{topic}", needs: writeOrders, body: "v"},
		{pattern: "POST /v1/publish/{topic}/batch", needs: writeOrders, body: "1\n2"},
	}
	adminVisits = []visit{
		{pattern: "GET /debug/pprof/", needs: alterCluster},
		{pattern: "GET /debug/pprof/cmdline", needs: alterCluster},
		{pattern: "GET /debug/pprof/profile", needs: alterCluster, line: "GET /debug/pprof/profile?seconds=1"},
		{pattern: "GET /debug/pprof/trace", needs: alterCluster, line: "GET /debug/pprof/trace?seconds=0.01"},
		{pattern: "GET /debug/pprof/symbol", needs: alterCluster},
		{pattern: "POST /debug/pprof/symbol", needs: alterCluster},
		{pattern: "GET /archive/status", needs: describeOrders, shows: `"orders"`},
		{pattern: "POST /archive/flush/{topic}", needs: grant{kmsg.ACLOperationAlter, "orders"}},
		{pattern: "GET /cluster/status", needs: describeCluster},
		{pattern: "POST /cluster/accept-loss", needs: alterCluster, line: "POST /cluster/accept-loss?all=true"},
		{pattern: "POST /cluster/repair", needs: alterCluster, line: "POST /cluster/repair?topic=orders"},
		{pattern: "GET /iceberg/v1/config"},
		{pattern: "POST /iceberg/v1/oauth/tokens", body: "grant_type=client_credentials"},
		{pattern: "GET /iceberg/v1/namespaces", needs: readOrders, shows: `["shop"]`},
		{pattern: "GET /iceberg/v1/namespaces/{namespace}", needs: readOrders, shows: `["shop"]`},
		{pattern: "GET /iceberg/v1/namespaces/{namespace}/tables", needs: readOrders, shows: `"orders"`},
		{pattern: "GET /iceberg/v1/namespaces/{namespace}/tables/{table}", needs: readOrders},
		{pattern: "POST /iceberg/v1/namespaces/{namespace}/tables/{table}/metrics", status: 204},
		{pattern: "/iceberg/", line: "GET /iceberg/v2", status: 404},
	}
	consoleVisits = []visit{
		{pattern: "GET /{$}"},
		{pattern: "GET /console/{file}", line: "GET /console/main.js"},
		{pattern: "GET /console/api/session"},
		{pattern: "GET /console/api/overview", needs: describeCluster},
		{pattern: "GET /console/api/brokers", needs: describeCluster},
		{pattern: "GET /console/api/topics", needs: describeOrders, shows: `"orders"`},
		{pattern: "GET /console/api/topics/{topic}", needs: describeOrders},
		{pattern: "GET /console/api/topics/{topic}/settings", needs: grant{kmsg.ACLOperationDescribeConfigs, "orders"}},
		{pattern: "GET /console/api/topics/{topic}/records", needs: readOrders},
		{pattern: "GET /console/api/groups", needs: describeBilling, shows: `"billing"`},
		{pattern: "GET /console/api/group", needs: describeBilling, line: "GET /console/api/group?group=billing"},
	}
	subjectVisits = []visit{
		{pattern: "GET /subjects", needs: describeOrders, shows: "orders-value"},
		{pattern: "POST /subjects/{subject}", needs: describeOrders, body: stringSchema},
		{pattern: "GET /subjects/{subject}/versions", needs: describeOrders},
		{pattern: "POST /subjects/{subject}/versions", needs: writeOrders, body: `{"schema":"[\"string\",\"null\"]"}`},
		{pattern: "GET /subjects/{subject}/versions/{version}", needs: describeOrders},
		{pattern: "GET /subjects/{subject}/versions/{version}/schema", needs: describeOrders},
		{pattern: "GET /subjects/{subject}/versions/{version}/referencedby", needs: describeOrders},
		{pattern: "GET /schemas", needs: describeOrders, shows: "orders-value"},
		{pattern: "GET /schemas/types"},
		{pattern: "GET /schemas/ids/{id}", needs: describeOrders},
		{pattern: "GET /schemas/ids/{id}/schema", needs: describeOrders},
		{pattern: "GET /schemas/ids/{id}/subjects", needs: describeOrders},
		{pattern: "GET /schemas/ids/{id}/versions", needs: describeOrders},
		{pattern: "POST /compatibility/subjects/{subject}/versions", needs: describeOrders, body: stringSchema},
		{pattern: "POST /compatibility/subjects/{subject}/versions/{version}", needs: describeOrders, body: stringSchema},
		{pattern: "DELETE /subjects/{subject}/versions/{version}", needs: grant{kmsg.ACLOperationDelete, "orders"}},
		{pattern: "DELETE /subjects/{subject}", needs: grant{kmsg.ACLOperationDelete, "orders"}},
		{pattern: "/", line: "GET /contexts", status: 404},
	}
)

func settingsVisits(scope, topic string) []visit {
	describe, alter := grant{kmsg.ACLOperationDescribeConfigs, topic}, grant{kmsg.ACLOperationAlterConfigs, topic}
	return []visit{
		{pattern: "PUT /config" + scope, needs: alter, body: `{"compatibility":"NONE"}`},
		{pattern: "GET /config" + scope, needs: describe},
		{pattern: "DELETE /config" + scope, needs: alter},
		{pattern: "GET /mode" + scope, needs: describe, line: "GET /mode" + scope + "?defaultToGlobal=true"},
		{pattern: "/mode" + scope, needs: alter, line: "PUT /mode" + scope, status: 422},
	}
}

func TestEveryHTTPRouteNeedsItsRightAndNoOther(t *testing.T) {
	s := startSite(t)
	must(t, s.root.CommitAllOffsets(t.Context(), "billing", kadm.Offsets{"orders": {0: {Topic: "orders", LeaderEpoch: -1}}}))
	// The HTTP listener serves publishes by itself, and all else from these two.
	var delegated []string
	for _, route := range slices.Concat(admin.ProbeAPI(prometheus.NewRegistry(), nil).Routes, registry.New(nil).API().Routes) {
		delegated = append(delegated, route.Pattern)
	}
	s.walk(s.AdminAddr(), s.AdminPatterns(), slices.Concat(probeVisits, adminVisits, consoleVisits))
	s.walk(s.HTTPAddr(), delegated, slices.Concat(probeVisits, publishVisits, subjectVisits,
		settingsVisits("", ""), settingsVisits("/{$}", ""), settingsVisits("/{subject}", "orders")))
	for _, addr := range []string{s.AdminAddr(), s.HTTPAddr()} {
		s.visit(addr, visit{pattern: "GET /elsewhere", status: 404})
	}
}

func (s *site) walk(addr string, patterns []string, visits []visit) {
	for _, pattern := range patterns {
		if !slices.ContainsFunc(visits, func(v visit) bool { return v.pattern == pattern }) {
			s.t.Errorf("the route %s has no visit in this test", pattern)
		}
	}
	for _, v := range visits {
		s.visit(addr, v)
	}
}

func (s *site) visit(addr string, v visit) {
	if v.line == "" {
		v.line = v.pattern
	}
	line := wildcards.Replace(v.line) + " " + v.body
	expect := func(who string, holds func(httpAnswer) bool) {
		if answer := s.ask(addr, line, as(who)); !holds(answer) {
			s.t.Errorf("%s as %s: got %d %.300q", line, who, answer.status, answer.body)
		}
	}
	served := func(a httpAnswer) bool {
		return a.status == max(v.status, http.StatusOK) && strings.Contains(a.body, v.shows)
	}
	if v.pattern == "GET /healthz" || v.pattern == "GET /readyz" {
		expect(auth.Anonymous, served)
		return
	}
	for _, stranger := range []string{auth.Anonymous, "unknown"} {
		expect(stranger, func(a httpAnswer) bool {
			return a.status == http.StatusUnauthorized && strings.HasPrefix(a.header.Get("WWW-Authenticate"), "Basic ")
		})
	}
	if v.needs == (grant{}) {
		expect(s.user("nobody", nil), served)
		return
	}
	all := []grant{{kmsg.ACLOperationAll, "*"}, {kmsg.ACLOperationAll, groupPrefix + "*"}}
	if v.needs.topic == "" {
		all = append(all, grant{op: kmsg.ACLOperationAll})
	}
	right := fmt.Sprint(v.needs.op, "-", v.needs.topic)
	expect(s.user("all-but-"+right, all, v.needs), func(a httpAnswer) bool {
		if v.shows == "" {
			return a.status == http.StatusForbidden
		}
		return (a.status == http.StatusOK || a.status == http.StatusNotFound) && !strings.Contains(a.body, v.shows)
	})
	expect(s.user("only-"+right, []grant{v.needs}), served)
}
