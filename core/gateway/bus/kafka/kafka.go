// Package kafka is the bus for any Kafka cluster, on franz-go. The gateway publishes through it to an outside cluster.
// It never creates a topic.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/gateway/bus"
)

var errClosed = errors.New("the bus is closed")

// Bus holds the producer that routes share, and one for each route that is tuned. It is safe for concurrent use.
type Bus struct {
	shared config.Tuning
	logger *slog.Logger

	mu        sync.Mutex
	producers map[string]*producer // by the route's name, which is empty for the shared one; nil once closed
}

// Open returns the bus for cfg, without a network call. If cfg names no servers, each route must have its own.
func Open(cfg config.Bus, logger *slog.Logger) (*Bus, error) {
	b := &Bus{shared: cfg.Tuning, logger: logger, producers: map[string]*producer{}}
	if len(cfg.Tuning.BootstrapServers) > 0 {
		if _, err := b.producerOf(config.Route{}); err != nil { // so that a bad certificate stops the start
			return nil, err
		}
	}
	return b, nil
}

// Publisher returns the way to a route's target.
func (b *Bus) Publisher(route config.Route) (bus.Publisher, error) {
	p, err := b.producerOf(route)
	if err != nil {
		return nil, fmt.Errorf("topic %s: %w", route.Name, err)
	}
	return &publisher{producer: p, target: route.Target}, nil
}

func (b *Bus) producerOf(route config.Route) (*producer, error) {
	name, tuning := "", b.shared
	if route.Tuned {
		name, tuning = route.Name, route.Tuning
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.producers == nil {
		return nil, errClosed
	}
	if b.producers[name] == nil {
		p, err := newProducer(tuning, b.logger)
		if err != nil {
			return nil, err
		}
		b.producers[name] = p
	}
	return b.producers[name], nil
}

// Close fails the publishes that are still waiting.
func (b *Bus) Close() error {
	b.mu.Lock()
	producers := b.producers
	b.producers = nil
	b.mu.Unlock()
	for _, p := range producers {
		p.close()
	}
	return nil
}

// publisher writes to one topic.
type publisher struct {
	*producer
	target string
}

func (p *publisher) Publish(ctx context.Context, messages []bus.Message, receipts []bus.Receipt, errs []error) {
	if timeout := p.tuning.Extra.MessageTimeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	p.dispatcher.Publish(ctx, p.target, p, messages, receipts, errs)
}
