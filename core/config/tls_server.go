package config

import (
	"crypto/tls"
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

// Load reads the files, or returns nil if TLS is off. clients applies if there is a ClientCAFile.
func (t TLSServer) Load(clients tls.ClientAuthType, _ *slog.Logger) (*tls.Config, error) {
	if !t.Enabled() {
		return nil, nil
	}
	trust, err := TLSClient{CAFile: t.ClientCAFile}.Load()
	if err != nil {
		return nil, err
	}
	pair, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
	if err != nil {
		return nil, err
	}
	settings := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}, ClientCAs: trust.RootCAs}
	if t.ClientCAFile != "" {
		settings.ClientAuth = clients
	}
	return settings, nil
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
