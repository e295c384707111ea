package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/core/auth/guard"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/gateway"
	"github.com/penstock-io/penstock/core/gateway/bus"
	"github.com/penstock-io/penstock/core/gateway/bus/kafka"
	"github.com/penstock-io/penstock/core/gateway/bus/local"
	"github.com/penstock-io/penstock/core/gateway/bus/pubsub"
	"github.com/penstock-io/penstock/core/schema/registry"
	"github.com/penstock-io/penstock/core/schema/source"
)

// openOutsideBus is for a gateway with no broker.
func (p *parts) openOutsideBus() (err error) {
	var opened bus.Bus
	if p.config.Bus.Type == config.BusKafka {
		opened, err = kafka.Open(p.config.Bus, p.logger)
	} else {
		p.pubsub, err = pubsub.Open(context.Background(), p.config.Bus, p.logger)
		opened = p.pubsub
	}
	if err != nil {
		return fmt.Errorf("open the %s bus: %w", p.config.Bus.Type, err)
	}
	p.bus = opened
	p.onClose(p.bus.Close)
	return nil
}

func (p *parts) openLocalBus() error {
	outside, err := kafka.Open(p.config.Bus, p.logger)
	if err != nil {
		return err
	}
	admit := func(checker *batch.Checker, topic *cluster.Topic, b batch.Batch, nowMs int64) (batch.Batch, error) {
		return topic.Admit(checker, b, true, nowMs)
	}
	p.bus = localBus{own: local.New(p.controller, p.peers, admit, p.logger), outside: outside}
	p.onClose(p.bus.Close)
	return nil
}

// localBus is this broker, but for the routes that name other servers.
type localBus struct{ own, outside bus.Bus }

func (b localBus) Publisher(route config.Route) (bus.Publisher, error) {
	if len(route.Tuning.BootstrapServers) > 0 {
		return b.outside.Publisher(route)
	}
	return b.own.Publisher(route)
}

func (b localBus) Close() error { return errors.Join(b.own.Close(), b.outside.Close()) }

// openSchemas gives a broker the built-in registry, unless it has been told of another.
func (p *parts) openSchemas() (err error) {
	opts := source.Options{
		OverrideDir: p.config.SchemasDir, RegistryURL: p.config.Bus.SchemaRegistryURL, RegistryAuth: p.config.Bus.SchemaRegistryAuth,
		Routes: p.config.Topics, Logger: p.logger,
	}
	if p.pubsub != nil {
		opts.Attached = p.pubsub.Schema
	}
	if p.store != nil && opts.RegistryURL == "" {
		opts.Builtin = registry.New(p.store)
	}
	if p.schemas, err = source.Open(opts); err == nil && p.archiver != nil {
		p.archiver.Schemas = p.schemas // it has no partition yet
	}
	return err
}

// watchValues holds a topic's Kafka producers to what its first validated route asks of publishers.
func (p *parts) watchValues(topic string) *source.Watch {
	for _, name := range slices.Sorted(maps.Keys(p.config.Topics)) {
		if route := p.config.Topics[name]; route.Target == topic && route.Validation.Enabled && len(route.Tuning.BootstrapServers) == 0 {
			return p.schemas.Watch(source.Topic{Name: name, Target: topic, Message: route.Validation.Message, Required: route.Validation.RequiredFields})
		}
	}
	return p.schemas.Watch(source.Topic{Target: topic})
}

func (p *parts) serveHTTP() error {
	if p.config.HTTPAddr == "" {
		return nil
	}
	var registryAPI *guard.API
	if builtin := p.schemas.Builtin(); builtin != nil {
		registryAPI = new(builtin.API())
	}
	server, err := gateway.Listen(gateway.Options{
		Addr: p.config.HTTPAddr, TLS: p.config.HTTPTLS, Authority: p.authority, MemoryBytes: p.budget.HTTPBytes,
		Routes: p.config.Topics, Defaults: p.config.Bus.Tuning, Bus: p.bus,
		AnyTopic: p.controller != nil && len(p.config.Topics) == 0, Schemas: p.schemas, Registry: registryAPI,
		Probes: admin.ProbeAPI(p.registry, p.ready), Logger: p.logger,
	})
	if err != nil {
		return fmt.Errorf("HTTP listener: %w", err)
	}
	p.httpAddr = server.Addr()
	p.onClose(server.Close)
	p.registry.MustRegister(server.Collectors()...)
	return nil
}
