// Package secured starts the broker that clients log in to, with an issuer of tokens. Only tests import it.
package secured

import (
	"cmp"
	"crypto/x509/pkix"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/penstock-io/penstock/tools/servers"
)

// The secrets of the superuser, and of Alice.
const (
	RootPassword = "root-secret"
	Password     = "open-sesame"
)

// The users. Each has a name of its own, so that a right shows whom the broker took a client for.
const (
	Alice       = "alice" // has a password
	tokenUser   = "service"
	certifiedCN = "carol"
)

const brokerYAML = `
auth.session_lifetime_ms: %d
auth.oauth: {jwks_url: %q, issuer: %q, audience: %q}
kafka.listeners:
  - {name: mutual, listen_addr: %q, tls: {cert_file: %q, key_file: %q, client_ca_file: %q}}
  - {name: clear, listen_addr: %q}
`

// Broker has TLS and every SASL mechanism at its Addr. Its users may use any topic or group.
type Broker struct {
	*servers.Process
	ClearAddr string // SASL without TLS
	Root      Login
	// Logins are all the ways in: each with its right secret, and then with a wrong one.
	Logins []Login
}

// Start runs a broker until t ends. A sessionLifetime of zero sets no limit.
func Start(t *testing.T, sessionLifetime time.Duration) *Broker {
	t.Helper()
	ca, mutualAddr, tokens := must(servers.WriteCertificates(t.TempDir()))(t), must(servers.ReserveAddr())(t), newIssuer(t)
	b := &Broker{ClearAddr: must(servers.ReserveAddr())(t)}
	b.Process = must(servers.StartPenstock(t.Context(), servers.PenstockOptions{
		Dir: t.TempDir(), Shards: 2, Security: servers.Security{TLS: &ca, RootPassword: RootPassword},
		Config: fmt.Sprintf(brokerYAML, sessionLifetime.Milliseconds(), tokens.serveKeys(t), issuerName, audience,
			mutualAddr, ca.CertFile, ca.KeyFile, ca.CAFile, b.ClearAddr),
	}))(t)
	t.Cleanup(func() {
		if err := b.Kill(); err != nil {
			t.Error(err)
		} else if t.Failed() {
			t.Logf("the broker's log ends:\n%s", b.LogTail())
		}
	})

	b.Root = Login{Addr: b.Addr, CAFile: ca.CAFile, Mechanism: Scram512, User: servers.Superuser, Secret: RootPassword}
	for _, refused := range []bool{false, true} {
		password, signer, authority := Password, tokens, ca
		if refused {
			password, signer, authority = "wrong", newIssuer(t), must(servers.WriteCertificates(t.TempDir()))(t)
		}
		certificate := must(authority.Issue(t.TempDir(), pkix.Name{CommonName: certifiedCN, Organization: []string{"Acme"}}))(t)
		for _, l := range []Login{
			{Mechanism: Plain, User: Alice, Secret: password},
			{Mechanism: Scram256, User: Alice, Secret: password},
			{Mechanism: Scram512, User: Alice, Secret: password},
			{Mechanism: OAuth, User: tokenUser, Secret: signer.token(t, tokenUser)},
			{Addr: mutualAddr, CertFile: certificate.CertFile, KeyFile: certificate.KeyFile},
		} {
			l.Addr, l.CAFile, l.Refused = cmp.Or(l.Addr, b.Addr), ca.CAFile, refused
			b.Logins = append(b.Logins, l)
		}
	}
	root := kadm.NewClient(b.Root.Client(t))
	AddAlice(t, root)
	Allow(t, root, Alice, tokenUser, "CN="+certifiedCN+",O=Acme")
	return b
}

// AddAlice stores her password for both SCRAM mechanisms.
func AddAlice(t *testing.T, root *kadm.Client) {
	t.Helper()
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		credential := kadm.UpsertSCRAM{User: Alice, Mechanism: mechanism, Iterations: 4096, Password: Password}
		altered := must(root.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{credential}))(t)
		must(altered, altered.Error())(t)
	}
}

// Allow gives users every right to all topics, groups and transactional ids, and none to the cluster.
func Allow(t *testing.T, root *kadm.Client, users ...string) {
	t.Helper()
	rules := kadm.NewACLs().Allow(users...).AllowHosts("*").Topics("*").Groups("*").TransactionalIDs("*").
		ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpAll)
	rules.PrefixUser()
	for _, created := range must(root.CreateACLs(t.Context(), rules))(t) {
		must(created, created.Err)(t)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
