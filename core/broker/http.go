package broker

import (
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/archive/iceberg"
	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/core/admin/console"
	"github.com/penstock-io/penstock/core/auth/guard"
)

// routeTable is the routes of the admin listener.
type routeTable = guard.Table

func (p *parts) listenAdmin() error {
	apis := []guard.API{admin.ProbeAPI(prometheus.Gatherers{p.registry, p.adminRegistry}, p.ready), admin.ProfileAPI()}
	if p.store != nil { // a gateway alone has nothing to show
		apis = append(apis, console.Pages())
	}
	if catalogs := p.worker.Catalogs; catalogs != nil {
		apis = append(apis, catalogs.API(p.config.Storage.Durable, p.store.Snapshot), iceberg.TokenAPI())
	}
	server, err := admin.Listen(admin.Options{Addr: p.config.Admin.ListenAddr, TLS: p.config.Admin.TLS, Authority: p.authority, Logger: p.logger}, apis...)
	if err != nil {
		return fmt.Errorf("admin listener: %w", err)
	}
	p.adminAddr, p.adminRoutes = server.Addr(), server.Routes()
	p.onClose(server.Close)
	return nil
}

// addAdminRoutes adds the routes that need the controller.
func (p *parts) addAdminRoutes(archives admin.Archives) {
	p.adminRoutes.Add(admin.ArchiveAPI(archives), admin.ClusterAPI(p.controller), admin.RepairAPI(p.controller))
}

func (b *Broker) ready() error {
	if !b.serving.Load() {
		return errors.New("the broker is starting or stopping")
	}
	return nil
}
