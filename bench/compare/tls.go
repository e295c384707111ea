package compare

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/penstock-io/penstock/tools/servers"
)

// tlsListeners give each broker a second listener, with one certificate for
// both. The untimed work around a run stays on the first, in plain text.
type tlsListeners struct {
	servers.Certificates
	client                  *tls.Config
	penstockAddr, kafkaAddr string
}

func newTLSListeners(dir string) (*tlsListeners, error) {
	dir, err := filepath.Abs(dir) // the brokers run in directories of their own
	if err != nil {
		return nil, err
	}
	certificates, err := servers.WriteCertificates(dir)
	if err != nil {
		return nil, err
	}
	client, err := certificates.ClientConfig()
	penstockAddr, penstockErr := servers.ReserveAddr()
	kafkaAddr, kafkaErr := servers.ReserveAddr()
	return &tlsListeners{certificates, client, penstockAddr, kafkaAddr}, errors.Join(err, penstockErr, kafkaErr)
}

func (l *tlsListeners) penstockConfig() string {
	return fmt.Sprintf("kafka: {listeners: [{name: tls, listen_addr: %q, tls: {cert_file: %q, key_file: %q}}]}\n",
		l.penstockAddr, l.CertFile, l.KeyFile)
}

// configureKafka holds Kafka to the cipher that Penstock chooses. Its own
// choice is AES-256, which would cost it more.
func (l *tlsListeners) configureKafka(options *servers.KafkaOptions) error {
	key, keyErr := os.ReadFile(l.KeyFile)
	certificate, certificateErr := os.ReadFile(l.CertFile)
	keyStore := filepath.Join(filepath.Dir(l.KeyFile), "keystore.pem")
	options.TLSAddr = l.kafkaAddr
	options.Properties["ssl.keystore.type"] = "PEM"
	options.Properties["ssl.keystore.location"] = keyStore
	options.Properties["ssl.enabled.protocols"] = "TLSv1.3"
	options.Properties["ssl.cipher.suites"] = "TLS_AES_128_GCM_SHA256"
	return errors.Join(keyErr, certificateErr, os.WriteFile(keyStore, append(key, certificate...), 0o600))
}

// tlsEndpoint is a broker's listener with TLS.
type tlsEndpoint struct {
	addr, caFile string
	client       *tls.Config
	agreed       string // the version and the cipher of a handshake with it
}

// probe shakes hands with a listener of a broker that is running.
func (l *tlsListeners) probe(ctx context.Context, addr string) (*tlsEndpoint, error) {
	conn, err := (&tls.Dialer{Config: l.client}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("connect with TLS: %w", err)
	}
	state := conn.(*tls.Conn).ConnectionState()
	agreed := tls.VersionName(state.Version) + " and " + tls.CipherSuiteName(state.CipherSuite)
	return &tlsEndpoint{addr: addr, caFile: l.CAFile, client: l.client, agreed: agreed}, conn.Close()
}

// tlsOf is nil for a target that has no such listener.
func tlsOf(t target) *tlsEndpoint {
	if b, ok := t.(*broker); ok {
		return b.tls
	}
	return nil
}

func (s *session) describeTLS() string {
	var agreed []string
	for _, t := range s.targets {
		if endpoint := tlsOf(t); endpoint != nil {
			agreed = append(agreed, endpoint.agreed)
		}
	}
	return " Handshakes gave " + strings.Join(slices.Compact(agreed), "; ") + "."
}
