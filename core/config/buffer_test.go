package config

import (
	"testing"
	"time"
)

const bufferAt = "storage.write_buffer:\n  backend: valkey\n  endpoints: "

func TestBufferBesideEachStore(t *testing.T) {
	one := []Endpoint{{Addr: "127.0.0.1:6380"}}
	for text, want := range map[string]WriteBuffer{
		`storage:
  mode: local
  local_wal_root: "./data/wal"

  write_buffer:
    backend: valkey
    endpoints:
      - "redis://127.0.0.1:6380"
`: {Endpoints: one, WaitTimeout: 100 * time.Millisecond, MaxCachedClosedSegments: 5, MaxBytes: 1 << 30},
		sharedStore + bufferAt + `valkey://127.0.0.1:6380/
  wait_replicas: 2
  on_wait_timeout: ACK
  max_cached_closed_segments: 0
  max_bytes: 1_048_576
`: {Endpoints: one, WaitReplicas: 2, WaitTimeout: 100 * time.Millisecond, AckOnWaitTimeout: true, MaxBytes: 1 << 20},
		production + `
  write_buffer:
    backend: valkey
    endpoints:
      - "rediss://a.cache:7000"
      - "valkeys://b.cache"
    wait_replicas: 1
    wait_timeout_ms: 250
    on_wait_timeout: fail
    max_cached_closed_segments: 8
    tls: {ca_file: ca.pem}
`: {
			Endpoints: []Endpoint{{Addr: "a.cache:7000", TLS: true}, {Addr: "b.cache:6379", TLS: true}}, TLS: TLSClient{CAFile: "ca.pem"},
			WaitReplicas: 1, WaitTimeout: 250 * time.Millisecond, MaxCachedClosedSegments: 8, MaxBytes: 1 << 30,
		},
	} {
		cfg := mustLoad(t, text, "KEY=id")
		expectEqual(t, text, cfg.Storage.WriteBuffer, want)
		expectEqual(t, "notices", cfg.Notices(), nil)
		cfg.Storage.Mode, cfg.Storage.Durable = ModeLocal, Durable{} // whose secrets would be masked
		expectEqual(t, "printed back", mustLoad(t, cfg.YAML()).Storage.WriteBuffer, want)
	}
}

func TestValkeyURLs(t *testing.T) {
	for text, want := range map[string][]string{
		"'REDIS://Host'":                         {"redis://host:6379", "", ""},
		"'rediss://[::1]/3'":                     {"rediss://[::1]:6379/3", "", ""},
		"'redis://:pw@h:1/0'":                    {"redis://h:1", "", "pw"},
		"'redis://app:a/b+c:d@e?#%2C%25@h'":      {"redis://h:6379", "app", "a/b+c:d@e?#,%"},
		"['redis://app:a,b@h', 'redis://other']": {"redis://h:6379", "app", "a,b"},
		"'redis://app@h'\n  password: pw":        {"redis://h:6379", "app", "pw"},
		"'redis://:pw@h'\n  password: pw":        {"redis://h:6379", "", "pw"},
	} {
		w := mustLoad(t, bufferAt+text).Storage.WriteBuffer
		expectEqual(t, text, []string{w.Endpoints[0].String(), w.Username, string(w.Password)}, want)
	}
}

func TestAVariablesPasswordBeatsTheFilesWhereverEachIsWritten(t *testing.T) {
	const variable = "PENSTOCK_STORAGE_WRITE_BUFFER_"
	for _, test := range [][3]string{
		{"redis://:file@h", variable + "PASSWORD=new", "new"},
		{"redis://h\n  password: file", variable + "ENDPOINTS=redis://:new@a,redis://b", "new"},
		{"redis://:file@h", variable + "ENDPOINTS=redis://other", ""},
	} {
		if got := string(mustLoad(t, bufferAt+test[0], test[1]).Storage.WriteBuffer.Password); got != test[2] {
			t.Errorf("%q gives %q", test, got)
		}
	}
}

func TestProblemsInTheBuffer(t *testing.T) {
	const valid = bufferAt + "redis://h\n  "
	for _, test := range [][2]string{
		{bufferAt + "[]", "p.yaml:2: storage.write_buffer.backend needs endpoints"},
		{"storage.write_buffer.endpoints: redis://h", "p.yaml:1: storage.write_buffer.endpoints needs backend: valkey"},
		{"storage.write_buffer.backend: redis", "must be one of valkey"},
		{"\nstorage.write_buffer.wait_replicas: 1", "p.yaml:2: storage.write_buffer.wait_replicas needs storage.write_buffer.endpoints"},
		{bufferAt + "h:6379", "p.yaml:3: storage.write_buffer.endpoints: must be a URL such as redis://"},
		{bufferAt + "['redis://a', '']", "entry 2: must be a URL"},
		{bufferAt + "redis://", "must name one server"},
		{bufferAt + "redis://::1", "must name one server"},
		{bufferAt + "redis://a redis://b", "must name one server"},
		{bufferAt + "redis://h:0", "the port must be"},
		{bufferAt + "redis://h/one", "the database, after the slash"},
		{bufferAt + "redis://h?db=1", "takes no query"},
		{bufferAt + "redis://:50%@h", "is written %25"},
		{bufferAt + "redis://app@h", "p.yaml:3: storage.write_buffer.username needs password"},
		{bufferAt + "[redis://a, rediss://b]", "entry 2: differs from the first on TLS"},
		{bufferAt + "[redis://a/1, redis://b/1]", "database 0 only"},
		{bufferAt + "[redis://a, valkey://a:6379]", "names the same server"},
		{bufferAt + "['redis://:x@a', 'redis://:y@b']", "all nodes take the same login"},
		{bufferAt + "redis://:x@h\n  password: y", "p.yaml:4: storage.write_buffer.password differs from the password in the endpoints at p.yaml:3"},
		{valid + "tls: {ca_file: ca.pem}", "p.yaml:4: storage.write_buffer.tls.ca_file has no use unless the endpoints start with rediss://"},
		{valid + "tls: true", "is a section"},
		{valid + "wait_timeout_ms: 0", "from 1 to"},
		{valid + "wait_replicas: -1", "from 0 to"},
		{valid + "max_bytes: 1GB", "whole number"},
		{valid + "on_wait_timeout: act", "the nearest is ack"},
	} {
		_, err := load(t, test[0], nil)
		expectError(t, test[0], err, test[1])
	}
}
