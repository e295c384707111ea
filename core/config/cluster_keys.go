package config

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
)

const (
	clusterPrefix     = "cluster."
	etcdEndpointsKey  = clusterPrefix + "etcd_endpoints"
	peerListenKey     = clusterPrefix + "listen_addr"
	peerAdvertisedKey = clusterPrefix + "advertised_addr"
	metadataPrefixKey = "storage.metadata_prefix"

	etcdPort = "2379"

	idlePrefix = metadataPrefixKey + " has nothing to do without a cluster or a write buffer: it names keys in etcd and Valkey."
	noBuffer   = "This cluster has no storage.write_buffer, so partitions move only when their broker drains. " +
		"Those of a broker that dies are offline until it returns."
	unreplicatedBuffer = bufferPrefix + "wait_replicas is 0, so no write waits for a replica of Valkey. " +
		"If Valkey and a broker fail together, that broker's partitions are offline until it returns."
	loopbackMember = "This broker tells the cluster a loopback address, but etcd is on another machine. " +
		"Brokers and clients on other machines cannot reach it; see " + kafkaListenKey + " and " + peerListenKey + "."
)

// keys returns the keys under cluster, bound to c's fields.
func (c *Cluster) keys() []key {
	return slices.Concat([]key{
		{path: etcdEndpointsKey, value: etcdEndpointsValue(&c.EtcdEndpoints)},
		{path: clusterPrefix + "session_timeout_ms", value: millisecondsValue(&c.SessionTimeout, 1000, 600_000)},
		{path: peerListenKey, value: optionalValue(&c.ListenAddr, parseListenAddr)},
		{path: peerAdvertisedKey, value: optionalValue(&c.AdvertisedAddr, parsePeerAddr)},
	}, c.PeerTLS.keys(), clientKeys(clusterPrefix, &c.Username, &c.Password, &c.TLS))
}

func etcdEndpointsValue(field *[]string) value {
	setList := func(urls []string) error {
		*field = nil
		for i, text := range urls {
			endpoint, err := parseEtcdEndpoint(text)
			switch {
			case err != nil:
			case i > 0 && isHTTPS(endpoint) != isHTTPS((*field)[0]):
				err = errMixedTLS
			case slices.Contains(*field, endpoint):
				err = errSameServer
			}
			if err != nil {
				return inEntry(i, len(urls), err)
			}
			*field = append(*field, endpoint)
		}
		return nil
	}
	return urlsValue(setList, func() []string { return *field })
}

func parseEtcdEndpoint(text string) (string, error) {
	text, err := parseBaseURL(text)
	if err != nil {
		return "", err
	}
	scheme, server := splitScheme(text)
	if strings.Contains(server, "/") {
		return "", errors.New("takes no path; the prefix of the keys goes in " + metadataPrefixKey)
	}
	addr, err := parseServerAddr(server, etcdPort)
	return scheme + "://" + addr, err
}

func parsePeerAddr(text string) (string, error) {
	addr, err := parseAdvertisedAddr(text)
	if errors.Is(err, errWildcard) {
		err = errors.New("must name a host that other brokers can reach")
	}
	return addr, err
}

// Braces would make a hash tag in Valkey, and * a pattern.
var metadataPrefixPattern = regexp.MustCompile(`^(/[\w.:=-]+)+$`)

// parseMetadataPrefix settles the slashes at both ends, so that two ways to write one prefix make one cluster.
func parseMetadataPrefix(text string) (string, error) {
	prefix := "/" + strings.Trim(text, "/")
	if len(prefix) > 200 || !metadataPrefixPattern.MatchString(prefix) {
		return "", errors.New("must look like /penstock: up to 200 ASCII letters, digits, _, -, =, :, dots and single slashes")
	}
	return prefix, nil
}

// checkCluster holds the keys under cluster against each other, and against what a cluster needs of the rest.
func (l *loader) checkCluster() {
	c, storage := &l.cfg.Cluster, l.cfg.Storage
	if !c.Enabled() {
		defaults := Default().Cluster
		l.refuseChanged(c.keys(), defaults.keys(), etcdEndpointsKey)
		if storage.MetadataPrefix != Default().Storage.MetadataPrefix && !storage.WriteBuffer.Enabled() {
			l.notice(idlePrefix)
		}
		return
	}
	if storage.Mode == ModeLocal {
		l.fail(l.origins[etcdEndpointsKey], "a cluster needs a store that all its brokers share; set %s to shared_fs or object_store", modeKey)
	}
	l.checkClient(c.keys(), clusterPrefix, c.UsesTLS(), "https://")
	l.needs(c.keys(), clusterPrefix, "password", "username")
	l.checkMemberAddrs()
	l.checkPeerTLS()
	if c.Password != "" && isInTheClear(c.EtcdEndpoints[0]) {
		l.notice("etcd's password crosses the network unencrypted; use https://.")
	}
	switch {
	case !storage.WriteBuffer.Enabled():
		l.notice(noBuffer)
	case storage.WriteBuffer.WaitReplicas == 0:
		l.notice(unreplicatedBuffer)
	}
}

// checkMemberAddrs makes sure that this broker has addresses to give to the others.
func (l *loader) checkMemberAddrs() {
	cfg := l.cfg
	kafkaHost := hostOf(cmp.Or(cfg.Kafka.AdvertisedAddr, cfg.Kafka.ListenAddr))
	if isWildcard(kafkaHost) {
		l.fail(l.origins[kafkaListenKey], "%s names every interface, so a cluster needs kafka.advertised_addr: "+
			"other brokers must tell clients where this one is", kafkaListenKey)
	}
	if cfg.Cluster.AdvertisedAddr != "" && strings.HasSuffix(cfg.PeerListenAddr(), ":0") {
		l.fail(l.origins[peerAdvertisedKey], "%s needs %s with a fixed port", peerAdvertisedKey, peerListenKey)
	}
	isRemote := func(endpoint string) bool {
		_, addr := splitScheme(endpoint)
		return !isLoopback(hostOf(addr))
	}
	peerHost := hostOf(cfg.PeerAddr(cfg.PeerListenAddr()))
	if (isLoopback(kafkaHost) || isLoopback(peerHost)) && slices.ContainsFunc(cfg.Cluster.EtcdEndpoints, isRemote) {
		l.notice(loopbackMember)
	}
}
