package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// TLSClient says how to check a server, and who to be towards it. The zero value trusts the system's authorities.
type TLSClient struct {
	CAFile            string
	CertFile, KeyFile string
	ServerName        string // empty: the host that is dialled
}

// Load reads the files. The client's certificate is read again for each handshake, so renewing it needs no restart.
func (t TLSClient) Load() (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName}
	if t.CAFile != "" {
		authorities, err := os.ReadFile(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("tls.ca_file: %w", err)
		}
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("tls.ca_file: %s holds no PEM certificate", t.CAFile)
		}
	}
	if t.CertFile == "" && t.KeyFile == "" {
		return settings, nil
	}
	if _, err := t.certificate(nil); err != nil {
		return nil, err
	}
	settings.GetClientCertificate = t.certificate
	return settings, nil
}

func (t TLSClient) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	certificate, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("tls.cert_file and tls.key_file: %w", err)
	}
	return &certificate, nil
}
