package config

import (
	"testing"
	"time"
)

const (
	sharedStore = "storage: {mode: shared_fs, durable: {root: /mnt}}\n"
	localEtcd   = sharedStore + "cluster.etcd_endpoints: http://127.0.0.1:2379\n"
	localValkey = "storage.write_buffer: {backend: valkey, endpoints: 'redis://127.0.0.1'}\n"
	replicas    = localValkey + "storage.write_buffer.wait_replicas: 1\n"
)

func TestEveryClusterKeyTogether(t *testing.T) {
	cfg := mustLoad(t, sharedStore+replicas+`kafka: {listen_addr: ":9092", advertised_addr: "b1:9092"}
cluster:
  etcd_endpoints: [HTTPS://Etcd-0/, "https://[fd00::1]:1"]
  session_timeout_ms: 10_000
  listen_addr: ":9645"
  advertised_addr: b1.inside:19645
  username: app
  password: ${P}
  tls: {ca_file: ca.pem, cert_file: c.pem, key_file: k.pem, server_name: etcd}`, "P=a b")
	want := Cluster{
		EtcdEndpoints: []string{"https://etcd-0:2379", "https://[fd00::1]:1"}, Username: "app", Password: "a b",
		TLS: TLSClient{"ca.pem", "c.pem", "k.pem", "etcd"}, SessionTimeout: 10 * time.Second,
		ListenAddr: ":9645", AdvertisedAddr: "b1.inside:19645",
	}
	expectEqual(t, "cluster", cfg.Cluster, want)
	expectEqual(t, "notices", cfg.Notices(), []string{openTo(kafkaListenKey)})

	cfg.Cluster.Username, cfg.Cluster.Password = "", ""
	expectEqual(t, "printed back", mustLoad(t, cfg.YAML()).Cluster, cfg.Cluster)
}

func TestEtcdEndpointsFromAVariable(t *testing.T) {
	want := []string{"http://a:1", "http://b:2379"}
	cfg := mustLoad(t, sharedStore, "PENSTOCK_CLUSTER_ETCD_ENDPOINTS=http://a:1, http://b")
	expectEqual(t, "its own", cfg.Cluster.EtcdEndpoints, want)
	cfg = mustLoad(t, sharedStore+"cluster.etcd_endpoints: ${E}", "E=http://a:1,http://b")
	expectEqual(t, "in the file", cfg.Cluster.EtcdEndpoints, want)
}

func TestAddressesForOtherBrokers(t *testing.T) {
	const wildcard = "kafka: {listen_addr: '0.0.0.0:1', advertised_addr: 'b1:2'}\n"
	for _, test := range []struct{ text, listen, bound, given string }{
		{"", "127.0.0.1:0", "127.0.0.1:5", "127.0.0.1:5"},
		{wildcard, "0.0.0.0:0", "[::]:5", "b1:5"},
		{wildcard + "cluster.listen_addr: 10.0.0.1:5", "10.0.0.1:5", "10.0.0.1:5", "10.0.0.1:5"},
		{wildcard + "cluster: {listen_addr: ':5', advertised_addr: 'nat:6'}", ":5", "[::]:5", "nat:6"},
		{"kafka.listen_addr: '[fd00::1]:1'\ncluster.listen_addr: ':5'", ":5", "[::]:5", "[fd00::1]:5"},
	} {
		cfg := mustLoad(t, localEtcd+test.text)
		expectEqual(t, test.text, []string{cfg.PeerListenAddr(), cfg.PeerAddr(test.bound)}, []string{test.listen, test.given})
	}
}

func TestMetadataPrefix(t *testing.T) {
	for _, spelling := range []string{"/team/a", "team/a", "/team/a/"} {
		if got := mustLoad(t, "storage.metadata_prefix: "+spelling).Storage.MetadataPrefix; got != "/team/a" {
			t.Errorf("%s became %s", spelling, got)
		}
	}
	for _, bad := range []string{"/", "''", "'/{a}'", "/a b", "/a//b", "/a*"} {
		_, err := load(t, "storage.metadata_prefix: "+bad, nil)
		expectError(t, bad, err, "must look like /penstock")
	}
}

