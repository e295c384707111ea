package config

import (
	"log/slog"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// writeFile saves text as p.yaml in a new working directory.
func writeFile(t *testing.T, text string) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("p.yaml", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, text string, flags map[string]string, environ ...string) (Config, error) {
	t.Helper()
	writeFile(t, text)
	return Load(Sources{File: "p.yaml", Environ: environ, Flags: flags})
}

func mustLoad(t *testing.T, text string, environ ...string) Config {
	t.Helper()
	cfg, err := load(t, text, nil, environ...)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return cfg
}

func expectEqual[T Config | Storage | WriteBuffer | Cluster | Durable | LocalRetention | []Catalog | Topic | Archive | []string | []Value | map[string]string](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func expectError(t *testing.T, what string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%q:\n got %v\nwant %s", what, err, want)
	}
}

const everyKey = `data_dir: /data
node_id: 7
shards: {count: 3, cpus: "4-5,0"}
kafka:
  listen_addr: 0.0.0.0:19092
  advertised_addr: broker.example:9092
  auto_create_topics: false
  group_initial_rebalance_delay_ms: 3000
  retention_check_interval_ms: 100
listen_addr: "[::1]:8080"
admin: {listen_addr: ":0"}
topic_defaults:
  num.partitions: 6
  cleanup.policy: [compact, delete]
  log.retention.hours: 2
storage:
  mode: shared_fs
  durable: {root: /mnt}
  local_wal_root: [/a, /b]
  wal:
    rotation:
      max_bytes: 4096
log: {level: debug, format: json}
`

func TestEveryKeyHoweverTheFileIsSaved(t *testing.T) {
	want := Config{
		DataDir: "/data", NodeID: 7, Shards: Shards{Count: 3, CPUs: []int{4, 5, 0}},
		Kafka:    Kafka{"0.0.0.0:19092", "broker.example:9092", TLSServer{}, nil, nil, 5000, 45_000, 10_080, false, 3000, 100},
		HTTPAddr: "[::1]:8080", Admin: Admin{ListenAddr: ":0"}, Auth: Default().Auth, Limits: Default().Limits,
		TopicDefaults: map[string]string{"num.partitions": "6", "cleanup.policy": "compact,delete", "retention.ms": "7200000"},
		Storage: Storage{
			Mode: ModeSharedFS, LocalWALRoots: []string{"/a", "/b"}, RotationMaxBytes: 4096, Durable: Durable{Root: "/mnt"},
			LocalRetention: Default().Storage.LocalRetention, CacheBytes: 256 << 20,
			WriteBuffer: Default().Storage.WriteBuffer, MetadataPrefix: "/penstock",
		},
		Cluster: Default().Cluster,
		Log:     Log{slog.LevelDebug, LogJSON},
		Bus:     Default().Bus,
		notices: []string{openTo("admin.listen_addr or kafka.listen_addr")},
	}
	respelt := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(everyKey) }
	for name, text := range map[string]string{
		"plain":            everyKey,
		"CRLF and BOM":     "\ufeff" + respelt("\n", "\r\n"),
		"UTF-16":           "\xff\xfe" + strings.Join(strings.Split(everyKey, ""), "\x00") + "\x00",
		"document markers": "---\n" + everyKey + "---\n",
		"letter case":      respelt("shared_fs", "SHARED_FS", "debug", "Debug", "json", "JSON", "compact", "Compact", "false", "No"),
		"stray spaces":     respelt("\n", "  \n", "/data", `" /data "`, "4-5,0", "4 - 5, 0", "node_id:", "node_id :"),
		"numbers":          respelt(": 7", `: "7"`, "3000", "3_000", `"4-5,0"`, "[4, 5, 0]"),
		"printed back":     want.YAML(),
	} {
		expectEqual(t, name, mustLoad(t, text), want)
	}
}

func TestFilesThatAskForNothing(t *testing.T) {
	for _, text := range []string{
		"", "\ufeff\r\n", "# nothing\n", "---\n", "{}", "kafka:\nnode_id:\ntopic_defaults:\n",
		"storage: {mode: local, local_wal_root: '', write_buffer: {}, durable: }",
		`kafka: {tls: {cert_file: "", key_file: "", client_ca_file: ""}}`,
		"auth: {enabled: false, superusers: [], oauth: {jwks_url: ''}}\nkafka: {logins: [], listeners: []}\nlimits:",
		"auth.enabled: off\ncluster: {etcd_endpoints: []}\niceberg: {catalogs: }\nbus: {type: Local}\ntopics: {}\nschema_override:",
	} {
		expectEqual(t, text, mustLoad(t, text), Default())
	}
}

