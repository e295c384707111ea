package config

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// pemFile is a file of certificates or with a key, and the key of the configuration that names it.
type pemFile struct {
	key, path string
	text      []byte // once read
}

// pemError is a problem with the file that a key names.
type pemError struct {
	key   string // within its tls section
	cause error
}

func (e *pemError) Error() string { return e.key + ": " + e.cause.Error() }

func (e *pemError) Unwrap() error { return e.cause }

// errorf ends a sentence that starts with the file's path.
func (f pemFile) errorf(format string, args ...any) error {
	return &pemError{f.key, fmt.Errorf("%s %s", f.path, fmt.Sprintf(format, args...))}
}

// pemRepairs undoes what editors and cat do to PEM: byte-order marks, and files joined with no line break between.
var pemRepairs = strings.NewReplacer("\ufeff", "", "----------BEGIN", "-----\n-----BEGIN")

// readPEM returns the files with their text.
func readPEM(files ...pemFile) ([]pemFile, error) {
	files = slices.Clone(files)
	for i, f := range files {
		if info, err := os.Stat(f.path); err == nil && !info.Mode().IsRegular() { // a pipe would block a handshake
			return nil, f.errorf("is not a regular file")
		}
		text, err := readBounded(f.path)
		if err != nil {
			return nil, &pemError{f.key, err}
		}
		files[i].text = text
	}
	return files, nil
}

func (f pemFile) repaired() []byte {
	return []byte(pemRepairs.Replace(string(f.text)))
}

// find returns the first block whose type ends with suffix, or nil.
func (f pemFile) find(suffix string) *pem.Block {
	block, rest := pem.Decode(f.repaired())
	for block != nil && !strings.HasSuffix(block.Type, suffix) {
		block, rest = pem.Decode(rest)
	}
	return block
}

const noCertificate = "holds no PEM certificate; DER, PKCS #12 and Java key stores must be converted"

func parseAuthorities(f pemFile) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(f.repaired()) {
		return nil, f.errorf(noCertificate)
	}
	return pool, nil
}

func identityFiles(certFile, keyFile string) []pemFile {
	return []pemFile{{key: "cert_file", path: certFile}, {key: "key_file", path: keyFile}}
}

// parseIdentity takes what identityFiles names. The result has its Leaf.
func parseIdentity(files []pemFile) (*tls.Certificate, error) {
	chain, key := files[0], files[1]
	first, private := chain.find("CERTIFICATE"), key.find("PRIVATE KEY")
	switch {
	case first == nil:
		return nil, chain.errorf(noCertificate)
	case bytes.Count(chain.text, []byte("-----BEGIN")) > bytes.Count(chain.text, []byte("-----END")):
		return nil, chain.errorf("is cut short")
	case private == nil:
		return nil, key.errorf("holds no PEM private key")
	case private.Type == "ENCRYPTED PRIVATE KEY" || strings.Contains(private.Headers["Proc-Type"], "ENCRYPTED"):
		return nil, key.errorf("is encrypted; make a copy without a passphrase with: openssl pkey -in OLD -out NEW")
	}
	leaf, err := x509.ParseCertificate(first.Bytes)
	if err != nil {
		return nil, chain.errorf("has a broken certificate: %v", err)
	}
	identity, err := tls.X509KeyPair(chain.repaired(), key.repaired())
	if err != nil {
		return nil, key.errorf("does not go with the first certificate in %s: %v", chain.path, err)
	}
	identity.Leaf = leaf
	return &identity, nil
}

// parsePeerIdentity refuses a certificate that other brokers would accept in one direction only.
func parsePeerIdentity(files []pemFile) (*tls.Certificate, error) {
	identity, err := parseIdentity(files)
	if err != nil {
		return nil, err
	}
	uses := identity.Leaf.ExtKeyUsage
	isBoth := slices.Contains(uses, x509.ExtKeyUsageServerAuth) && slices.Contains(uses, x509.ExtKeyUsageClientAuth)
	if len(uses) > 0 && !isBoth && !slices.Contains(uses, x509.ExtKeyUsageAny) {
		return nil, files[0].errorf("needs the extended key usages serverAuth and clientAuth, since a broker is both to the others")
	}
	return identity, nil
}

// inSection puts the path of a tls section, with its dot, before the key that an error of this file starts with.
func inSection(prefix string, err error) error {
	if problem, ok := errors.AsType[*pemError](err); ok {
		return &pemError{prefix + problem.key, problem.cause}
	}
	return err
}
