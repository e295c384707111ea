package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// ClusterOptions describe brokers and the servers that they share. Only Dir is required.
type ClusterOptions struct {
	Dir     string
	Brokers int // started at once; AddBroker starts more

	NoEtcd         bool // for a single broker, with embedded metadata
	NoBuffer       bool
	ValkeyReplicas int
	ValkeyShards   int // above 0, that many primaries in cluster mode
	WaitReplicas   int
	Store          *ObjectStore // nil: a bucket on a new MinIO; empty: none, which is local mode

	// Relays gives each broker Links. It does not go with ValkeyShards, whose clients learn the nodes' own addresses.
	Relays bool

	// KafkaPort, HTTPPort and AdminPort are the first broker's, and each further broker takes the next. Zero: free ports.
	KafkaPort, HTTPPort, AdminPort int

	Shards int    // of each broker; zero: one for each CPU that it may use
	CPUs   string // a taskset list for the brokers and Valkey
	Config string // further YAML for each broker; it may open a section such as storage again
	Binary string // empty: PenstockBinary

	Security Security // of each broker
}

// Cluster is brokers with their etcd, Valkey and store. Calls that change it must not overlap.
type Cluster struct {
	Brokers []*Process // the node id of each is its index plus one
	Links   []Links    // by broker
	Etcd    *Process
	Valkey  *ValkeySet
	MinIO   *Process
	Store   ObjectStore

	// Options go into each configuration as it is written, by AddBroker or Reconfigure.
	Options ClusterOptions
}

// Links are one broker's own ways to the shared servers. One is nil if there is no such server, or without Relays.
type Links struct {
	Etcd, Valkey, Store *Relay
}

// StartCluster returns once every broker answers. ctx bounds the start, not the servers' life.
func StartCluster(ctx context.Context, opts ClusterOptions) (*Cluster, error) {
	if opts.Dir == "" {
		return nil, errors.New("a cluster needs a Dir")
	}
	if opts.Relays && opts.ValkeyShards > 0 {
		return nil, errors.New("a relay cannot stand before a Valkey cluster")
	}
	c := &Cluster{Options: opts}
	err := c.startShared(ctx)
	for err == nil && len(c.Brokers) < opts.Brokers {
		_, err = c.AddBroker(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.Kill())
	}
	return c, nil
}

// InstallCluster installs etcd, Valkey and MinIO, so that a test can tell a missing server from a failure.
func InstallCluster(ctx context.Context) error {
	for _, pkg := range []string{valkeyPackage, minioPackage} {
		if _, err := Conda(ctx, pkg); err != nil {
			return err
		}
	}
	_, err := etcdBinary(ctx)
	return err
}

func (c *Cluster) startShared(ctx context.Context) error {
	var (
		o                            = c.Options
		starting                     sync.WaitGroup
		etcdErr, valkeyErr, storeErr error
	)
	if !o.NoEtcd {
		starting.Go(func() { c.Etcd, etcdErr = StartEtcd(ctx, EtcdOptions{Dir: filepath.Join(o.Dir, "etcd")}) })
	}
	if !o.NoBuffer {
		starting.Go(func() {
			c.Valkey, valkeyErr = StartValkey(ctx, ValkeyOptions{Dir: o.Dir, Replicas: o.ValkeyReplicas, ClusterShards: o.ValkeyShards, CPUs: o.CPUs})
		})
	}
	if o.Store != nil {
		c.Store = *o.Store
	} else {
		c.MinIO, c.Store, storeErr = StartMinIO(ctx, filepath.Join(o.Dir, "minio"))
	}
	starting.Wait()
	return errors.Join(etcdErr, valkeyErr, storeErr)
}

