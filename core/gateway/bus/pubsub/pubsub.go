// Package pubsub is the bus for Google Cloud Pub/Sub. The gateway publishes through it, and asks it for a topic's
// attached schema. It never creates a topic, and never sends credentials to an emulator.
package pubsub

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/pubsub/v2"
	admin "cloud.google.com/go/pubsub/v2/apiv1"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/gateway/bus"
	"github.com/penstock-io/penstock/core/gateway/bus/dispatch"
	"github.com/penstock-io/penstock/core/googlekey"
)

const (
	maxWaitingMessages = 100_000
	maxWaitingBytes    = 256 << 20
)

var errClosed = errors.New("the bus is closed")

// Bus is one project's Pub/Sub. It is safe for concurrent use.
type Bus struct {
	project    string
	client     *pubsub.Client
	schemas    *admin.SchemaClient
	dispatcher *dispatch.Dispatcher

	mu         sync.Mutex
	publishers map[string]*publisher // by the route's name; nil once closed
}

// Open returns the bus for cfg. It finds the credentials, and does not wait for a connection.
func Open(ctx context.Context, cfg config.Bus, logger *slog.Logger) (*Bus, error) {
	options, err := clientOptions(cfg)
	if err != nil {
		return nil, err
	}
	client, err := pubsub.NewClient(ctx, cfg.ProjectID, options...)
	if err != nil {
		return nil, err
	}
	schemas, err := admin.NewSchemaClient(ctx, options...)
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	client.TopicAdminClient.CallOptions.Publish = []gax.CallOption{retryWhile(context.WithoutCancel(ctx))}
	logger.Debug("publishing to Pub/Sub", "project", cfg.ProjectID, "emulator", cfg.Endpoint)
	return &Bus{
		project: cfg.ProjectID, client: client, schemas: schemas, publishers: map[string]*publisher{},
		dispatcher: dispatch.New(dispatch.Limits{Messages: maxWaitingMessages, Bytes: maxWaitingBytes}),
	}, nil
}

// retryWhile retries until ctx ends. The library's own policy would also retry a spent quota, which a caller should hear
// of, and a connection that Close has ended.
func retryWhile(ctx context.Context) gax.CallOption {
	passing := []codes.Code{codes.Unavailable, codes.Aborted, codes.Internal, codes.Unknown, codes.DeadlineExceeded}
	return gax.WithRetry(func() gax.Retryer {
		return gax.OnErrorFunc(gax.Backoff{Initial: 50 * time.Millisecond, Max: 2 * time.Second, Multiplier: 2}, func(err error) bool {
			return ctx.Err() == nil && slices.Contains(passing, status.Code(err))
		})
	})
}

func clientOptions(cfg config.Bus) ([]option.ClientOption, error) {
	if cfg.Endpoint != "" {
		// With a connection of its own, the library looks for neither credentials nor a metadata service.
		conn, err := grpc.NewClient("passthrough:///"+cfg.Endpoint, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
		return []option.ClientOption{option.WithGRPCConn(conn)}, err
	}
	options := []option.ClientOption{option.WithTelemetryDisabled()}
	if cfg.CredentialsFile == "" {
		return options, nil
	}
	login, err := googlekey.Read(cfg.CredentialsFile, &credentials.DetectOptions{Scopes: admin.DefaultAuthScopes()})
	if err != nil {
		return nil, fmt.Errorf("bus.credentials_file: %w", err)
	}
	return append(options, option.WithAuthCredentials(login)), nil
}

// Publisher returns the way to a route's target.
func (b *Bus) Publisher(route config.Route) (bus.Publisher, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.publishers == nil {
		return nil, errClosed
	}
	if b.publishers[route.Name] == nil {
		batcher := b.client.Publisher(b.topicName(route.Target))
		settings := &batcher.PublishSettings
		settings.CountThreshold, settings.ByteThreshold = route.Tuning.MessageCountThreshold, route.Tuning.ByteThreshold
		settings.DelayThreshold, settings.Timeout = route.Tuning.DelayThreshold, batchTimeout
		b.publishers[route.Name] = &publisher{bus: b, batcher: batcher}
	}
	return b.publishers[route.Name], nil
}

func (b *Bus) topicName(target string) string {
	if strings.HasPrefix(target, "projects/") {
		return target
	}
	return "projects/" + b.project + "/topics/" + target
}

// Close fails the publishes that are still waiting.
func (b *Bus) Close() error {
	b.mu.Lock()
	publishers := b.publishers
	b.publishers = nil
	b.mu.Unlock()
	if publishers == nil {
		return nil
	}
	err := b.client.Close() // first, or Stop would wait for a service that is down
	for _, p := range publishers {
		p.batcher.Stop()
	}
	if schemasErr := b.schemas.Close(); status.Code(schemasErr) != codes.Canceled { // an emulator's clients share a connection
		err = errors.Join(err, schemasErr)
	}
	return err
}

// translate wraps an error of Pub/Sub's in the bus's.
func translate(err error) error {
	var kind error
	switch status.Code(err) {
	case codes.InvalidArgument:
		kind = bus.ErrRefused
	case codes.NotFound:
		kind = bus.ErrNoTarget
	case codes.PermissionDenied, codes.Unauthenticated:
		kind = bus.ErrDenied
	case codes.ResourceExhausted:
		kind = bus.ErrBusy
	default:
		return err
	}
	return fmt.Errorf("%w: %w", kind, err)
}
