package peer

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/penstock-io/penstock/core/config"
)

var (
	errTLS   = errors.New("TLS")
	errNoTLS = errors.New("it does not speak TLS; cluster.peer_tls must be set on all brokers or on none")
)

// secureClient returns raw itself if settings is nil.
func secureClient(raw net.Conn, settings *config.PeerSettings, addr string) (net.Conn, error) {
	if settings == nil {
		return raw, nil
	}
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	return shake(tls.Client(raw, settings.Client(host)))
}

// secureServer returns raw itself if settings is nil.
func secureServer(raw net.Conn, settings *config.PeerSettings) (net.Conn, error) {
	if settings == nil {
		return raw, nil
	}
	return shake(tls.Server(raw, settings.Server()))
}

func shake(conn *tls.Conn) (net.Conn, error) {
	if err := conn.SetDeadline(time.Now().Add(maxSilence)); err != nil {
		return nil, err
	}
	err := conn.Handshake()
	if _, isPlain := errors.AsType[tls.RecordHeaderError](err); isPlain {
		err = errNoTLS
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errTLS, err)
	}
	return conn, nil
}

// bindingOf returns a secret that only the two ends of a TLS connection share, or nothing for a plain one. Proofs cover
// it, so another holder of a certificate cannot stand between two brokers and pass their proofs on.
func bindingOf(conn net.Conn) ([]byte, error) {
	secure, ok := conn.(*tls.Conn)
	if !ok {
		return nil, nil
	}
	state := secure.ConnectionState()
	return state.ExportKeyingMaterial("EXPORTER-Channel-Binding", nil, proofBytes) // RFC 9266
}
