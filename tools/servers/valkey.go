package servers

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/valkey-io/valkey-go"
)

const (
	valkeyPackage = "valkey-server=9.1.0"
	valkeySlots   = 16384
	valkeyTimeout = time.Minute
)

// ValkeyOptions describe a set of Valkey servers. They keep nothing on disk unless told to.
type ValkeyOptions struct {
	Dir           string
	Replicas      int // of each primary
	ClusterShards int // above 0, that many primaries in cluster mode
	Password      string
	TLS           bool
	CPUs          string // as taskset takes them
	Config        string // further lines of valkey.conf
}

// ValkeySet is one or more primaries with their replicas. Calls that change it must not overlap.
type ValkeySet struct {
	Processes []*Process // by shard; the first of each starts as its primary
	CAFile    string     // with TLS, the authority that clients must trust

	options   ValkeyOptions
	tls       *tls.Config
	primaries []*Process // by shard
	relay     *Relay     // follows the primary, if it has replicas and is not a cluster
}

// Valkey returns servers that run until the test ends.
func Valkey(tb testing.TB, o ValkeyOptions) *ValkeySet {
	tb.Helper()
	_, err := Conda(tb.Context(), valkeyPackage)
	Need(tb, err, "Valkey is installed from conda-forge: put micromamba on the PATH")
	if o.Dir == "" {
		o.Dir = tb.TempDir()
	}
	set, err := StartValkey(tb.Context(), o)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := set.Stop(); err != nil {
			tb.Error(err)
		}
	})
	return set
}

// StartValkey returns once every replica follows its primary. ctx bounds the start, not the servers' life.
func StartValkey(ctx context.Context, o ValkeyOptions) (*ValkeySet, error) {
	if o.Dir == "" {
		return nil, errors.New("a server needs a Dir")
	}
	set := &ValkeySet{options: o}
	if err := set.start(ctx); err != nil {
		return nil, errors.Join(err, set.Stop())
	}
	return set, nil
}

func (v *ValkeySet) start(ctx context.Context) error {
	bin, err := Conda(ctx, valkeyPackage)
	if err != nil {
		return err
	}
	settings, err := v.sharedSettings()
	if err != nil {
		return err
	}
	perShard := 1 + v.options.Replicas
	for i := range max(1, v.options.ClusterShards) * perShard {
		p, err := v.startNode(ctx, bin, filepath.Join(v.options.Dir, "valkey-"+strconv.Itoa(i)), settings)
		if err != nil {
			return err
		}
		v.Processes = append(v.Processes, p)
		if i%perShard == 0 {
			v.primaries = append(v.primaries, p)
		}
	}
	if v.options.ClusterShards > 0 {
		return v.formCluster(ctx)
	}
	if v.options.Replicas > 0 {
		if v.relay, err = StartRelay(v.Primary().Addr); err != nil {
			return err
		}
	}
	return v.Promote(ctx, v.Primary())
}

func (v *ValkeySet) sharedSettings() (string, error) {
	// Paced by hz: how soon a replica connects, and a cluster agrees.
	settings := "bind 127.0.0.1\nsave \"\"\nhz 50\nrepl-diskless-sync-delay 0\nrepl-diskless-load swapdb\nshutdown-timeout 0\n"
	if password := v.options.Password; password != "" {
		settings += fmt.Sprintf("requirepass %q\nprimaryauth %q\n", password, password)
	}
	if v.options.ClusterShards > 0 {
		settings += "cluster-enabled yes\ncluster-announce-ip 127.0.0.1\ncluster-node-timeout 2000\ncluster-allow-replica-migration no\n"
	}
	if v.options.TLS {
		certs, err := WriteCertificates(filepath.Join(v.options.Dir, "valkey-tls"))
		if err != nil {
			return "", err
		}
		v.CAFile = certs.CAFile
		if v.tls, err = certs.ClientConfig(); err != nil {
			return "", err
		}
		settings += fmt.Sprintf("port 0\ntls-auth-clients no\ntls-replication yes\ntls-cluster yes\ntls-ca-cert-file %q\ntls-cert-file %q\ntls-key-file %q\n",
			certs.CAFile, certs.CertFile, certs.KeyFile)
	}
	return settings + v.options.Config + "\n", nil
}

