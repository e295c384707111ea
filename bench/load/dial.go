package load

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/penstock-io/penstock/bench/rawio"
)

// saslVersion is the last version of SaslHandshake and SaslAuthenticate without tags in its header.
const saslVersion = 1

// dialer opens the connections that bypass the ordinary client. The zero value uses neither TLS nor a login.
type dialer struct {
	tls        *tls.Config
	mechanisms []sasl.Mechanism // best first
}

// dialerLike secures its connections as client does.
func dialerLike(client *kgo.Client) (d dialer) {
	d.tls, _ = client.OptValue(kgo.DialTLSConfig).(*tls.Config)
	d.mechanisms, _ = client.OptValue(kgo.SASL).([]sasl.Mechanism)
	return d
}

// dial returns a connection that has logged in.
func (d dialer) dial(ctx context.Context, addr string) (conn net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, stallLimit)
	defer cancel()
	if len(d.mechanisms) == 0 {
		return d.open(ctx, addr)
	}
	for _, mechanism := range d.mechanisms {
		if conn, err = d.open(ctx, addr); err != nil {
			return nil, err
		}
		if err = logIn(ctx, &fetcher{conn: conn}, addr, mechanism); err == nil {
			return conn, nil
		}
		_ = conn.Close() // a broker hangs up on a refusal anyway
		if !errors.Is(err, kerr.UnsupportedSaslMechanism) {
			break
		}
	}
	return nil, fmt.Errorf("log in at %s: %w", addr, err)
}

func (d dialer) open(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil || d.tls == nil {
		return conn, err
	}
	config := d.tls.Clone()
	config.DynamicRecordSizingDisabled = true
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(addr) // it has just been dialled
	}
	secured := tls.Client(rawio.Carry(conn), config)
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("TLS with %s: %w", addr, err), conn.Close())
	}
	return secured, nil
}

func logIn(ctx context.Context, f *fetcher, addr string, mechanism sasl.Mechanism) error {
	chosen := kmsg.SASLHandshakeResponse{Version: saslVersion}
	if err := f.call(&kmsg.SASLHandshakeRequest{Version: saslVersion, Mechanism: mechanism.Name()}, &chosen); err != nil {
		return err
	}
	if err := kerr.ErrorForCode(chosen.ErrorCode); err != nil {
		return err
	}
	session, message, err := mechanism.Authenticate(ctx, addr)
	for done := false; err == nil && (!done || len(message) > 0); {
		answer := kmsg.SASLAuthenticateResponse{Version: saslVersion}
		if err := f.call(&kmsg.SASLAuthenticateRequest{Version: saslVersion, SASLAuthBytes: message}, &answer); err != nil {
			return err
		}
		if message, err = nil, kerr.ErrorForCode(answer.ErrorCode); err == nil && !done {
			done, message, err = session.Challenge(answer.SASLAuthBytes)
		}
	}
	return err
}
