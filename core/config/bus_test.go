package config

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func expectRoutes(t *testing.T, cfg Config, routes ...Route) {
	t.Helper()
	if len(cfg.Topics) != len(routes) {
		t.Errorf("%d topics, want %d", len(cfg.Topics), len(routes))
	}
	for _, want := range routes {
		if got := cfg.Topics[want.Name]; !reflect.DeepEqual(got, want) {
			t.Errorf("\n got %+v\nwant %+v", got, want)
		}
	}
	if again := mustLoad(t, cfg.YAML()); !reflect.DeepEqual(again.Topics, cfg.Topics) || strings.Contains(strings.Join(again.Notices(), ""), "ignored") {
		t.Errorf("printed back:\n%s\n%+v\n%q", cfg.YAML(), again.Topics, again.Notices())
	}
}

// route returns an entry with an empty body, after change.
func route(name string, tuning Tuning, change func(*Route)) Route {
	r := Route{Name: name, Target: name, Tuning: tuning, Ordering: Ordering{Header: "x-partition-key"}}
	if change != nil {
		change(&r)
	}
	return r
}

func TestKafkaBusAndWhatTopicsInherit(t *testing.T) {
	cfg := mustLoad(t, `
license_key: "sl_live_1"
listen_addr: "0.0.0.0:8080"
topics:
  orders:
    target: "shop.orders.v2"
    validation:
      enabled: true
      required_fields: [order_id, buyer.id]
    ordering:
      enabled: true
      partition_key_header: "X-Order-Id"
      idle_ttl_secs: 60
    linger_ms: 1
    batch_size: 65536
  clicks: {}
  bare:
  gauges:
    acks: "0"
  elsewhere:
    bootstrap_servers: "far:9092"
    acks: 1
    extra:
      compression.type: "lz4"
bus:
  type: kafka
  bootstrap_servers: "a:9092, b"
  schema_registry_url: "http://registry:8081/"
  acks: "all"
  linger_ms: 10
  batch_size: 131072
  extra:
    compression.type: "zstd"
    enable.idempotence: "true"
schema_override:
  schemas_dir: "schemas/"
`, "PENSTOCK_BUS_EXTRA_CLIENT_ID=edge")
	tuning := DefaultTuning()
	tuning.BootstrapServers, tuning.Linger, tuning.BatchBytes = []string{"a:9092", "b:9092"}, 10*time.Millisecond, 131072
	tuning.Extra.Compression, tuning.Extra.ClientID = "zstd", "edge"
	if want := (Bus{Type: BusKafka, Tuning: tuning, SchemaRegistryURL: "http://registry:8081"}); !reflect.DeepEqual(cfg.Bus, want) || cfg.SchemasDir != "schemas/" {
		t.Errorf("got %+v and %q", cfg.Bus, cfg.SchemasDir)
	}
	expectEqual(t, "notices", cfg.Notices(), []string{idleLicense, idleKeyTTL, openTo("listen_addr")})
	expectRoutes(t, cfg, route("clicks", tuning, nil), route("bare", tuning, nil),
		route("orders", tuning, func(r *Route) {
			r.Target, r.Tuned, r.Tuning.Linger, r.Tuning.BatchBytes = "shop.orders.v2", true, time.Millisecond, 65536
			r.Validation = Validation{Enabled: true, RequiredFields: []string{"order_id", "buyer.id"}}
			r.Ordering = Ordering{Enabled: true, Header: "x-order-id"}
		}),
		route("gauges", tuning, func(r *Route) { r.Tuned, r.Tuning.Acks = true, 0 }),
		route("elsewhere", tuning, func(r *Route) {
			r.Tuned, r.Tuning.Acks, r.Tuning.BootstrapServers, r.Tuning.Extra.Compression = true, 1, []string{"far:9092"}, "lz4"
		}))
}

