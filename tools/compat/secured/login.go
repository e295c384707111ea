package secured

import (
	"cmp"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/penstock-io/penstock/tools/servers"
)

// The SASL mechanisms.
const (
	Plain    = "PLAIN"
	Scram256 = "SCRAM-SHA-256"
	Scram512 = "SCRAM-SHA-512"
	OAuth    = "OAUTHBEARER"
)

// Login is what a client needs to reach a listener with TLS.
type Login struct {
	Addr   string `json:"addr"`
	CAFile string `json:"caFile"`

	Mechanism string `json:"mechanism"` // empty: it shows a certificate
	User      string `json:"user"`
	Secret    string `json:"secret"` // a password or a token

	CertFile string `json:"certFile"`
	KeyFile  string `json:"keyFile"`

	Refused bool `json:"refused"` // its password is wrong, or a stranger has signed its token or certificate
}

// Name can be a topic's.
func (l Login) Name() string {
	name := cmp.Or(l.Mechanism, "certificate")
	if l.Refused {
		return "wrong-" + name
	}
	return name
}

// Client returns a franz-go client that lasts as long as t.
func (l Login) Client(t *testing.T, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	settings := must(servers.Certificates{CAFile: l.CAFile, CertFile: l.CertFile, KeyFile: l.KeyFile}.MutualConfig())(t)
	opts = append(opts, kgo.SeedBrokers(l.Addr), kgo.DialTLSConfig(settings))
	if l.Mechanism != "" {
		opts = append(opts, kgo.SASL(map[string]sasl.Mechanism{
			Plain:    plain.Auth{User: l.User, Pass: l.Secret}.AsMechanism(),
			Scram256: scram.Auth{User: l.User, Pass: l.Secret}.AsSha256Mechanism(),
			Scram512: scram.Auth{User: l.User, Pass: l.Secret}.AsSha512Mechanism(),
			OAuth:    oauth.Auth{Token: l.Secret}.AsMechanism(),
		}[l.Mechanism]))
	}
	client := must(kgo.NewClient(opts...))(t)
	t.Cleanup(client.Close)
	return client
}
