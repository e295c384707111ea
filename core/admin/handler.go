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
)

// maxScrapes bounds the scrapes that gather at once. Further ones get 503.
const maxScrapes = 8

// Routes adds one feature's routes to the admin listener.
type Routes func(*http.ServeMux)

// Handler serves /healthz, /readyz, /metrics, /debug/pprof/ and the features' routes. ready returns why the broker
// cannot serve, or nil.
func Handler(gatherer prometheus.Gatherer, ready func() error, features ...Routes) http.Handler {
	mux := probes(gatherer, ready)
	for _, addTo := range features {
		addTo(mux)
	}
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/cmdline", pprof.Cmdline)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	mux.HandleFunc("GET /debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("POST /debug/pprof/symbol", pprof.Symbol)
	return mux
}

// ProbeHandler is Handler without the profiles, for a listener that applications can reach.
func ProbeHandler(gatherer prometheus.Gatherer, ready func() error) http.Handler {
	return probes(gatherer, ready)
}

func probes(gatherer prometheus.Gatherer, ready func() error) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(func() error { return nil }))
	mux.Handle("GET /readyz", probe(ready))
	mux.Handle("GET /metrics", promhttp.HandlerFor(gatherer, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	return mux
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

// sameOriginOnly keeps a page that the operator's browser visits from changing anything through it.
func sameOriginOnly(handler http.Handler) http.Handler {
	protection := http.NewCrossOriginProtection()
	protection.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		writeError(w, http.StatusForbidden, "CROSS_ORIGIN", "a web page of another origin may not use this route")
	}))
	return protection.Handler(handler)
}
