package config_test

import (
	"bytes"
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
)

func writeCertificates(t *testing.T, dir string) servers.Certificates {
	t.Helper()
	files, err := servers.WriteCertificates(dir)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestTLSClientChecksTheServerAndShowsItsRenewedCertificate(t *testing.T) {
	own, dir := writeCertificates(t, t.TempDir()), t.TempDir()
	identity, err := tls.LoadX509KeyPair(own.CertFile, own.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	shown := make(chan []byte, 1)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		shown <- r.TLS.PeerCertificates[0].Raw
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{identity}, ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()

	files := writeCertificates(t, dir)
	connect := func(caFile, serverName string) func() error {
		settings, err := config.TLSClient{CAFile: caFile, CertFile: files.CertFile, KeyFile: files.KeyFile, ServerName: serverName}.Load()
		if err != nil {
			t.Fatal(err)
		}
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: settings, DisableKeepAlives: true}}
		return func() error {
			response, err := client.Get(server.URL)
			if err != nil {
				return err
			}
			return response.Body.Close()
		}
	}
	if connect(files.CAFile, "")() == nil || connect(own.CAFile, "another.example")() == nil {
		t.Fatal("a server with the wrong authority or name was trusted")
	}
	call := connect(own.CAFile, "")
	var seen [2][]byte
	for i := range seen {
		if err := call(); err != nil {
			t.Fatal(err)
		}
		seen[i] = <-shown
		writeCertificates(t, dir)
	}
	if bytes.Equal(seen[0], seen[1]) {
		t.Error("the old certificate was shown again")
	}
}

func TestTLSClientNamesTheFileThatIsWrong(t *testing.T) {
	files, other := writeCertificates(t, t.TempDir()), writeCertificates(t, t.TempDir())
	for want, client := range map[string]config.TLSClient{
		"tls.ca_file: open absent.pem": {CAFile: "absent.pem"},
		"key.pem holds no PEM":         {CAFile: files.KeyFile},
		"key.pem does not go with":     {CertFile: files.CertFile, KeyFile: other.KeyFile},
	} {
		if _, err := client.Load(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