func TestPubSubBus(t *testing.T) {
	cfg := mustLoad(t, `
bus: {type: pubsub, project_id: "shop-prod"}
topics:
  usual: {}
  bulk: {message_count_threshold: 500, byte_threshold: 5242880, delay_threshold_ms: 50}
  prompt: {message_count_threshold: 1, delay_threshold_ms: 1, target: projects/other/topics/prompt}
  moved: {acks: all, bootstrap_servers: "far:9092", extra: {compression.type: lz4}}
data_dir: /data
storage: {mode: shared_fs}
`)
	tuning := DefaultTuning()
	if tuning.MessageCountThreshold != 100 || tuning.ByteThreshold != 1048576 || tuning.DelayThreshold != 10*time.Millisecond {
		t.Errorf("the defaults are %+v", tuning)
	}
	expectEqual(t, "notices", cfg.Notices(), []string{
		"topics.moved.acks is ignored: the bus pubsub has no use for it.",
		"topics.moved.bootstrap_servers is ignored: the bus pubsub has no use for it.",
		"topics.moved.extra.compression.type is ignored: the bus pubsub has no use for it.",
		"data_dir is ignored: the bus pubsub starts no broker.",
		"storage is ignored: the bus pubsub starts no broker.",
	})
	expectRoutes(t, cfg, route("usual", tuning, nil), route("moved", tuning, nil),
		route("bulk", tuning, func(r *Route) {
			r.Tuned, r.Tuning.MessageCountThreshold, r.Tuning.ByteThreshold, r.Tuning.DelayThreshold = true, 500, 5<<20, 50*time.Millisecond
		}),
		route("prompt", tuning, func(r *Route) {
			r.Target, r.Tuned, r.Tuning.MessageCountThreshold, r.Tuning.DelayThreshold = "projects/other/topics/prompt", true, 1, time.Millisecond
		}))
}

func TestLocalBus(t *testing.T) {
	cfg := mustLoad(t, `
bus: {bootstrap_servers: "a:1", project_id: p}
topics:
  a: {validation: {}, ordering: }
  a.ordering: {validation: {enabled: false}, ordering.idle_ttl_secs: 5}
  b: {extra: {compression.codec: ZSTD, linger.ms: 0.5, retries: 3}, byte_threshold: 1}
  b.validation: {target: t}
  out: {bootstrap_servers: [x, "y:1"], extra: {retries: 3}}
`)
	expectEqual(t, "notices", cfg.Notices(), []string{
		idleKeyTTL,
		"bus.project_id is ignored: the bus local has no use for it.",
		"topics.b.byte_threshold is ignored: the bus local has no use for it.",
		"topics.b.extra.retries is ignored: the bus local has no use for it.",
		"bus.bootstrap_servers is ignored: the bus local has no use for it.",
	})
	tuning := DefaultTuning()
	expectRoutes(t, cfg,
		route("a", tuning, func(r *Route) { r.Validation.Enabled, r.Ordering.Enabled = true, true }),
		route("a.ordering", tuning, func(r *Route) { r.Ordering.Enabled = true }),
		route("b", tuning, func(r *Route) {
			r.Tuned, r.Tuning.Extra.Compression, r.Tuning.Linger = true, "zstd", 500*time.Microsecond
		}),
		route("b.validation", tuning, func(r *Route) { r.Target = "t" }),
		route("out", tuning, func(r *Route) {
			r.Tuned, r.Tuning.BootstrapServers, r.Tuning.Extra.Retries = true, []string{"x:9092", "y:1"}, 3
		}))
}

func TestBusSecretsAreInheritedAndMasked(t *testing.T) {
	cfg := mustLoad(t, `
bus:
  type: kafka
  bootstrap_servers: a
  schema_registry_url: https://r
  schema_registry_username: u
  schema_registry_password: hunter2
  extra: {security.protocol: SASL_SSL, sasl.mechanism: scram-sha-512, sasl.username: u, sasl.password: "${S}", ssl.ca.location: ca.pem}
topics:
  same: {acks: 1}
  own: {extra: {sasl.username: v, sasl.password: hunter2b}}
  open: {bootstrap_servers: b, extra: {security.protocol: plaintext}}
`, "S=hunter2")
	same, own := cfg.Topics["same"].Tuning.Extra, cfg.Topics["own"].Tuning.Extra
	if same.SASLPassword != "hunter2" || own.SASLPassword != "hunter2b" || own.SASLMechanism != "SCRAM-SHA-512" || !own.UsesTLS() {
		t.Errorf("got %+v and %+v", same, own)
	}
	if text := cfg.YAML(); strings.Contains(text, "hunter2") || !strings.Contains(text, `bus.extra.sasl.password: "`+mask) {
		t.Error(text)
	}
}

