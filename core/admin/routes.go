// Package admin serves the operator's HTTP routes: health and readiness probes, Prometheus metrics, Go profiles,
// archives and the cluster. Its Client is how cmd/penstock calls them.
//
// core/broker wires it. Its handlers run on ordinary goroutines, and must never make a shard wait.
package admin

import (
	"fmt"
	"net/http"
	"net/http/pprof"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth/guard"
)

// maxScrapes bounds the scrapes that gather at once. Further ones get 503.
const maxScrapes = 8

// ProbeAPI is /healthz, /readyz and /metrics. ready returns why the broker cannot serve, or nil.
func ProbeAPI(gatherer prometheus.Gatherer, ready func() error) guard.API {
	metrics := promhttp.HandlerFor(gatherer, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
	return guard.API{Routes: []guard.Route{
		{Pattern: "GET /healthz", Needs: guard.Open, Serve: probe(func() error { return nil })},
		{Pattern: "GET /readyz", Needs: guard.Open, Serve: probe(ready)},
		{Pattern: "GET /metrics", Needs: guard.OnCluster(kmsg.ACLOperationDescribe), Serve: metrics.ServeHTTP},
	}}
}

// ProfileAPI is /debug/pprof/.
func ProfileAPI() guard.API {
	administer := guard.OnCluster(kmsg.ACLOperationAlter)
	return guard.API{Routes: []guard.Route{
		{Pattern: "GET /debug/pprof/", Needs: administer, Serve: pprof.Index},
		{Pattern: "GET /debug/pprof/cmdline", Needs: administer, Serve: pprof.Cmdline},
		{Pattern: "GET /debug/pprof/profile", Needs: administer, Serve: pprof.Profile},
		{Pattern: "GET /debug/pprof/trace", Needs: administer, Serve: pprof.Trace},
		{Pattern: "GET /debug/pprof/symbol", Needs: administer, Serve: pprof.Symbol},
		{Pattern: "POST /debug/pprof/symbol", Needs: administer, Serve: pprof.Symbol},
	}}
}

// probe answers 200 while check passes, and 503 with the reason while it does not.
func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok") // a prober that has hung up needs no answer
	}
}
