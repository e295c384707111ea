package servers

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

const modulePath = "github.com/penstock-io/penstock"

// PenstockOptions says how to run Penstock. Only Dir is required.
type PenstockOptions struct {
	Dir    string // the server's own directory; data already there is served
	Shards int    // zero: one for each CPU that the process may use
	CPUs   string // a taskset list, such as "0-1", for the whole process
	Config string // the configuration file, in YAML
	Binary string // empty: PenstockBinary

	Security Security // goes into the file, before Config

	Addr, HTTPAddr, AdminAddr string // empty: free ports
}

// StartPenstock builds the broker from this source tree, runs it, and returns
// once it answers ApiVersions and /readyz. ctx bounds the start, not the broker's life.
func StartPenstock(ctx context.Context, opts PenstockOptions) (*Process, error) {
	p, err := newPenstock(opts)
	if err != nil {
		return nil, err
	}
	if p.Addr, err = addrOrFree(opts.Addr); err != nil {
		return nil, err
	}
	p.ready = func(addr string) bool { return p.answersKafka(addr) && p.answersReadyz(p.HTTPAddr) }
	opts.Config = opts.Security.brokerYAML() + opts.Config
	return p.serve(ctx, opts, "--data-dir", p.DataDir, "--kafka-addr", p.Addr)
}

// StartGateway is StartPenstock for a configuration with an outside bus, which
// has no Kafka listener. It returns once /readyz answers, and Addr is HTTPAddr.
func StartGateway(ctx context.Context, opts PenstockOptions) (*Process, error) {
	p, err := newPenstock(opts)
	if err != nil {
		return nil, err
	}
	p.Addr, p.ready = p.HTTPAddr, p.answersReadyz
	opts.Config = opts.Security.gatewayYAML() + opts.Config
	return p.serve(ctx, opts)
}

func newPenstock(opts PenstockOptions) (*Process, error) {
	p, err := newProcess(opts.Dir)
	if err != nil {
		return nil, err
	}
	p.DataDir = filepath.Join(p.Dir, "data")
	if p.HTTPAddr, err = addrOrFree(opts.HTTPAddr); err != nil {
		return nil, err
	}
	p.AdminAddr, err = addrOrFree(opts.AdminAddr)
	return p, err
}

func (p *Process) serve(ctx context.Context, opts PenstockOptions, flags ...string) (_ *Process, err error) {
	if opts.Binary == "" {
		if opts.Binary, err = PenstockBinary(ctx); err != nil {
			return nil, err
		}
	}

	argv := append([]string{opts.Binary, "serve", "--http-addr", p.HTTPAddr, "--admin-addr", p.AdminAddr}, flags...)
	if opts.Shards != 0 {
		argv = append(argv, "--shards", strconv.Itoa(opts.Shards))
	}
	if opts.Config != "" {
		if err := os.WriteFile(p.ConfigPath(), []byte(opts.Config), 0o600); err != nil {
			return nil, err
		}
		argv = append(argv, "--config", p.ConfigPath())
	}
	p.argv = pinned(opts.CPUs, argv)
	if err := p.start(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// addrOrFree fails if something listens at addr, since that would answer in a new broker's place.
func addrOrFree(addr string) (string, error) {
	if addr == "" {
		return ReserveAddr()
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return "", err
	}
	return addr, listener.Close()
}

// ConfigPath is Penstock's configuration file, which Restart reads again.
func (p *Process) ConfigPath() string { return filepath.Join(p.Dir, "penstock.yaml") }

var built struct {
	sync.Mutex
	path string
}

// UsePenstockBinary makes PenstockBinary return path, and build nothing.
func UsePenstockBinary(path string) {
	built.Lock()
	defer built.Unlock()
	built.path = path
}

// PenstockBinary returns the path of the penstock command, which it builds
// into the source tree's .cache on its first call in a process.
func PenstockBinary(ctx context.Context) (string, error) {
	built.Lock()
	defer built.Unlock()
	if built.path != "" {
		return built.path, nil
	}

	root, err := sourceTree(ctx)
	if err != nil {
		return "", err
	}
	cache := filepath.Join(root, ".cache", "servers")
	path := filepath.Join(cache, "penstock")
	build := exec.CommandContext(ctx, "go", "build", "-o", path, "./cmd/penstock")
	build.Dir = root
	// With its scratch space on the same file system, go replaces the binary
	// by a rename, so another process never runs half of one.
	build.Env = append(build.Environ(), "CGO_ENABLED=0", "GOTMPDIR="+cache)
	err = withLock(ctx, cache, func() error {
		_, err := output(build)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("building penstock: %w", err)
	}
	built.path = path
	return path, nil
}

// output runs cmd and returns its standard output, trimmed. An error carries
// all that it printed.
func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := Run(cmd); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd.Args[0], err, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), nil
}