func TestProblemsInTheGateway(t *testing.T) {
	const kafka = "bus: {type: kafka, bootstrap_servers: a}\n"
	for text, want := range map[string]string{
		"bus: {type: kafak}":                         "the nearest is kafka",
		"\nbus: {type: kafka}":                       "p.yaml:2: the bus kafka needs bus.bootstrap_servers",
		"bus: {type: pubsub}":                        "needs bus.project_id",
		"bus: {endpoint: 'https://h'}":               "an emulator's host:port",
		"bus: {acks: 2}":                             `bus.acks is "2": must be all, 1 or 0`,
		"bus: {acks: 1, extra: {acks: 0}}":           "bus.acks is already set",
		"bus: {bootstrap_servers: 'a,SSL://b:1'}":    "entry 2: must be host:port with no scheme",
		"bus: {schema_registry_url: 'http://u:p@h'}": "credentials have keys of their own",
		"bus: {schema_registry_password: p}":         "needs schema_registry_username",
		"bus:\n extra:\n  transactional.id: t":       `p.yaml:3: unknown key "bus.extra.transactional.id"`,
		"bus.extra: {sasl.mechanism: GSSAPI}":        "must be one of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512",
		"topics: [a]":                                `a "name:" line for each topic`,
		"topics: {a: b}":                             "topics.a must be empty or a section",
		"topics: {a/b: }":                            "a name under topics must be",
		"topics: {'..': }":                           "a name under topics must be",
		"topics:\n a:\n a:":                          "p.yaml:3: topics.a is already set at p.yaml:2",
		"topics:\n a:\n  taget: t":                   `p.yaml:3: unknown key "topics.a.taget"; the nearest valid name is topics.a.target`,
		"topics:\n a:\n  target: t/u":                "p.yaml:3: topics.a.target, which defaults to the name, must be a Kafka topic's name",
		"topics: &loop {a: *loop}":                   `unknown key "topics.a.a"`,

		"topics: {a: {extra: {compresion.type: lz4}}}":           "nearest valid name is topics.a.extra.compression.type",
		"topics: {a: {ordering: true}}":                          "such as topics.a.ordering.enabled",
		"topics: {a: {ordering: {partition_key_header: 'x y'}}}": "an HTTP header's name",
		"topics: {a: {validation: {required_fields: [a, '']}}}":  "entry 2: must be a field's name",
		"bus: {type: pubsub, project_id: p}\ntopics: {1a: }":     "p.yaml:2: topics.1a.target, which defaults to the name, must be a Pub/Sub",

		kafka + "listen_addr: ''":                                                "nothing to serve",
		kafka + "bus.extra.sasl.password: p":                                     "bus.extra.security.protocol must be sasl_ssl or sasl_plaintext",
		kafka + "bus.extra.security.protocol: sasl_ssl":                          "p.yaml:2: bus.extra.security.protocol asks for SASL",
		kafka + "topics: {a: {extra: {ssl.ca.location: c}}}":                     "p.yaml:2: topics.a.extra.security.protocol must be ssl or sasl_ssl",
		kafka + "bus.extra: {security.protocol: ssl, ssl.key.location: k}":       "need each other",
		kafka + "topics: {a: {linger_ms: 50, extra: {delivery.timeout.ms: 50}}}": "must exceed linger_ms",
	} {
		_, err := load(t, text, nil)
		expectError(t, text, err, want)
	}
}