func TestProblemsInACluster(t *testing.T) {
	const endpoints = sharedStore + "cluster.etcd_endpoints: "
	for _, test := range [][2]string{
		{"\ncluster.etcd_endpoints: http://e", "p.yaml:2: a cluster needs a store that all its brokers share"},
		{endpoints + "e:2379", "p.yaml:2: cluster.etcd_endpoints: must be a URL that starts with https:// or http://"},
		{endpoints + "[http://a, https://b]", "entry 2: differs from the first on TLS"},
		{endpoints + "[http://a, http://A:2379/]", "entry 2: names the same server"},
		{endpoints + "http://a/penstock", "goes in storage.metadata_prefix"},
		{endpoints + "http://u:p@a", "credentials have keys of their own"},
		{endpoints + "http://a http://b", "must be a URL"},
		{localEtcd + "kafka.listen_addr: 0.0.0.0:9092", "p.yaml:3: kafka.listen_addr names every interface, so a cluster needs kafka.advertised_addr"},
		{localEtcd + "cluster.advertised_addr: b:1", "p.yaml:3: cluster.advertised_addr needs cluster.listen_addr with a fixed port"},
		{localEtcd + "cluster.advertised_addr: ':1'", "a host that other brokers can reach"},
		{localEtcd + "cluster.username: u", "p.yaml:3: cluster.username needs password"},
		{localEtcd + "cluster.password: p", "p.yaml:3: cluster.password needs username"},
		{localEtcd + "cluster.tls.ca_file: ca.pem", "p.yaml:3: cluster.tls.ca_file has no use unless the endpoints start with https://"},
		{endpoints + "https://e\ncluster.tls.key_file: k.pem", "p.yaml:3: cluster.tls.key_file needs cert_file"},
		{localEtcd + "cluster.session_timeout_ms: 3", "from 1000 to"},
		{"cluster:\n  etcd_endpoints: ''\n  session_timeout_ms: 5000", "p.yaml:3: cluster.session_timeout_ms needs cluster.etcd_endpoints"},
		{"cluster: {endpoints: [e]}", "the nearest valid name is cluster.etcd_endpoints"},
	} {
		_, err := load(t, test[0], nil)
		expectError(t, test[0], err, test[1])
	}
	_, err := load(t, localEtcd, map[string]string{"kafka-addr": ":9092"})
	expectError(t, "flag", err, "--kafka-addr: kafka.listen_addr names every interface")
}

func TestNoticesForAClusterAndABuffer(t *testing.T) {
	const remote = sharedStore + replicas + "cluster.etcd_endpoints: http://etcd\n"
	open := openTo(kafkaListenKey)
	for text, want := range map[string][]string{
		localEtcd:               {noBuffer},
		localEtcd + localValkey: {unreplicatedBuffer},
		localEtcd + replicas + "storage.metadata_prefix: /a":      nil,
		localValkey + "storage.metadata_prefix: /a":               nil,
		localValkey + "storage.write_buffer.on_wait_timeout: ack": {idleAck},
		remote:                             {loopbackMember},
		remote + "kafka.listen_addr: b1:1": {open},
		remote + "kafka.listen_addr: b1:1\ncluster.listen_addr: 9645":           {open, loopbackMember},
		remote + "kafka.listen_addr: b1:1\ncluster: {username: u, password: p}": {open, "etcd's password crosses the network unencrypted; use https://."},
		"storage.write_buffer: {backend: valkey, endpoints: 'redis://:p@v'}":    {"Valkey's password crosses the network unencrypted; use rediss://."},
	} {
		cfg := mustLoad(t, text)
		expectEqual(t, text, cfg.Notices(), want)
	}
}
