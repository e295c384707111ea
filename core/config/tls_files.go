package config

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"slices"
	"time"
)

// TLSFile is a file of certificates that the configuration names.
type TLSFile struct {
	Key, Path string
	KeyPath   string // of the private key; empty for a file of authorities
	Err       error  // why it cannot be used; if set, the times are zero
	// The times are those of the certificate, or of the authority that lasts longest.
	NotBefore, NotAfter time.Time
}

// TLSFiles reads each of them as its user would.
func (c *Config) TLSFiles() []TLSFile {
	var files tlsFiles
	for _, listener := range (&loader{cfg: c}).listeners() {
		t, prefix := listener.tls, listener.prefix+"tls."
		files.identity(prefix+"cert_file", t.CertFile, t.KeyFile, parseIdentity)
		files.authorities(prefix+"client_ca_file", t.ClientCAFile)
	}
	files.authorities(oauthPrefix+"ca_file", c.Auth.OAuth.CAFile)
	if peers := c.Cluster.PeerTLS; c.Bus.Type == BusLocal {
		files.identity(peerTLSPrefix+"cert_file", peers.CertFile, peers.KeyFile, parsePeerIdentity)
		files.authorities(peerTLSPrefix+"ca_file", peers.CAFile)
		files.client(bufferPrefix+"tls.cert_file", bufferPrefix+"tls.ca_file", c.Storage.WriteBuffer.TLS)
		files.client(clusterPrefix+"tls.cert_file", clusterPrefix+"tls.ca_file", c.Cluster.TLS)
	}
	const certificate, authorities = extraPrefix + "ssl.certificate.location", extraPrefix + "ssl.ca.location"
	files.client(busPrefix+certificate, busPrefix+authorities, c.Bus.Tuning.Extra.TLS)
	for _, name := range slices.Sorted(maps.Keys(c.Topics)) {
		if own, prefix := c.Topics[name].Tuning.Extra.TLS, "topics."+name+"."; own != c.Bus.Tuning.Extra.TLS {
			files.client(prefix+certificate, prefix+authorities, own)
		}
	}
	return files
}

type tlsFiles []TLSFile

func (f *tlsFiles) client(certificateKey, authoritiesKey string, t TLSClient) {
	f.identity(certificateKey, t.CertFile, t.KeyFile, parseIdentity)
	f.authorities(authoritiesKey, t.CAFile)
}

func (f *tlsFiles) identity(key, certFile, keyFile string, parse func([]pemFile) (*tls.Certificate, error)) {
	if certFile == "" {
		return
	}
	identity, err := readIdentity(certFile, keyFile, parse)
	file := TLSFile{Key: key, Path: certFile, KeyPath: keyFile, Err: err}
	if err == nil {
		file.NotBefore, file.NotAfter = identity.Leaf.NotBefore, identity.Leaf.NotAfter
	}
	*f = append(*f, file)
}

func (f *tlsFiles) authorities(key, path string) {
	if path == "" {
		return
	}
	read, err := readPEM(pemFile{key: key, path: path})
	if err == nil {
		_, err = parseAuthorities(read[0])
	}
	file := TLSFile{Key: key, Path: path, Err: err}
	if err == nil {
		for block, rest := pem.Decode(read[0].repaired()); block != nil; block, rest = pem.Decode(rest) {
			if authority, err := x509.ParseCertificate(block.Bytes); err == nil && authority.NotAfter.After(file.NotAfter) {
				file.NotBefore, file.NotAfter = authority.NotBefore, authority.NotAfter
			}
		}
	}
	*f = append(*f, file)
}
