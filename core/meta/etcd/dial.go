package etcd

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/penstock-io/penstock/core/config"
)

// dialer makes clients of one endpoint each. A client that balances would keep sending calls to a member that has
// gone silent or lost its leader, and gRPC's keep-alives need ten seconds to notice.
type dialer struct {
	endpoints []string
	template  clientv3.Config
}

func newDialer(cfg config.Cluster) (d dialer, err error) {
	if !cfg.Enabled() || cfg.SessionTimeout < time.Second {
		return d, errors.New("a cluster needs an endpoint, and a session timeout of at least a second")
	}
	d = dialer{cfg.EtcdEndpoints, clientv3.Config{
		Username: cfg.Username, Password: string(cfg.Password),
		Logger:          zap.NewNop(), // every fault comes back as an error
		MaxUnaryRetries: 3,            // enough to renew an expired token
		DialOptions: []grpc.DialOption{
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
			grpc.WithChainUnaryInterceptor(failFast),
		},
	}}
	if cfg.UsesTLS() {
		d.template.TLS, err = cfg.TLS.Load()
	}
	return d, err
}

// dial connects only if it has to log in, which may take up to timeout. The client lasts until ctx ends.
func (d dialer) dial(ctx context.Context, endpoint string, timeout time.Duration) (*clientv3.Client, error) {
	cfg := d.template
	cfg.Context, cfg.Endpoints, cfg.DialTimeout = ctx, []string{endpoint}, timeout
	return clientv3.New(cfg)
}

// failFast has a call report why there is no connection. By default it would wait through gRPC's back-off, and then
// report only that its time was up.
func failFast(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	return invoke(ctx, method, request, reply, conn, append(opts, grpc.WaitForReady(false))...)
}

// noImageError is the failure of Open's found, which is final whatever it wraps.
type noImageError struct{ error }

func (e noImageError) Unwrap() error { return e.error }

// refused reports whether the same call would only fail again.
func refused(err error) bool {
	if err == nil || errors.Is(err, rpctypes.ErrTooManyRequests) {
		return false
	}
	for _, final := range []error{ErrNewerFormat, ErrCorrupt, ErrReplaced, ErrHalfFounded, rpctypes.ErrLeaseNotFound} {
		if errors.Is(err, final) {
			return true
		}
	}
	if errors.As(err, new(noImageError)) {
		return true
	}
	code := status.Code(err)
	if known, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = known.Code()
	}
	switch code {
	case codes.InvalidArgument, codes.PermissionDenied, codes.ResourceExhausted, codes.Unimplemented:
		return true
	default:
		return strings.Contains(err.Error(), "tls: ") // gRPC passes on only the text of a failed handshake
	}
}