// AddBroker starts a broker with the next node id.
func (c *Cluster) AddBroker(ctx context.Context) (*Process, error) {
	o, index := c.Options, len(c.Brokers)
	if len(c.Links) == index {
		links, err := c.startLinks()
		c.Links = append(c.Links, links)
		if err != nil {
			return nil, err
		}
	}
	p, err := StartPenstock(ctx, PenstockOptions{
		Dir:    filepath.Join(o.Dir, "broker-"+strconv.Itoa(index+1)),
		Shards: o.Shards, CPUs: o.CPUs, Binary: o.Binary, Config: c.Config(index),
		Addr: fixedAddr(o.KafkaPort, index), HTTPAddr: fixedAddr(o.HTTPPort, index), AdminAddr: fixedAddr(o.AdminPort, index),
	})
	if err != nil {
		return nil, err
	}
	c.Brokers = append(c.Brokers, p)
	return p, nil
}

func fixedAddr(firstPort, index int) string {
	if firstPort == 0 {
		return ""
	}
	return "127.0.0.1:" + strconv.Itoa(firstPort+index)
}

func (c *Cluster) startLinks() (links Links, err error) {
	if !c.Options.Relays {
		return links, nil
	}
	if c.Etcd != nil {
		links.Etcd, err = StartRelay(c.Etcd.Addr)
	}
	if err == nil && c.Valkey != nil {
		links.Valkey, err = StartRelay(c.Valkey.Addrs()[0])
	}
	if err == nil && c.MinIO != nil {
		links.Store, err = StartRelay(c.MinIO.Addr)
	}
	return links, err
}

// Config is the configuration file of the broker with that index. Its addresses and data directory are flags.
func (c *Cluster) Config(index int) string {
	var links Links
	if index < len(c.Links) {
		links = c.Links[index]
	}
	var text strings.Builder
	fmt.Fprintf(&text, "node_id: %d\n", index+1)
	if !c.Options.NoEtcd {
		addr := c.Etcd.Addr
		if links.Etcd != nil {
			addr = links.Etcd.Addr
		}
		fmt.Fprintf(&text, "cluster:\n  etcd_endpoints: [\"http://%s\"]\n", addr)
		text.WriteString(c.Options.Security.peersYAML())
	}
	text.WriteString(c.Options.Security.brokerYAML())
	text.WriteString("storage:\n")
	if store := c.Store; store.Durable.Root != "" {
		if links.Store != nil {
			store.Durable.Endpoint = "http://" + links.Store.Addr
		}
		text.WriteString(store.YAML())
	}
	if !c.Options.NoBuffer {
		endpoints := c.Valkey.Endpoints()
		if links.Valkey != nil {
			endpoints = c.Valkey.URLs(links.Valkey.Addr)
		}
		fmt.Fprintf(&text, "  write_buffer:\n    backend: valkey\n    endpoints: [\"%s\"]\n    wait_replicas: %d\n",
			strings.Join(endpoints, `", "`), c.Options.WaitReplicas)
	}
	return text.String() + c.Options.Config
}

// Reconfigure writes a broker's file anew, for its next start.
func (c *Cluster) Reconfigure(index int) error {
	return os.WriteFile(c.Brokers[index].ConfigPath(), []byte(c.Config(index)), 0o600)
}

// Addrs are the brokers' Kafka listeners.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, p := range c.Brokers {
		addrs = append(addrs, p.Addr)
	}
	return addrs
}

// Stop shuts the brokers down cleanly, all at once, and then kills the other servers, which lose nothing on disk by that.
func (c *Cluster) Stop() error { return c.end((*Process).Stop) }

// Kill is Stop for a cluster whose data is of no further use.
func (c *Cluster) Kill() error { return c.end((*Process).Kill) }

func (c *Cluster) end(how func(*Process) error) error {
	var ending errgroup.Group
	for _, p := range c.Brokers {
		ending.Go(func() error { return how(p) })
	}
	errs := []error{ending.Wait()}

	for _, links := range c.Links {
		for _, relay := range []*Relay{links.Etcd, links.Valkey, links.Store} {
			if relay != nil {
				relay.Close()
			}
		}
	}
	if c.Valkey != nil {
		errs = append(errs, c.Valkey.Stop())
	}
	for _, p := range []*Process{c.Etcd, c.MinIO} {
		if p != nil {
			errs = append(errs, p.Kill())
		}
	}
	return errors.Join(errs...)
}
