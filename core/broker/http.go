package broker

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/penstock-io/penstock/core/admin"
)

// routeTable is the routes of the admin listener.
type routeTable = http.ServeMux

func (p *parts) listenAdmin() error {
	routes := []admin.Routes{func(mux *http.ServeMux) { p.adminRoutes = mux }}
	if catalogs := p.worker.Catalogs; catalogs != nil {
		routes = append(routes, admin.CatalogRoutes(catalogs.Handler(p.config.Storage.Durable)))
	}
	server, err := admin.Listen(p.config.Admin.ListenAddr, admin.Handler(p.registry, p.ready, routes...), p.logger)
	if err != nil {
		return fmt.Errorf("admin listener: %w", err)
	}
	p.adminAddr = server.Addr()
	p.onClose(server.Close)
	return nil
}

// addAdminRoutes adds the routes that need the controller.
func (p *parts) addAdminRoutes(archives admin.Archives) {
	admin.ArchiveRoutes(archives)(p.adminRoutes)
	admin.ClusterRoutes(p.controller)(p.adminRoutes)
}

func (b *Broker) ready() error {
	if !b.serving.Load() {
		return errors.New("the broker is starting or stopping")
	}
	return nil
}