func TestWALRootsFollowDataDir(t *testing.T) {
	cfg := mustLoad(t, "data_dir: 2024")
	expectEqual(t, "default", cfg.WALRoots(), []string{"2024/wal"})
	cfg = mustLoad(t, "storage.local_wal_root: /a,b")
	expectEqual(t, "one path", cfg.WALRoots(), []string{"/a,b"})
	cfg = mustLoad(t, "", "PENSTOCK_STORAGE_LOCAL_WAL_ROOT=/a, /b")
	expectEqual(t, "variable", cfg.WALRoots(), []string{"/a", "/b"})
}

func TestProblemsInTheFile(t *testing.T) {
	for text, want := range map[string]string{
		"\nkafka:\n  listen_adr: x":             `p.yaml:3: unknown key "kafka.listen_adr"; the nearest valid name is kafka.listen_addr`,
		"storag:\n  mode: local":                `p.yaml:1: unknown key "storag"; the nearest valid name is storage`,
		"mode: local":                           "nearest valid name is storage.mode",
		"storage: {data_dir: x}":                "nearest valid name is data_dir",
		"NODE_ID: 1":                            "nearest valid name is node_id",
		"topic_defaults: {retension.ms: 1}":     "nearest valid name is topic_defaults.retention.ms",
		"log:\n  level: debog":                  `p.yaml:2: log.level is "debog": must be one of debug, info, warn, error; the nearest is debug`,
		"node_id: 2147483648":                   "from 0 to 2147483647",
		"node_id: 1.5":                          "whole number",
		"node_id: [1]":                          "must be a single value",
		"node_id: 1\nnode_id: 2":                "p.yaml:2: node_id is already set at p.yaml:1",
		"node_id: x\nlog: {format: y}":          "\np.yaml:2: log.format",
		"shards: 2":                             "such as shards.count",
		"shards: {cpus: 3-1}":                   "such as 0-3,8",
		"shards: {cpus: '0-2,1'}":               "same CPU twice",
		"data_dir: ''":                          "must name a directory",
		"data_dir: ~/data":                      "${HOME}",
		"data_dir: “/data”":                     "typographic quote",
		"data_dir: ${UNSET}":                    "p.yaml:1: data_dir: the variable UNSET is not set",
		"data_dir: ${A:-b}":                     "a variable is written ${NAME}",
		"listen_addr: localhost":                "must be host:port",
		"listen_addr: PLAINTEXT://:9092":        "no scheme",
		"listen_addr: a:65536":                  "the port must be",
		"kafka.advertised_addr: 0.0.0.0:9092":   "a host that clients can reach",
		"storage.local_wal_root: [/a, /b/../a]": "same directory twice",
		"log:\n\tlevel: info":                   "p.yaml:2: not valid YAML: indent with spaces",
		"node_id:\u00a01\nlog: {}":              "line 1 has a non-breaking space",
		"a: 1\n\tb: 2":                          "not valid YAML",
		"node_id: 1\n---\nnode_id: 2":           "p.yaml:3: a second YAML document",
		"broker.id=1":                           `expected lines of "key: value"`,
		"auth: &loop {a: *loop}":                `unknown key "auth.a"`,
		strings.Repeat("#", maxFileBytes+1):     "not a configuration file",

		"topic_defaults: {segment.bytes: 1}":                                    "from 1048576 to",
		"topic_defaults: {retention.ms: 1, log.retention.hours: 1}":             "topic_defaults.retention.ms is already set",
		"topic_defaults: {log.retention.hours: 9223372036854775807}":            "whole number",
		"topic_defaults:\n max.compaction.lag.ms: 1\n min.compaction.lag.ms: 2": "p.yaml:3: topic_defaults.min.compaction.lag.ms: must not exceed",
	} {
		_, err := load(t, text, nil)
		expectError(t, text[:min(len(text), 80)], err, want)
	}
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	cfg, err := load(t, "node_id: 2\ndata_dir: /file\nlisten_addr: 8080\ntopic_defaults: {retention.ms: 1}\nshards: {count: 2}",
		map[string]string{"node-id": "4", "http-addr": ""},
		"PENSTOCK_NODE_ID=3", "PENSTOCK_DATA_DIR=/env", "PENSTOCK_SHARDS=", "PENSTOCK_KAFKA_ADDR=1", "PENSTOCK_ADMIN_LISTEN_ADDR=h:2",
		"PENSTOCK_TOPIC_DEFAULTS_LOG_RETENTION_HOURS=-1", "PENSTOCK_BUS_TYPE=local", "PENSTOCK_PORT_9092_TCP_ADDR=127.0.0.1")
	if err != nil {
		t.Fatal(err)
	}
	want := Default()
	want.NodeID, want.DataDir, want.Shards.Count, want.HTTPAddr = 4, "/env", 2, ""
	want.Kafka.ListenAddr, want.Admin.ListenAddr = "127.0.0.1:1", "h:2"
	want.TopicDefaults["retention.ms"] = "-1"
	want.notices = []string{openTo(adminAddrKey)}
	expectEqual(t, "merged", cfg, want)

	_, err = Load(Sources{Environ: []string{"PENSTOCK_SHARDS=1", "PENSTOCK_SHARDS_COUNT=2"}})
	expectError(t, "two names", err, "PENSTOCK_SHARDS_COUNT: shards.count is already set at PENSTOCK_SHARDS")
	if cfg, err = Load(Sources{Environ: []string{"PENSTOCK_CONFIG=p.yaml"}}); err != nil || cfg.DataDir != "/file" {
		t.Errorf("PENSTOCK_CONFIG: %+v, %v", cfg, err)
	}
}

