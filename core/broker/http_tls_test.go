package broker_test

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"net/http"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
	"github.com/penstock-io/penstock/wal/vfs"
)

func newCertificateAuthority(t *testing.T) servers.Certificates {
	t.Helper()
	ca, err := servers.WriteCertificates(t.TempDir())
	must(t, err)
	return ca
}

// startHTTPS returns the addresses of both listeners. With logins, the certificate CN=ops is a superuser's.
func startHTTPS(t *testing.T, settings config.TLSServer, logins bool) (b *broker.Broker, addrs []string) {
	t.Helper()
	b = startWith(t, vfs.OS, func(cfg *config.Config) {
		cfg.HTTPAddr, cfg.HTTPTLS, cfg.Admin.TLS = "127.0.0.1:0", settings, settings
		cfg.Auth = config.Auth{Enabled: logins, Superusers: []config.Superuser{{Name: "root", Password: password}, {Name: "CN=ops"}}}
	})
	return b, []string{b.HTTPAddr(), b.AdminAddr()}
}

// statusOverTLS is zero if there is no answer.
func statusOverTLS(t *testing.T, settings *tls.Config, addr, user, line string) int {
	t.Helper()
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: settings, DisableKeepAlives: true}}
	answer, _ := send(t, client, "https://"+addr, line, as(user))
	return answer.status
}

func TestHTTPListenersSpeakTLSAndRenewTheirCertificates(t *testing.T) {
	dir, old, next := t.TempDir(), newCertificateAuthority(t), newCertificateAuthority(t)
	files, err := old.Issue(dir, pkix.Name{CommonName: "broker"})
	must(t, err)
	b, addrs := startHTTPS(t, config.TLSServer{CertFile: files.CertFile, KeyFile: files.KeyFile}, true)
	trustsOld, err := old.ClientConfig()
	must(t, err)
	if got := statusOverTLS(t, trustsOld, b.HTTPAddr(), "root", "POST /v1/publish/events v"); got != 200 {
		t.Errorf("a publish got %d", got)
	}
	for _, addr := range addrs {
		if plain, err := send(t, http.DefaultClient, "http://"+addr, "GET /healthz", as(auth.Anonymous)); err == nil && plain.status != 400 {
			t.Errorf("plain text got %+v", plain)
		}
	}

	_, err = next.Issue(dir, pkix.Name{CommonName: "broker"})
	must(t, err)
	trustsNext, err := next.ClientConfig()
	must(t, err)
	for _, addr := range addrs {
		for began := time.Now(); statusOverTLS(t, trustsNext, addr, "root", "GET /metrics") != 200; time.Sleep(20 * time.Millisecond) {
			if time.Since(began) > time.Minute {
				t.Fatal("the new certificate is not in use")
			}
		}
	}
}

func TestHTTPListenersInsistOnAClientCertificateExceptForProbes(t *testing.T) {
	ca := newCertificateAuthority(t)
	showing := func(from servers.Certificates, name string) *tls.Config {
		files, err := from.Issue(t.TempDir(), pkix.Name{CommonName: name})
		must(t, err)
		files.CAFile = ca.CAFile
		settings, err := files.MutualConfig()
		must(t, err)
		return settings
	}
	none, err := ca.ClientConfig()
	must(t, err)
	ops, guest, foreign := showing(ca, "ops"), showing(ca, "guest"), showing(newCertificateAuthority(t), "ops")
	for logins, asGuest := range map[bool]int{false: 200, true: 403} {
		b, addrs := startHTTPS(t, config.TLSServer{CertFile: ca.CertFile, KeyFile: ca.KeyFile, ClientCAFile: ca.CAFile}, logins)
		for _, route := range [][2]string{{addrs[0], "GET /metrics"}, {addrs[1], "GET /metrics"}, {b.HTTPAddr(), "POST /v1/publish/events v"}} {
			for i, c := range []struct {
				settings   *tls.Config
				user, line string
				want       int
			}{
				{none, auth.Anonymous, "GET /readyz", 200}, {none, "root", route[1], 401}, {foreign, "root", route[1], 0},
				{ops, auth.Anonymous, route[1], 200}, {guest, auth.Anonymous, route[1], asGuest}, {guest, "root", route[1], 200},
			} {
				if got := statusOverTLS(t, c.settings, route[0], c.user, c.line); got != c.want {
					t.Errorf("logins %v, %v, case %d: got %d, want %d", logins, route, i, got, c.want)
				}
			}
		}
	}
}
