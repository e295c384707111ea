package config

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

const (
	withRoot  = "auth: {enabled: true, superusers: [{name: root, password: p}]}\n"
	withOAuth = "auth.oauth: {jwks_url: 'https://idp/keys', issuer: i, audience: a}\n"
)

func TestEverySecurityKey(t *testing.T) {
	cfg := mustLoad(t, sharedStore+`storage.local_wal_root: /wal
kafka:
  tls: {cert_file: c, key_file: k}
  logins: [scram-sha-512, Anonymous]
  listeners:
    - {name: External, listen_addr: ":1", advertised_addr: "h:2", tls: {cert_file: c2, key_file: k2, client_ca_file: a2}}
    - {name: old, listen_addr: ":3", advertised_addr: "h:4"}
    - {name: near, listen_addr: 5}
tls: {cert_file: c3, key_file: k3}
admin: {tls: {cert_file: c4, key_file: k4, client_ca_file: a4}}
cluster: {etcd_endpoints: "http://localhost", peer_tls: {cert_file: c5, key_file: k5, ca_file: a5}}
auth:
  superusers: [{name: root, password: "${ROOT}"}, {name: "User:CN=ops,O=Shop"}]
  session_lifetime_ms: 60_000
  oauth: {jwks_url: "https://idp/keys", issuer: "https://idp/", audience: a, subject_claim: email, ca_file: a6}
limits: {memory_bytes: 268435456, connections: 2, connections_per_address: 1, request_bytes: 1048576, decompressed_bytes: 2097152,
  partitions: 3, groups: 4, transactional_ids: 5, producers_per_partition: 6, fetch_sessions: 7}
`, "ROOT=hunter2", "PENSTOCK_AUTH_ENABLED=yes", "PENSTOCK_TLS_KEY_FILE=other")

	want := cfg
	want.HTTPTLS, want.Admin.TLS = TLSServer{"c3", "other", ""}, TLSServer{"c4", "k4", "a4"}
	want.Cluster.PeerTLS, want.Limits = PeerTLS{"c5", "k5", "a5"}, Limits{256 << 20, 2, 1, 1 << 20, 2 << 20, 3, 4, 5, 6, 7}
	want.Auth = Auth{true, []Superuser{{"root", "hunter2"}, {"CN=ops,O=Shop", ""}}, time.Minute, OAuth{"https://idp/keys", "https://idp/", "a", "email", "a6"}}
	expectEqual(t, "loaded", cfg, want)
	expectEqual(t, "printed back", mustLoad(t, strings.ReplaceAll(cfg.YAML(), mask, "hunter2")), cfg)
	if strings.Contains(cfg.YAML(), "hunter2") {
		t.Error("the password is shown")
	}

	listeners := []Listener{
		{"default", "127.0.0.1:9092", "", TLSServer{"c", "k", ""}, []Login{LoginScram512, LoginAnonymous}},
		{"external", ":1", "h:2", TLSServer{"c2", "k2", "a2"}, []Login{LoginScram256, LoginScram512, LoginPlain, LoginOAuth, LoginCertificate}},
		{"old", ":3", "h:4", TLSServer{}, []Login{LoginScram256, LoginScram512}},
		{"near", "127.0.0.1:5", "", TLSServer{}, []Login{LoginScram256, LoginScram512, LoginPlain, LoginOAuth}},
	}
	if got := cfg.KafkaListeners(); !reflect.DeepEqual(got, listeners) {
		t.Errorf("got %v\nwant %v", got, listeners)
	}
}

func TestAuthMayBeFilledInBeforeItIsOn(t *testing.T) {
	cfg := mustLoad(t, "auth: {enabled: false, superusers: [{name: root, password: '${UNSET}'}]}\nkafka.logins: PLAIN\n"+withOAuth)
	const idle = " has nothing to do, since auth.enabled is false."
	expectEqual(t, "notices", cfg.Notices(), []string{"auth.superusers" + idle, "auth.oauth" + idle, "kafka.logins" + idle})
	if !reflect.DeepEqual(cfg.Auth, Default().Auth) || cfg.KafkaListeners()[0].Logins != nil {
		t.Errorf("got %+v and %+v", cfg.Auth, cfg.KafkaListeners())
	}
}

