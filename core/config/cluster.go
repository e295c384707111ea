package config

import (
	"cmp"
	"net"
	"time"
)

// Cluster says how a broker finds the others. Without etcd endpoints it is alone, and keeps its metadata in DataDir.
type Cluster struct {
	EtcdEndpoints  []string // scheme://host:port, all http or all https
	Username       string
	Password       Secret
	TLS            TLSClient     // for https endpoints
	SessionTimeout time.Duration // how long a silent broker keeps its partitions

	// ListenAddr is for calls from other brokers. Read it through Config.PeerListenAddr, which knows the default.
	ListenAddr string
	// AdvertisedAddr is where other brokers reach ListenAddr. Read it through Config.PeerAddr.
	AdvertisedAddr string
	PeerTLS        PeerTLS
}

// Enabled reports whether the broker is a member of a cluster on etcd.
func (c Cluster) Enabled() bool {
	return len(c.EtcdEndpoints) > 0
}

// UsesTLS reports whether the endpoints ask for TLS.
func (c Cluster) UsesTLS() bool {
	return c.Enabled() && isHTTPS(c.EtcdEndpoints[0])
}

func isHTTPS(url string) bool {
	scheme, _ := splitScheme(url)
	return scheme == "https"
}

// PeerListenAddr returns where to listen for other brokers: by default the Kafka listener's host, and any free port.
func (c *Config) PeerListenAddr() string {
	return cmp.Or(c.Cluster.ListenAddr, net.JoinHostPort(hostOf(c.Kafka.ListenAddr), "0"))
}

// PeerAddr returns where other brokers reach this one, given the address that PeerListenAddr was bound to.
func (c *Config) PeerAddr(bound string) string {
	return cmp.Or(c.Cluster.AdvertisedAddr, c.Reachable(bound))
}

// Reachable turns the address that a listener was bound to into one to give to others: a wildcard host is replaced by
// the one that Kafka clients are told, which a cluster always has.
func (c *Config) Reachable(bound string) string {
	host, port, err := net.SplitHostPort(bound)
	if err != nil || !isWildcard(host) {
		return bound
	}
	return net.JoinHostPort(hostOf(cmp.Or(c.Kafka.AdvertisedAddr, c.Kafka.ListenAddr)), port)
}

// hostOf returns the host of an address that has been checked, or nothing for an empty one.
func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr) // only an empty address fails
	return host
}

func isWildcard(host string) bool {
	return host == "" || net.ParseIP(host).IsUnspecified()
}
