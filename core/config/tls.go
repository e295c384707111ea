package config

import (
	"crypto/tls"
	"crypto/x509"
)

// TLSClient says how to check a server, and who to be towards it. The zero value trusts the system's authorities.
type TLSClient struct {
	CAFile            string
	CertFile, KeyFile string
	ServerName        string // empty: the host that is dialled
}

// Load reads the files. The client's certificate is read again for each handshake, so renewing it needs no restart.
func (t TLSClient) Load() (*tls.Config, error) {
	authorities, err := readAuthorities("tls.ca_file", t.CAFile)
	if err != nil {
		return nil, err
	}
	settings := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName, RootCAs: authorities}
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
	identity, err := readIdentity(t.CertFile, t.KeyFile, parseIdentity)
	return identity, inSection("tls.", err)
}

func readIdentity(certFile, keyFile string, parse func([]pemFile) (*tls.Certificate, error)) (*tls.Certificate, error) {
	files, err := readPEM(identityFiles(certFile, keyFile)...)
	if err != nil {
		return nil, err
	}
	return parse(files)
}

// readAuthorities returns nil for an empty path.
func readAuthorities(key, path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	files, err := readPEM(pemFile{key: key, path: path})
	if err != nil {
		return nil, err
	}
	return parseAuthorities(files[0])
}
