package broker

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/core/cluster"
)

// listenHTTP starts the HTTP listeners, and returns the metrics that they show.
func (b *Broker) listenHTTP(catalog http.Handler) (*prometheus.Registry, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	routes := admin.Handler(registry, b.ready, admin.CatalogRoutes(catalog), func(mux *http.ServeMux) { b.adminRoutes = mux })
	server, err := admin.Listen(b.config.Admin.ListenAddr, routes, b.logger)
	if err != nil {
		return nil, fmt.Errorf("admin listener: %w", err)
	}
	b.adminAddr = server.Addr()
	b.onClose(server.Close)

	if b.config.HTTPAddr != "" {
		server, err := admin.Listen(b.config.HTTPAddr, admin.ProbeHandler(registry, b.ready), b.logger)
		if err != nil {
			return nil, fmt.Errorf("HTTP listener: %w", err)
		}
		b.onClose(server.Close)
	}
	return registry, nil
}

func (b *Broker) ready() error {
	if !b.serving.Load() {
		return errors.New("the broker is starting or stopping")
	}
	return nil
}

func directoryCollectors(controller *cluster.Controller) []prometheus.Collector {
	gauge := func(name, help string, count func(*cluster.Topic) int) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Namespace: "penstock", Name: name, Help: help}, func() float64 {
			total := 0
			for _, t := range controller.Directory().ByName {
				total += count(t)
			}
			return float64(total)
		})
	}
	return []prometheus.Collector{
		gauge("topics", "Topics, internal ones included.", func(*cluster.Topic) int { return 1 }),
		gauge("partitions", "Partitions of all topics.", func(t *cluster.Topic) int { return len(t.Partitions) }),
		gauge("offline_partitions", "Partitions whose storage is missing or has failed.", func(t *cluster.Topic) (offline int) {
			for _, p := range t.Partitions {
				if p.Offline() {
					offline++
				}
			}
			return offline
		}),
	}
}
