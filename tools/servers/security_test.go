package servers

import (
	"crypto/x509/pkix"
	"fmt"
	"testing"

	"github.com/penstock-io/penstock/tools/wire"
)

func TestBrokerStartsWithTLSAndLogins(t *testing.T) {
	own, err := WriteCertificates(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	clients, err := WriteCertificates(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for authority, opts := range map[Certificates]PenstockOptions{
		own: {Security: Security{TLS: &own, ClientCertificates: true, RootPassword: `a "${b}`}},
		// This one refuses the probe's certificate.
		clients: {Config: fmt.Sprintf("kafka.tls: {cert_file: %q, key_file: %q, client_ca_file: %q}", own.CertFile, own.KeyFile, clients.CAFile)},
	} {
		opts.Shards = 1
		p := startPenstock(t, opts)
		alice, err := authority.Issue(t.TempDir(), pkix.Name{CommonName: "alice"})
		if err != nil {
			t.Fatal(err)
		}
		alice.CAFile = own.CAFile
		settings, err := alice.MutualConfig()
		if err == nil {
			err = askVersions(wire.DialTLS(p.Addr, settings))
		}
		if err != nil || answers(p.Addr) {
			t.Errorf("%+v: over TLS %v; in plain text %v", opts, err, answers(p.Addr))
		}
	}
}