func (v *ValkeySet) startNode(ctx context.Context, bin, dir, settings string) (*Process, error) {
	p, err := newBroker(dir)
	if err != nil {
		return nil, err
	}
	portSetting := "port "
	if v.options.TLS {
		portSetting = "tls-port "
	}
	settings += portSetting + portOf(p.Addr) + "\n"
	if v.options.ClusterShards > 0 {
		bus, err := ReserveAddr()
		if err != nil {
			return nil, err
		}
		settings += "cluster-port " + portOf(bus) + "\n"
	}
	// Its ports are new, so what an earlier set knew of its cluster is wrong.
	if err := os.RemoveAll(filepath.Join(p.Dir, "nodes.conf")); err != nil {
		return nil, err
	}
	conf := filepath.Join(p.Dir, "valkey.conf")
	if err := os.WriteFile(conf, []byte(settings), 0o600); err != nil {
		return nil, err
	}
	p.DataDir = p.Dir
	p.argv = pinned(v.options.CPUs, []string{filepath.Join(bin, "valkey-server"), conf})
	p.ready = func(string) bool {
		_, err := v.Do(context.Background(), p, "PING")
		return err == nil
	}
	return p, p.start(ctx)
}

func portOf(addr string) string { return addr[strings.LastIndexByte(addr, ':')+1:] }

// Primary is the primary, or that of a cluster's first shard.
func (v *ValkeySet) Primary() *Process { return v.primaries[0] }

// Addrs are the host:port pairs that a client is given: a cluster's nodes, a lone
// server, or a relay that follows the primary, as a managed service's name does.
func (v *ValkeySet) Addrs() []string {
	if v.relay != nil {
		return []string{v.relay.Addr}
	}
	return v.NodeAddrs()
}

// NodeAddrs are the servers' own addresses. They spare a benchmark the relay.
func (v *ValkeySet) NodeAddrs() []string {
	var addrs []string
	for _, p := range v.Processes {
		addrs = append(addrs, p.Addr)
	}
	return addrs
}

// Endpoints are Addrs as URLs for storage.write_buffer.endpoints.
func (v *ValkeySet) Endpoints() []string { return v.URLs(v.Addrs()...) }

// URLs adds the set's scheme and password to addrs.
func (v *ValkeySet) URLs(addrs ...string) []string {
	var urls []string
	for _, addr := range addrs {
		u := url.URL{Scheme: "redis", Host: addr}
		if v.options.TLS {
			u.Scheme = "rediss"
		}
		if v.options.Password != "" {
			u.User = url.UserPassword("", v.options.Password)
		}
		urls = append(urls, u.String())
	}
	return urls
}

// Do runs one command on p, on a connection of its own.
func (v *ValkeySet) Do(ctx context.Context, p *Process, command ...string) (valkey.ValkeyMessage, error) {
	client, err := valkey.NewClient(valkey.ClientOption{
		InitAddress: []string{p.Addr}, Password: v.options.Password, TLSConfig: v.tls,
		ForceSingleClient: true, DisableCache: true, DisableRetry: true, PipelineMultiplex: -1,
		RingScaleEachConn: 1, ReadBufferEachConn: 4 << 10, WriteBufferEachConn: 4 << 10,
	})
	if client != nil {
		defer client.Close()
	}
	if err != nil {
		return valkey.ValkeyMessage{}, err
	}
	return client.Do(ctx, client.B().Arbitrary(command...).Build()).ToMessage()
}

// Text is Do for a command that answers with a string.
func (v *ValkeySet) Text(ctx context.Context, p *Process, command ...string) (string, error) {
	reply, err := v.Do(ctx, p, command...)
	if err != nil {
		return "", err
	}
	return reply.ToString()
}

// await repeats a command until its answer holds want.
func (v *ValkeySet) await(ctx context.Context, p *Process, want string, command ...string) error {
	ctx, cancel := context.WithTimeout(ctx, valkeyTimeout)
	defer cancel()
	for {
		text, err := v.Text(ctx, p, command...)
		if strings.Contains(text, want) {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(fmt.Errorf("%v at %s never said %q\n%s", command, p.Addr, want, p.LogTail()), err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Stop kills the servers.
func (v *ValkeySet) Stop() error {
	if v.relay != nil {
		v.relay.Close()
	}
	var errs []error
	for _, p := range v.Processes {
		errs = append(errs, p.Kill())
	}
	return errors.Join(errs...)
}
