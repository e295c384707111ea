package servers

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/penstock-io/penstock/core/config"
)

// Certificates are the PEM files of a certificate for 127.0.0.1 and localhost
// that serves both servers and clients, and of its authority.
type Certificates struct{ CAFile, CertFile, KeyFile string }

// WriteCertificates makes, in dir, a new key and a certificate that is its own authority.
func WriteCertificates(dir string) (Certificates, error) {
	template := newTemplate(pkix.Name{CommonName: "localhost"})
	template.IsCA, template.KeyUsage = true, template.KeyUsage|x509.KeyUsageCertSign
	files, err := writeCertificate(dir, template, nil)
	files.CAFile = files.CertFile
	return files, err
}

// Issue makes, in dir, a new key and a certificate for subject. c must come from WriteCertificates.
// Each of changes may alter the certificate before it is signed.
func (c Certificates) Issue(dir string, subject pkix.Name, changes ...func(*x509.Certificate)) (Certificates, error) {
	authority, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	if err != nil {
		return Certificates{}, err
	}
	template := newTemplate(subject)
	for _, change := range changes {
		change(template)
	}
	files, err := writeCertificate(dir, template, &authority)
	files.CAFile = c.CAFile
	return files, err
}

func newTemplate(subject pkix.Name) *x509.Certificate {
	return &x509.Certificate{
		Subject:               subject,
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}
}

// writeCertificate has the new key sign its own certificate if authority is nil.
func writeCertificate(dir string, template *x509.Certificate, authority *tls.Certificate) (Certificates, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Certificates{}, err
	}
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(), authority.PrivateKey)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certErr, keyErr, os.MkdirAll(dir, 0o750)); err != nil {
		return Certificates{}, err
	}
	files := Certificates{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	return files, errors.Join(
		os.WriteFile(files.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600),
		os.WriteFile(files.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
}

// ClientConfig trusts the authority.
func (c Certificates) ClientConfig() (*tls.Config, error) {
	return config.TLSClient{CAFile: c.CAFile}.Load()
}

// MutualConfig trusts the authority, and shows the certificate.
func (c Certificates) MutualConfig() (*tls.Config, error) {
	return config.TLSClient{CAFile: c.CAFile, CertFile: c.CertFile, KeyFile: c.KeyFile}.Load()
}
