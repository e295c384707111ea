package servers

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/wire"
)

// Superuser is the name that goes with Security.RootPassword.
const Superuser = "root"

// Security is the usual way to protect Penstock; any other can be written into its configuration. The zero value is none.
type Security struct {
	TLS                *Certificates // for the Kafka, HTTP and admin listeners, and between the brokers of a cluster
	ClientCertificates bool          // with TLS: clients need one from the same authority
	RootPassword       string        // not empty: auth is enabled, and this is Superuser's password
}

// listenersYAML leaves out cluster.peer_tls, which a single broker refuses.
func (s Security) listenersYAML(prefixes ...string) string {
	var text strings.Builder
	if s.RootPassword != "" {
		fmt.Fprintf(&text, "auth: {enabled: true, superusers: [{name: %s, password: %q}]}\n",
			Superuser, strings.ReplaceAll(s.RootPassword, "${", "$${"))
	}
	if s.TLS == nil {
		return text.String()
	}
	var clientCAFile string
	if s.ClientCertificates {
		clientCAFile = s.TLS.CAFile
	}
	for _, prefix := range prefixes {
		fmt.Fprintf(&text, "%stls: {cert_file: %q, key_file: %q, client_ca_file: %q}\n", prefix, s.TLS.CertFile, s.TLS.KeyFile, clientCAFile)
	}
	return text.String()
}

func (s Security) brokerYAML() string { return s.listenersYAML("kafka.", "", "admin.") }

func (s Security) gatewayYAML() string { return s.listenersYAML("", "admin.") }

func (s Security) peersYAML() string {
	if s.TLS == nil {
		return ""
	}
	return fmt.Sprintf("cluster.peer_tls: {cert_file: %q, key_file: %q, ca_file: %q}\n", s.TLS.CertFile, s.TLS.KeyFile, s.TLS.CAFile)
}

// configInForce reads Penstock's file, which may be changed before a Restart. A wrong one is for the broker to report.
func (p *Process) configInForce() config.Config {
	flags := map[string]string{"kafka-addr": "0", "http-addr": "0", "admin-addr": "0"} // the file's own are overridden too
	cfg, err := config.Load(config.Sources{File: p.ConfigPath(), Environ: withoutSettings(os.Environ()), Flags: flags})
	if err != nil {
		return config.Default()
	}
	return cfg
}

// probeTLS trusts any server, since a probe sends no secret, and offers the server its own certificate.
func probeTLS(server config.TLSServer) *tls.Config {
	settings := &tls.Config{InsecureSkipVerify: true} //nolint:gosec // see above
	if own, err := tls.LoadX509KeyPair(server.CertFile, server.KeyFile); err == nil {
		settings.Certificates = []tls.Certificate{own}
	}
	return settings
}

// answersKafka takes the refusal of the probe's certificate for an answer.
func (p *Process) answersKafka(addr string) bool {
	server := p.config.Kafka.TLS
	if !server.Enabled() {
		return answers(addr)
	}
	err := askVersions(wire.DialTLS(addr, probeTLS(server)))
	alert, ok := errors.AsType[*net.OpError](err)
	return err == nil || ok && alert.Op == "remote error"
}

func (p *Process) answersReadyz(addr string) bool {
	scheme, transport := "http", &http.Transport{DisableKeepAlives: true}
	if p.config.HTTPTLS.Enabled() {
		scheme, transport.TLSClientConfig = "https", probeTLS(config.TLSServer{})
	}
	client := http.Client{Timeout: time.Second, Transport: transport}
	response, err := client.Get(scheme + "://" + addr + "/readyz")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
