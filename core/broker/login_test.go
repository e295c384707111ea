package broker_test

import (
	"crypto/x509/pkix"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
	"github.com/penstock-io/penstock/tools/wire"
	"github.com/penstock-io/penstock/wal/vfs"
)

const password = "correct horse"

var allTopics = &kmsg.MetadataRequest{Version: 12}

func startGuarded(t *testing.T, adjust func(*config.Config)) *broker.Broker {
	t.Helper()
	return startWith(t, vfs.OS, func(cfg *config.Config) {
		cfg.Auth = config.Auth{Enabled: true, Superusers: []config.Superuser{{Name: "root", Password: password}, {Name: "admin", Password: password}}}
		adjust(cfg)
	})
}

func plain(user, password string) []byte { return []byte("\x00" + user + "\x00" + password) }

func shake(t *testing.T, conn *wire.Conn, version int16, mechanism string) *kmsg.SASLHandshakeResponse {
	t.Helper()
	return ask[*kmsg.SASLHandshakeResponse](t, conn, &kmsg.SASLHandshakeRequest{Version: version, Mechanism: mechanism})
}

func logIn(t *testing.T, conn *wire.Conn, user, password string) *kmsg.SASLAuthenticateResponse {
	t.Helper()
	must(t, kerr.ErrorForCode(shake(t, conn, 1, "PLAIN").ErrorCode))
	return ask[*kmsg.SASLAuthenticateResponse](t, conn, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: plain(user, password)})
}

func wantCode(t *testing.T, got int16, want *kerr.Error) {
	t.Helper()
	if got != want.Code {
		t.Fatalf("error is %v, want %s", kerr.ErrorForCode(got), want.Message)
	}
}

func TestAStrangerCanOnlyLogIn(t *testing.T) {
	t.Parallel()
	addr := startGuarded(t, func(*config.Config) {}).KafkaAddr()
	silent := connect(t, addr)
	for name, misbehave := range map[string]func(*testing.T, *wire.Conn){
		"another request": func(t *testing.T, conn *wire.Conn) { must(t, conn.Send(allTopics)) },
		"a request amid the exchange": func(t *testing.T, conn *wire.Conn) {
			shake(t, conn, 1, "PLAIN")
			must(t, conn.Send(allTopics))
		},
		"a large frame": func(t *testing.T, conn *wire.Conn) {
			must(t, conn.WriteRaw(binary.BigEndian.AppendUint32(nil, 64<<10)))
		},
		"a wrong password": func(t *testing.T, conn *wire.Conn) {
			wantCode(t, logIn(t, conn, "root", "wrong").ErrorCode, kerr.SaslAuthenticationFailed)
		},
		"a request behind a wrong password": func(t *testing.T, conn *wire.Conn) {
			shake(t, conn, 1, "PLAIN")
			wrong := conn.Frame(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: plain("root", "wrong")})
			must(t, conn.WriteRaw(append(wrong, conn.Frame(allTopics)...)))
			_, err := conn.Receive()
			must(t, err)
		},
		"a wrong password, unframed": func(t *testing.T, conn *wire.Conn) {
			shake(t, conn, 0, "PLAIN")
			must(t, conn.WriteRaw(kbin.AppendBytes(nil, plain("root", "wrong"))))
		},
		"an unknown mechanism": func(t *testing.T, conn *wire.Conn) {
			resp := shake(t, conn, 1, "GSSAPI")
			wantCode(t, resp.ErrorCode, kerr.UnsupportedSaslMechanism)
			if got := slices.Sorted(slices.Values(resp.SupportedMechanisms)); !slices.Equal(got, []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}) {
				t.Errorf("the mechanisms are %v", got)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			conn := connect(t, addr)
			ask[*kmsg.ApiVersionsResponse](t, conn, new(kmsg.ApiVersionsRequest))
			misbehave(t, conn)
			mustBeHungUp(t, conn)
		})
	}
	mustBeHungUp(t, silent)
}

