package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"time"
)

const (
	httpTLSPrefix  = "tls."
	adminTLSPrefix = "admin.tls."
	peerTLSPrefix  = clusterPrefix + "peer_tls."
)

func (t *TLSServer) keys(prefix string) []key {
	return []key{
		{path: prefix + "cert_file", value: credentialsPathValue(&t.CertFile)},
		{path: prefix + "key_file", value: credentialsPathValue(&t.KeyFile)},
		{path: prefix + "client_ca_file", value: credentialsPathValue(&t.ClientCAFile)},
	}
}

func (t *PeerTLS) keys() []key {
	return []key{
		{path: peerTLSPrefix + "cert_file", value: credentialsPathValue(&t.CertFile)},
		{path: peerTLSPrefix + "key_file", value: credentialsPathValue(&t.KeyFile)},
		{path: peerTLSPrefix + "ca_file", value: credentialsPathValue(&t.CAFile)},
	}
}

// checkTLSServer refuses half a section: an operator who names any file must not get plain text.
func (l *loader) checkTLSServer(t TLSServer, prefix string) {
	keys := t.keys(prefix)
	l.needs(keys, prefix, "cert_file", "key_file")
	l.needs(keys, prefix, "key_file", "cert_file")
	l.needs(keys, prefix, "client_ca_file", "cert_file")
}

func (l *loader) checkPeerTLS() {
	t := l.cfg.Cluster.PeerTLS
	l.needs(t.keys(), peerTLSPrefix, "cert_file", "key_file")
	l.needs(t.keys(), peerTLSPrefix, "cert_file", "ca_file")
	l.needs(t.keys(), peerTLSPrefix, "key_file", "cert_file")
	l.needs(t.keys(), peerTLSPrefix, "ca_file", "cert_file")
	if l.cfg.Auth.Enabled && !t.Enabled() {
		l.notice(plainPeers)
	}
}

const plainPeers = "auth is enabled, but calls between brokers are not encrypted, so whoever controls the network " +
	"between them can read and alter those calls; set cluster.peer_tls."

// checkCertificates reads the TLS files of the listeners, and those for other brokers, etcd, Valkey and tokens.
func (l *loader) checkCertificates() {
	for _, listener := range l.listeners() {
		t, prefix := listener.tls, listener.prefix+"tls."
		l.checkIdentity(prefix, t.CertFile, t.KeyFile, parseIdentity)
		l.checkAuthorities(prefix+"client_ca_file", t.ClientCAFile)
	}
	l.checkAuthorities(oauthPrefix+"ca_file", l.cfg.Auth.OAuth.CAFile)
	if l.cfg.Bus.Type != BusLocal {
		return
	}
	peers := l.cfg.Cluster.PeerTLS
	l.checkIdentity(peerTLSPrefix, peers.CertFile, peers.KeyFile, parsePeerIdentity)
	l.checkAuthorities(peerTLSPrefix+"ca_file", peers.CAFile)
	checkClient := func(prefix string, t TLSClient) {
		l.checkIdentity(prefix, t.CertFile, t.KeyFile, parseIdentity)
		l.checkAuthorities(prefix+"ca_file", t.CAFile)
	}
	checkClient(bufferPrefix+"tls.", l.cfg.Storage.WriteBuffer.TLS)
	checkClient(clusterPrefix+"tls.", l.cfg.Cluster.TLS)
}

func (l *loader) checkIdentity(prefix, certFile, keyFile string, parse func([]pemFile) (*tls.Certificate, error)) {
	if certFile == "" {
		return
	}
	identity, err := readIdentity(certFile, keyFile, parse)
	if err != nil {
		l.failFile(inSection(prefix, err))
		return
	}
	// Not an error: a renewal that is under way needs no restart.
	if leaf, now := identity.Leaf, time.Now(); now.Before(leaf.NotBefore) || now.After(leaf.NotAfter) {
		l.notice(fmt.Sprintf("The certificate of %scert_file is valid only from %s to %s, so it will be refused.",
			prefix, leaf.NotBefore.Format(time.RFC3339), leaf.NotAfter.Format(time.RFC3339)))
	}
}

func (l *loader) checkAuthorities(key, path string) {
	_, err := readAuthorities(key, path)
	l.failFile(err)
}

func (l *loader) failFile(err error) {
	if problem, ok := errors.AsType[*pemError](err); ok {
		l.fail(l.origins[problem.key], "%v", problem)
	}
}