func TestProblemsWithSecurity(t *testing.T) {
	const (
		listeners = "kafka.listeners:\n- {name: a, listen_addr: 1}\n"
		users     = "auth.enabled: true\nauth.superusers:\n"
	)
	for text, want := range map[string]string{
		"kafka.tls.cert_file: c":          "p.yaml:1: kafka.tls.cert_file needs key_file",
		"tls.key_file: k":                 "p.yaml:1: tls.key_file needs cert_file",
		"admin.tls.client_ca_file: a":     "p.yaml:1: admin.tls.client_ca_file needs cert_file",
		"kafka.tls: true":                 "such as kafka.tls.cert_file",
		"kafka.tls.certfile: c":           "the nearest valid name is kafka.tls.cert_file",
		"tls.key_file: '-----BEGIN x'":    "not its content",
		"cluster.peer_tls.ca_file: a":     "cluster.peer_tls.ca_file needs cluster.etcd_endpoints",
		"\nkafka.listen_addr: ':8080'":    "p.yaml:2: kafka.listen_addr has the same port as listen_addr",
		"\nlisten_addr: localhost:9092":   "p.yaml:2: listen_addr has the same port as kafka.listen_addr",
		"limits.memory_bytes: 512":        "p.yaml:1: limits.memory_bytes must be at least 268435456",
		"limits.memory_bytes: 1GiB":       "whole number",
		"limits.request_bytes: 0":         "from 1048576 to",
		"kafka.logins: PLAIN":             "p.yaml:1: kafka.logins needs auth.enabled",
		"auth.superusers: [{name: root}]": "p.yaml:1: auth.superusers needs auth.enabled",
		withOAuth:                         "p.yaml:1: auth.oauth needs auth.enabled",
		"auth.enabled: true":              "p.yaml:1: auth.enabled needs an entry in auth.superusers",
		"auth.enabled: ${UNSET}":          "the variable UNSET is not set",

		"limits: {memory_bytes: 268435456, request_bytes: 268435456}": "must exceed limits.request_bytes",
		localEtcd + "cluster.peer_tls: {cert_file: c, key_file: k}":   "cluster.peer_tls.cert_file needs ca_file",
		localEtcd + "cluster.listen_addr: 9644":                       "cluster.listen_addr has the same port as admin.listen_addr",
		localEtcd + listeners + "- {name: b, listen_addr: ':2'}":      "kafka.listeners[1].listen_addr names every interface",

		listeners + "- {name: A, listen_addr: 2}":                      "p.yaml:3: kafka.listeners[1].name: the listener at p.yaml:2 has this name already",
		listeners + "- {name: default, listen_addr: 2}":                "default is the listener of kafka.listen_addr",
		listeners + "- {name: 'a b', listen_addr: 2}":                  "must be 1 to 64 ASCII letters",
		listeners + "- {listen_addr: 2}":                               "p.yaml:3: kafka.listeners[1] needs a name",
		listeners + "- {name: b}":                                      "p.yaml:3: kafka.listeners[1] needs listen_addr",
		listeners + "- {name: b, listen_addr: 1}":                      "p.yaml:3: kafka.listeners[1].listen_addr has the same port as kafka.listeners[0].listen_addr",
		listeners + "- {name: b, login: PLAIN}":                        "the nearest valid name is kafka.listeners[1].logins",
		listeners + "- {name: b, listen_addr: 2, tls: {cert_file: c}}": "kafka.listeners[1].tls.cert_file needs key_file",

		"kafka.advertised_addr: h:1\n" + listeners + "- {name: b, listen_addr: 2, advertised_addr: 'H:1'}": "is the same as kafka.advertised_addr",

		users + "- {password: p}":                   "p.yaml:3: auth.superusers[0] needs a name",
		users + "- {name: a}\n- {name: 'User:a'}":   "p.yaml:4: auth.superusers[1].name: the superuser at p.yaml:3",
		users + "- {name: 'User:a;User:b'}":         "an entry of its own",
		users + "- root":                            "must be a section, with keys such as name",
		users + "- {name: a, password: ''}":         "p.yaml:3: auth.superusers[0].password is empty",
		users + "- {name: a, password: '${UNSET}'}": "p.yaml:3: auth.superusers[0].password: the variable UNSET is not set",

		withRoot + "kafka.logins: [PLAIN, SCRAM-SHA512]":            "the nearest is SCRAM-SHA-512",
		withRoot + "kafka.logins: plain, PLAIN":                     "entry 2: is in the list already",
		withRoot + "kafka.logins: CERTIFICATE":                      "p.yaml:2: kafka.logins has CERTIFICATE, which needs kafka.tls.client_ca_file",
		withRoot + "kafka.logins: OAUTHBEARER":                      "which needs auth.oauth.jwks_url",
		withRoot + "auth.oauth: {issuer: i}":                        "p.yaml:2: auth.oauth.issuer needs auth.oauth.jwks_url",
		withRoot + "auth.oauth: {jwks_url: 'https://h', issuer: i}": "auth.oauth.jwks_url needs audience",
		withRoot + "auth.oauth: {jwks_url: 'http://h', ca_file: a}": "auth.oauth.ca_file has no use unless",
	} {
		_, err := load(t, text, nil)
		expectError(t, text, err, want)
	}
	_, err := load(t, "", nil, "PENSTOCK_AUTH_ENABLE=true")
	expectError(t, "variable", err, "PENSTOCK_AUTH_ENABLE: sets nothing; the nearest valid name is PENSTOCK_AUTH_ENABLED")
}

func TestNoticesAboutExposure(t *testing.T) {
	const exposed = "kafka.listen_addr: ':1'\n"
	for text, want := range map[string][]string{
		withRoot + exposed: nil,
		exposed + "kafka.tls: {cert_file: c, key_file: k, client_ca_file: a}": nil,
		withRoot + "listen_addr: ':2'\ntls: {cert_file: c, key_file: k}":      nil,

		exposed + "admin.listen_addr: h:2":         {openTo("admin.listen_addr or kafka.listen_addr")},
		withRoot + "admin.listen_addr: ':2'":       {"Passwords and tokens sent to admin.listen_addr cross the network unencrypted; set admin.tls."},
		withRoot + exposed + "kafka.logins: plain": {"kafka.logins has PLAIN, whose secrets cross the network unencrypted; set kafka.tls."},
		withRoot + localEtcd:                       {plainPeers, noBuffer},

		withRoot + strings.Replace(withOAuth, "https", "http", 1): {forgeableKeys},
		"auth: {enabled: true, superusers: [{name: root}]}":       {noWayIn},
		"auth: {enabled: true, superusers: [{name: ANONYMOUS}]}":  {anonymousIsRoot},
	} {
		cfg := mustLoad(t, text)
		expectEqual(t, text, cfg.Notices(), want)
	}
}