func TestStrangersMakeWayButUsersKeepTheirConnections(t *testing.T) {
	ca, err := servers.WriteCertificates(t.TempDir())
	must(t, err)
	b := startGuarded(t, func(cfg *config.Config) {
		cfg.Limits.Connections = 3
		cfg.Kafka.Listeners = []config.Listener{{Name: "tls", ListenAddr: "127.0.0.1:0", TLS: config.TLSServer{CertFile: ca.CertFile, KeyFile: ca.KeyFile}}}
	})
	settings, err := ca.ClientConfig()
	must(t, err)
	user := func() *wire.Conn {
		conn := connect(t, b.KafkaAddr())
		must(t, kerr.ErrorForCode(logIn(t, conn, "root", password).ErrorCode))
		return conn
	}
	first, silent := user(), connect(t, b.ListenerAddr("tls"))
	secured, err := wire.DialTLS(b.ListenerAddr("tls"), settings)
	must(t, err)
	defer secured.Close()
	ask[kmsg.Response](t, secured, new(kmsg.ApiVersionsRequest))

	for _, stranger := range []*wire.Conn{silent, secured} {
		user()
		mustBeHungUp(t, stranger)
	}
	mustBeHungUp(t, connect(t, b.KafkaAddr()))
	ask[*kmsg.MetadataResponse](t, first, allTopics)
}

func TestVersionZeroOfTheHandshakeLogsInWithoutHeaders(t *testing.T) {
	conn := connect(t, startGuarded(t, func(*config.Config) {}).KafkaAddr())
	shake(t, conn, 0, "PLAIN")
	must(t, conn.WriteRaw(kbin.AppendBytes(nil, plain("root", password))))
	if challenge, err := conn.ReadRaw(); err != nil || len(challenge) > 0 {
		t.Fatalf("the challenge is %q, error %v", challenge, err)
	}
	ask[*kmsg.MetadataResponse](t, conn, allTopics)
	wantCode(t, shake(t, conn, 1, "PLAIN").ErrorCode, kerr.IllegalSaslState) // its session never ends
}

func TestASessionEndsUnlessItsUserRenewsIt(t *testing.T) {
	t.Parallel()
	const lifetime = 3 * time.Second
	addr := startGuarded(t, func(cfg *config.Config) { cfg.Auth.SessionLifetime = lifetime }).KafkaAddr()
	lapsing, renewing, swapping := connect(t, addr), connect(t, addr), connect(t, addr)
	for _, conn := range []*wire.Conn{lapsing, renewing, swapping} {
		if resp := logIn(t, conn, "root", password); resp.ErrorCode != 0 || resp.SessionLifetimeMillis <= 0 || resp.SessionLifetimeMillis > lifetime.Milliseconds() {
			t.Fatalf("the login's answer is %+v", resp)
		}
	}
	wantCode(t, logIn(t, swapping, "admin", password).ErrorCode, kerr.SaslAuthenticationFailed)
	mustBeHungUp(t, swapping)

	time.Sleep(lifetime)
	must(t, lapsing.Send(allTopics))
	mustBeHungUp(t, lapsing)
	must(t, kerr.ErrorForCode(logIn(t, renewing, "root", password).ErrorCode))
	ask[*kmsg.MetadataResponse](t, renewing, allTopics)
}

