package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/gateway/bus"
	"github.com/penstock-io/penstock/core/gateway/bus/dispatch"
)

const (
	soloClients = 4
	// usualBatchBytes is the largest batch that a topic takes by default.
	usualBatchBytes = 1<<20 + 12
)

// producer is the clients of one tuning.
type producer struct {
	tuning     config.Tuning
	logger     *slog.Logger
	dispatcher *dispatch.Dispatcher
	shared     *kgo.Client // batches the records of all calls

	soloOptions []kgo.Opt
	idle        chan *solo

	mu     sync.Mutex
	solos  []*kgo.Client // those that have been opened
	closed bool

	connectErr atomic.Pointer[error] // of the latest connection; nil if it worked
}

// solo is a client that one call has to itself, and that sends nothing until it has all of that call's records. The
// shared one could have a record refused, and then write the next of its key, handed over a moment later.
type solo struct {
	client *kgo.Client // nil until it is needed
	target string      // the topic whose partitions it is sure to know
}

func newProducer(t config.Tuning, logger *slog.Logger) (*producer, error) {
	options, err := clientOptions(t)
	if err != nil {
		return nil, err
	}
	p := &producer{
		tuning: t, logger: logger, idle: make(chan *solo, soloClients),
		dispatcher: dispatch.New(dispatch.Limits{Messages: t.Extra.MaxBufferedMessages, Bytes: t.Extra.MaxBufferedKiB << 10}),
	}
	for range soloClients {
		p.idle <- new(solo)
	}
	options = append(options, kgo.WithHooks(p))
	p.soloOptions = slices.Concat(options, []kgo.Opt{kgo.ManualFlushing(), kgo.ProducerBatchMaxBytes(int32(t.Extra.MessageMaxBytes))})
	// A record that does not fit the shared client's batches is refused there, and so gets sent apart.
	sharedBytes := min(t.Extra.MessageMaxBytes, max(t.BatchBytes, usualBatchBytes))
	p.shared, err = kgo.NewClient(append(options, kgo.ProducerLinger(t.Linger), kgo.ProducerBatchMaxBytes(int32(sharedBytes)))...)
	return p, err
}

// open gives s a client, if it has none.
func (p *producer) open(s *solo) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.closed:
		return errClosed
	case s.client == nil:
		if s.client, err = kgo.NewClient(p.soloOptions...); err == nil {
			p.solos = append(p.solos, s.client)
		}
	}
	return err
}

func (p *producer) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.shared.Close()
	for _, client := range p.solos {
		client.Close()
	}
}

// OnBrokerConnect keeps what franz-go would retry in silence, such as a wrong password.
func (p *producer) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	switch {
	case err == nil:
		p.connectErr.Store(nil)
	case errors.Is(err, context.Canceled) || errors.Is(err, kgo.ErrClientClosed):
	case p.connectErr.Swap(&err) == nil:
		p.logger.Warn("cannot connect to a Kafka broker", "host", broker.Host, "port", broker.Port, "error", err)
	}
}

// Explain adds the trouble with connecting, if there is any.
func (p *producer) Explain(err error) error {
	if cause := p.connectErr.Load(); cause != nil {
		return translate(fmt.Errorf("%w; connecting failed: %w", err, *cause))
	}
	return err
}

// translate wraps an error of Kafka's in the bus's.
func translate(err error) error {
	var kind error
	switch code, _ := errors.AsType[*kerr.Error](err); code {
	case kerr.MessageTooLarge, kerr.RecordListTooLarge:
		kind = bus.ErrTooLarge
	case kerr.InvalidRecord, kerr.CorruptMessage, kerr.InvalidTimestamp, kerr.PolicyViolation:
		kind = bus.ErrRefused
	case kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.InvalidTopicException:
		kind = bus.ErrNoTarget
	case kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism:
		kind = bus.ErrDenied
	default:
		return err
	}
	return fmt.Errorf("%w: %w", kind, err)
}
