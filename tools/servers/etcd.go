package servers

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/core/config"
)

// EtcdOptions says how to run etcd.
type EtcdOptions struct {
	Dir  string
	CPUs string // for taskset; empty: all
	// TLS has etcd serve https with these certificates, and ask clients for theirs.
	TLS *Certificates
	// Username, if set, turns logins on. The user may use only keys that start with Prefix, by default "/".
	Username, Password, Prefix string
	Flags                      []string // more of etcd's own
}

// Etcd returns an etcd of one member that runs until the test ends.
func Etcd(tb testing.TB) *Process {
	tb.Helper()
	return EtcdCluster(tb, 1, EtcdOptions{})[0]
}

// EtcdCluster returns the members of an etcd that runs until the test ends. It chooses opts.Dir.
func EtcdCluster(tb testing.TB, size int, opts EtcdOptions) []*Process {
	tb.Helper()
	_, err := etcdBinary(tb.Context())
	Need(tb, err, "etcd is built from source: the module tools/etcd must build")
	opts.Dir = tb.TempDir()
	members, err := startEtcdCluster(tb.Context(), size, opts)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := killEach(members); err != nil {
			tb.Error(err)
		}
	})
	return members
}

// StartEtcd runs an etcd of one member, whose Addr is the host:port for clients. ctx bounds the start, not the
// server's life.
func StartEtcd(ctx context.Context, opts EtcdOptions) (*Process, error) {
	members, err := startEtcdCluster(ctx, 1, opts)
	if err != nil {
		return nil, err
	}
	return members[0], nil
}

// etcdBinary builds the server that tools/etcd pins, once for each content of that module's go.mod.
func etcdBinary(ctx context.Context) (string, error) {
	root, err := sourceTree(ctx)
	if err != nil {
		return "", err
	}
	module := filepath.Join(root, "tools", "etcd")
	pins, err := os.ReadFile(filepath.Join(module, "go.mod"))
	if err != nil {
		return "", err
	}
	dir, err := installOnce(ctx, fmt.Sprintf("etcd@%08x", crc32.ChecksumIEEE(pins)), func(dir string) *exec.Cmd {
		build := exec.CommandContext(ctx, "go", "-C", module, "build", "-o", filepath.Join(dir, "etcd"), "go.etcd.io/etcd/server/v3")
		build.Env = append(build.Environ(), "CGO_ENABLED=0")
		return build
	})
	return filepath.Join(dir, "etcd"), err
}

func startEtcdCluster(ctx context.Context, size int, opts EtcdOptions) ([]*Process, error) {
	api, err := newEtcdAPI(opts.TLS)
	if err != nil {
		return nil, err
	}
	members, err := layOutEtcd(ctx, size, opts, api)
	if err != nil {
		return nil, err
	}
	// No member is ready before a majority runs.
	starts, startCtx := errgroup.WithContext(ctx)
	for _, p := range members {
		starts.Go(func() error { return p.start(startCtx) })
	}
	if err = starts.Wait(); err == nil && opts.Username != "" {
		err = api.requireLogin(members[0].Addr, opts)
	}
	if err != nil {
		return nil, errors.Join(err, killEach(members))
	}
	return members, nil
}

func layOutEtcd(ctx context.Context, size int, opts EtcdOptions, api etcdAPI) ([]*Process, error) {
	binary, err := etcdBinary(ctx)
	if err != nil {
		return nil, err
	}
	members, peers := make([]*Process, size), make([]string, size)
	for i := range members {
		name, dir := strconv.Itoa(i), opts.Dir
		if size > 1 {
			dir = filepath.Join(dir, name)
		}
		p, err := newBroker(dir)
		if err != nil {
			return nil, err
		}
		peerAddr, err := ReserveAddr()
		if err != nil {
			return nil, err
		}
		clientURL, peerURL := api.scheme+p.Addr, "http://"+peerAddr
		p.ready = api.healthy
		p.argv = pinned(opts.CPUs, []string{
			binary, "--name", name, "--data-dir", p.DataDir, "--log-level", "warn", "--bcrypt-cost", "4",
			"--auto-compaction-retention", "1h", "--listen-client-urls", clientURL, "--advertise-client-urls", clientURL,
			"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL,
		})
		if tls := opts.TLS; tls != nil {
			p.argv = append(p.argv, "--cert-file", tls.CertFile, "--key-file", tls.KeyFile, "--trusted-ca-file", tls.CAFile)
		}
		members[i], peers[i] = p, name+"="+peerURL
	}
	for _, p := range members {
		p.argv = append(append(p.argv, "--initial-cluster", strings.Join(peers, ",")), opts.Flags...)
	}
	return members, nil
}

func killEach(members []*Process) (err error) {
	for _, p := range members {
		if p.current != nil {
			err = errors.Join(err, p.Kill())
		}
	}
	return err
}

// etcdAPI calls etcd's JSON gateway, which spares the users of this package a dependency on gRPC.
type etcdAPI struct {
	scheme string
	client *http.Client
}

func newEtcdAPI(certificates *Certificates) (api etcdAPI, err error) {
	transport := &http.Transport{DisableKeepAlives: true}
	api = etcdAPI{"http://", &http.Client{Transport: transport, Timeout: time.Minute}}
	if c := certificates; c != nil {
		api.scheme = "https://"
		transport.TLSClientConfig, err = config.TLSClient{CAFile: c.CAFile, CertFile: c.CertFile, KeyFile: c.KeyFile}.Load()
	}
	return api, err
}

func (a etcdAPI) healthy(addr string) bool {
	if a.call(http.MethodGet, addr+"/health", "") == nil {
		return true
	}
	time.Sleep(httpProbePause)
	return false
}

func (a etcdAPI) requireLogin(addr string, opts EtcdOptions) error {
	prefix := cmp.Or(opts.Prefix, "/")
	end := []byte(prefix)
	end[len(end)-1]++
	encode := base64.StdEncoding.EncodeToString
	for _, step := range [][2]string{
		{"user/add", fmt.Sprintf(`{"name": "root", "password": %q}`, rand.Text())},
		{"user/grant", `{"user": "root", "role": "root"}`},
		{"role/add", `{"name": "broker"}`},
		{"role/grant", fmt.Sprintf(`{"name": "broker", "perm": {"permType": "READWRITE", "key": %q, "range_end": %q}}`, encode([]byte(prefix)), encode(end))},
		{"user/add", fmt.Sprintf(`{"name": %q, "password": %q}`, opts.Username, opts.Password)},
		{"user/grant", fmt.Sprintf(`{"user": %q, "role": "broker"}`, opts.Username)},
		{"enable", "{}"},
	} {
		if err := a.call(http.MethodPost, addr+"/v3/auth/"+step[0], step[1]); err != nil {
			return err
		}
	}
	return nil
}

func (a etcdAPI) call(method, target, body string) error {
	request, err := http.NewRequest(method, a.scheme+target, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := a.client.Do(request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", request.URL, response.Status)
	}
	return errors.Join(err, response.Body.Close())
}