func TestVariablesInValues(t *testing.T) {
	cfg := mustLoad(t, "# ${UNSET}\ndata_dir: ${A}/$${A}/$A${EMPTY}\nnode_id: ${PENSTOCK_MINE}", "A=x: #${B}", "EMPTY=", "PENSTOCK_MINE=9\n")
	want := Default()
	want.DataDir, want.NodeID = "x: #${B}/${A}/$A", 9
	expectEqual(t, "expanded", cfg, want)
}

func TestWhatHasNoEffectIsAnnounced(t *testing.T) {
	cfg := mustLoad(t, `license_key: k
storage:
  metadata_prefix: /p
  local_retention: {time_minutes: 2880, size_mb: 20480, check_interval_minutes: 5}
topic_defaults: {log.flush.interval.ms: 1, bufstream.archive.kind: FLAT}`, "PENSTOCK_NODEID=1", "PENSTOCK_USER=root")
	expectEqual(t, "notices", cfg.Notices(), []string{
		idleLicense,
		"topic_defaults.flush.ms has no meaning in Penstock: " + ownSyncs + ".",
		"The variable PENSTOCK_NODEID sets nothing; the nearest valid name is PENSTOCK_NODE_ID.",
		localRetention, idlePrefix,
	})
}

func TestSecretsAreNeverShown(t *testing.T) {
	const (
		secret  = "hunter2"
		s3      = "storage.mode: object_store\nstorage.durable: {backend: s3, root: b, "
		buffer  = "storage.write_buffer: {backend: valkey, "
		etcd    = sharedStore + "cluster: {etcd_endpoints: "
		catalog = "iceberg.catalogs: [{name: c, rest: {url: 'http://h', "
	)
	for _, text := range []string{
		"license_key: hunter2", "license_key: [hunter2]", "license_key: *hunter2", "license_key: hunter2${", "license_key:hunter2",
		"{license_key:hunter2}", "licence_key: hunter2", "node_id: 1\n  license_key:hunter2", "license_key: 'hunter2",
		"auth: {superusers: [{password: hunter2}]}", "listen_addr: u:hunter2@h:1",
		"auth: {enabled: true, superusers: [{name: a, password: hunter2}]}", "auth.superusers: [{name: a, password: a,hunter2}]",
		"auth.superusers: root:hunter2", "auth.superusers: [root:hunter2]", "auth.oauth.jwks_url: https://u:hunter2@h",
		"node_id: ${S}", "log.level: ${S}", "listen_addr: h:${S}", "shards.cpus: ['${S}']", "topic_defaults.cleanup.policy: ${S}",
		s3 + "access_key: hunter2, secret_key: hunter2, session_token: hunter2}", s3 + "account_key: hunter2}", s3 + "secret_key: a,hunter2}",
		s3 + "secret_key hunter2}", s3 + "endpoint: 'http://u:hunter2/x@h'}", s3 + "endpoint: 'http://h?sig=hunter2'}",
		"storage: {mode: object_store, durable: {backend: s3, root: 's3://u:hunter2@b'}}",
		catalog + "token: hunter2}}]", catalog + "token: Bearer hunter2}}]", catalog + "oauth2: hunter2}}]",
		catalog + "oauth2: {client_id: a, client_secret: hunter2}}}]", catalog + "sigv4: {access_key: hunter2, secret_key: hunter2}}}]",
		"topic_defaults.bufstream.archive.iceberg.catalog: ${S}",
		"bus.extra: {sasl.password: a,hunter2}", "bus.extra: {ssl.key.password: hunter2}", "bus.bootstrap_servers: u:hunter2@h",
		"topics: {a: {extra: {sasl.password: hunter2}}}", "topics: {a: {target: '${S}/'}}", "bus.schema_registry_url: http://u:hunter2@h",
		buffer + "endpoints: 'redis://u:hunter2@h'}", buffer + "endpoints: ['redis://hunter2@h']}", buffer + "endpoints: redis://u:hunter2}",
		buffer + "endpoints: 'redis://:hunter2/?#@x@h'}", buffer + "endpoints: [redis://:a,hunter2@h]}", buffer + "endpoints: redis://:a,hunter2@h}",
		buffer + "endpoints: 'redis://:%hunter2@h'}", buffer + "endpoints: 'redis://h?password=hunter2'}", buffer + "endpoints: 'u:hunter2@h'}",
		buffer + "endpoints: 'redis://:hunter2@h', password: '${S}2'}", buffer + "endpoints: ['redis://:hunter2@a', 'redis://:x@b']}",
		buffer + "endpoints: 'rediss://h', tls: {cert_file: c, key_file: '-----BEGIN hunter2'}}", "storage.write_buffer.password: hunter2",
		"storage.write_buffer: redis://:hunter2@h", "storage.write_buffer: {redis://:hunter2@h}", buffer + "endpoint: 'redis://:hunter2@h'}",
		etcd + "'http://u:hunter2@h'}", etcd + "http://u:hunter2}", etcd + "http://h, username: u, password: hunter2}", etcd + "http://h, password: a,hunter2}",
	} {
		for _, variable := range []string{"PENSTOCK_LICENSE_KEY", "PENSTOCK_NODE_ID", "PENSTOCK_AUTH_PASSWORD", "PENSTOCK_OTHER", "PENSTOCK_CLUSTER_PASSWORD"} {
			cfg, err := load(t, text, nil, "S="+secret, variable+"="+secret)
			shown := append(cfg.Notices(), cfg.YAML())
			if err != nil {
				shown = append(shown, err.Error())
			}
			if slices.ContainsFunc(shown, func(s string) bool { return strings.Contains(s, secret) }) {
				t.Errorf("%q with %s shows the secret: %q", text, variable, shown)
			}
		}
	}
}

func TestReach(t *testing.T) {
	for text, want := range map[string]string{
		"":                            "127.0.0.1:9644",
		"admin.listen_addr: ':1'":     "127.0.0.1:1",
		"admin.listen_addr: '[::]:2'": "127.0.0.1:2",
		"admin.listen_addr: broker:3\n" + production: "broker:3",
		"admin.listen_addr: 0":                       "p.yaml:1: admin.listen_addr has port 0; give --admin-addr the address in the broker's log",
		"admin.listen_addr: ${UNSET}":                "p.yaml:1: admin.listen_addr: the variable UNSET is not set",
		"admin.listen_adr: 1":                        `p.yaml:1: unknown key "admin.listen_adr"; the nearest valid name is admin.listen_addr`,
	} {
		writeFile(t, text)
		admin, err := Reach(Sources{File: "p.yaml"}, AdminPort)
		got := admin.Addr
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