func TestAWaitingFetchGetsNothingOnceItsRightIsGone(t *testing.T) {
	b := startGuarded(t, func(cfg *config.Config) { cfg.Kafka.Logins = []config.Login{config.LoginPlain, config.LoginAnonymous} })
	root, reader := connect(t, b.KafkaAddr()), connect(t, b.KafkaAddr())
	logIn(t, root, "root", password)
	ask[kmsg.Response](t, root, &kmsg.CreateTopicsRequest{Version: 4, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: topic, NumPartitions: 1, ReplicationFactor: 1}}})
	rule := func(permission kmsg.ACLPermissionType) {
		resp := ask[*kmsg.CreateACLsResponse](t, root, &kmsg.CreateACLsRequest{Version: 1, Creations: []kmsg.CreateACLsRequestCreation{{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: topic, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:ANONYMOUS", Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: permission,
		}}})
		must(t, kerr.ErrorForCode(resp.Results[0].ErrorCode))
	}
	rule(kmsg.ACLPermissionTypeAllow)
	must(t, reader.WriteRaw(append(reader.Frame(new(kmsg.ApiVersionsRequest)), reader.Frame(fetch(0, 3_600_000, 0))...)))
	_, err := reader.Receive() // the fetch has started in the same turn
	must(t, err)
	rule(kmsg.ACLPermissionTypeDeny)
	ask[kmsg.Response](t, root, produce(1, 100, 0))

	resp, err := reader.Receive()
	must(t, err)
	got := resp.(*kmsg.FetchResponse).Topics[0].Partitions[0]
	if wantCode(t, got.ErrorCode, kerr.TopicAuthorizationFailed); len(got.RecordBatches) > 0 || got.HighWatermark != -1 {
		t.Errorf("the refusal came with %d bytes of records and the offset %d", len(got.RecordBatches), got.HighWatermark)
	}
}

func TestEachListenerHasItsOwnAddressAndSecurity(t *testing.T) {
	ca, err := servers.WriteCertificates(t.TempDir())
	must(t, err)
	b := startGuarded(t, func(cfg *config.Config) {
		cfg.Auth.Superusers = append(cfg.Auth.Superusers, config.Superuser{Name: "CN=ops"})
		cfg.Kafka.Listeners = []config.Listener{
			{Name: "open", ListenAddr: "127.0.0.1:0", AdvertisedAddr: "open.example:1", Logins: []config.Login{config.LoginAnonymous}},
			{Name: "mutual", ListenAddr: "127.0.0.1:0", AdvertisedAddr: "mutual.example:2", TLS: config.TLSServer{CertFile: ca.CertFile, KeyFile: ca.KeyFile, ClientCAFile: ca.CAFile}},
		}
	})
	create := func(conn *wire.Conn, wantHost string) int16 {
		if brokers := ask[*kmsg.MetadataResponse](t, conn, allTopics).Brokers; len(brokers) != 1 || brokers[0].Host != wantHost {
			t.Errorf("the brokers are %+v, want one at %s", brokers, wantHost)
		}
		req := &kmsg.CreateTopicsRequest{Version: 4, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: topic, NumPartitions: 1, ReplicationFactor: 1}}}
		return ask[*kmsg.CreateTopicsResponse](t, conn, req).Topics[0].ErrorCode
	}
	certified := func(name string) *wire.Conn {
		issued, err := ca.Issue(t.TempDir(), pkix.Name{CommonName: name})
		must(t, err)
		settings, err := issued.MutualConfig()
		must(t, err)
		conn, err := wire.DialTLS(b.ListenerAddr("mutual"), settings)
		must(t, err)
		t.Cleanup(func() { must(t, conn.Close()) })
		return conn
	}
	wantCode(t, create(connect(t, b.ListenerAddr("open")), "open.example"), kerr.TopicAuthorizationFailed)
	wantCode(t, create(certified("guest"), "mutual.example"), kerr.TopicAuthorizationFailed)
	must(t, kerr.ErrorForCode(create(certified("ops"), "mutual.example")))

	settings, err := ca.ClientConfig()
	must(t, err)
	uncertified, err := wire.DialTLS(b.ListenerAddr("mutual"), settings) // TLS 1.3 tells the client only when it reads
	must(t, err)
	defer uncertified.Close()
	if _, err := uncertified.Do(new(kmsg.ApiVersionsRequest)); err == nil {
		t.Error("a client without a certificate was served")
	}
}
