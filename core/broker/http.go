package broker

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/penstock-io/penstock/core/admin"
)

// listenHTTP starts the HTTP listeners.
func (b *Broker) listenHTTP(catalog http.Handler) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	routes := admin.Handler(registry, b.ready, admin.CatalogRoutes(catalog), func(mux *http.ServeMux) { b.adminRoutes = mux })
	server, err := admin.Listen(b.config.Admin.ListenAddr, routes, b.logger)
	if err != nil {
		return fmt.Errorf("admin listener: %w", err)
	}
	b.adminAddr = server.Addr()
	b.onClose(server.Close)

	if b.config.HTTPAddr != "" {
		server, err := admin.Listen(b.config.HTTPAddr, admin.ProbeHandler(registry, b.ready), b.logger)
		if err != nil {
			return fmt.Errorf("HTTP listener: %w", err)
		}
		b.onClose(server.Close)
	}
	b.registry = registry
	return nil
}

func (b *Broker) ready() error {
	if !b.serving.Load() {
		return errors.New("the broker is starting or stopping")
	}
	return nil
}
