package config

import (
	"crypto/tls"
	"crypto/x509"
	"log/slog"
)

// TLSServer says who a listener is, and whose client certificates it accepts. The zero value means plain text.
type TLSServer struct {
	CertFile, KeyFile string
	ClientCAFile      string // empty: no client is asked for a certificate
}

// Enabled reports whether the listener speaks TLS.
func (t TLSServer) Enabled() bool {
	return t.CertFile != ""
}

// Load reads the files, or returns nil if TLS is off. clients applies if there is a ClientCAFile. Each handshake uses
// the files as they then are, or as they last were when they made sense.
//
// Set further fields on the result itself, before its first use: GetConfigForClient knows nothing of a clone.
func (t TLSServer) Load(clients tls.ClientAuthType, logger *slog.Logger) (*tls.Config, error) {
	if !t.Enabled() {
		return nil, nil
	}
	identity, err := loadAndFollow(identityFiles(t.CertFile, t.KeyFile), parseIdentity, logger)
	if err != nil {
		return nil, inSection("tls.", err)
	}
	if t.ClientCAFile == "" {
		return serverSettings(identity), nil
	}
	trusted, err := loadAndFollow([]pemFile{{key: "client_ca_file", path: t.ClientCAFile}}, parseTrust, logger)
	if err != nil {
		return nil, inSection("tls.", err)
	}
	return mutualSettings(identity, trusted, clients), nil
}

// trust is one version of a file of authorities.
type trust struct {
	authorities *x509.CertPool
	// tickets holds, and rotates, the keys of session tickets. They go with the authorities, so a client that other
	// authorities let in cannot resume its session, and must show its certificate again.
	tickets *tls.Config
}

func parseTrust(files []pemFile) (trust, error) {
	authorities, err := parseAuthorities(files[0])
	return trust{authorities, &tls.Config{MinVersion: tls.VersionTLS12}}, err
}

func serverSettings(identity *reloaded[*tls.Certificate]) *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return identity.current(), nil },
	}
}

func mutualSettings(identity *reloaded[*tls.Certificate], trusted *reloaded[trust], clients tls.ClientAuthType) *tls.Config {
	settings := serverSettings(identity)
	settings.ClientAuth, settings.ClientCAs = clients, x509.NewCertPool() // nil would mean the system's
	settings.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		now, forClient := trusted.current(), settings.Clone()
		forClient.ClientCAs = now.authorities
		forClient.WrapSession, forClient.UnwrapSession = now.tickets.EncryptTicket, now.tickets.DecryptTicket
		return forClient, nil
	}
	return settings
}

// PeerTLS is mutual TLS between brokers: each shows the one certificate both as a server and as a client.
type PeerTLS struct {
	CertFile, KeyFile string
	CAFile            string
}

// Enabled reports whether brokers speak TLS to each other.
func (t PeerTLS) Enabled() bool {
	return t.CertFile != ""
}

// PeerSettings are both ends of PeerTLS. They follow the files as TLSServer's do.
type PeerSettings struct {
	identity *reloaded[*tls.Certificate]
	trusted  *reloaded[trust]
}

// Load reads the files, or returns nil if TLS is off.
func (t PeerTLS) Load(logger *slog.Logger) (*PeerSettings, error) {
	if !t.Enabled() {
		return nil, nil
	}
	identity, err := loadAndFollow(identityFiles(t.CertFile, t.KeyFile), parsePeerIdentity, logger)
	if err != nil {
		return nil, inSection(peerTLSPrefix, err)
	}
	trusted, err := loadAndFollow([]pemFile{{key: "ca_file", path: t.CAFile}}, parseTrust, logger)
	if err != nil {
		return nil, inSection(peerTLSPrefix, err)
	}
	return &PeerSettings{identity, trusted}, nil
}

// Server returns the settings for one call from another broker.
func (p *PeerSettings) Server() *tls.Config {
	settings := serverSettings(p.identity)
	settings.MinVersion, settings.SessionTicketsDisabled = tls.VersionTLS13, true
	settings.ClientAuth, settings.ClientCAs = tls.RequireAndVerifyClientCert, p.trusted.current().authorities
	return settings
}

// Client returns the settings for one call to the broker at host.
func (p *PeerSettings) Client(host string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: host, RootCAs: p.trusted.current().authorities,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return p.identity.current(), nil },
	}
}
