package netpoll

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"net"
	"testing"
	"time"
)

// patience is how long a test waits for an event before it calls it lost.
const patience = time.Minute

// tlsConfigs returns a server's configuration, and that of a client that trusts it.
func tlsConfigs(t testing.TB, version uint16) (server, client *tls.Config) {
	t.Helper()
	public, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{DNSNames: []string{"broker"}, NotAfter: time.Now().AddDate(1, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	must(t, err)
	leaf, err := x509.ParseCertificate(der)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(leaf)
	certificates := []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}
	return &tls.Config{Certificates: certificates, ClientCAs: roots},
		&tls.Config{Certificates: certificates, RootCAs: roots, ServerName: "broker", MinVersion: version, MaxVersion: version}
}

func eachVersion(t *testing.T, test func(t *testing.T, version uint16)) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		t.Run(tls.VersionName(version), func(t *testing.T) { test(t, version) })
	}
}

// wire is a client's socket, whose writes a test can keep back or cut up.
type wire struct {
	net.Conn
	write func([]byte) (int, error) // nil: straight to the socket
}

func (w *wire) Write(b []byte) (int, error) {
	if w.write != nil {
		return w.write(b)
	}
	return w.Conn.Write(b)
}

// capture returns the records that send makes, and sends none of them.
func (w *wire) capture(send func()) (records []byte) {
	w.write = func(b []byte) (int, error) {
		records = append(records, b...)
		return len(b), nil
	}
	send()
	w.write = nil
	return records
}

// pair is an attached connection and its client, after their handshake.
type pair struct {
	t      testing.TB
	poller *Poller
	conn   *Conn
	client *tls.Conn
	wire   *wire
	woken  bool
}

func connectTLS(t testing.TB, version uint16) *pair {
	t.Helper()
	serverConfig, clientConfig := tlsConfigs(t, version)
	p := newPair(t, clientConfig)
	p.shakeHands(serverConfig)
	return p
}

func newPair(t testing.TB, clientConfig *tls.Config) *pair {
	t.Helper()
	poller, conn, peer := accept(t)
	p := &pair{t: t, poller: poller, conn: conn, wire: &wire{Conn: peer}}
	p.client = tls.Client(p.wire, clientConfig)
	return p
}

func (p *pair) shakeHands(serverConfig *tls.Config) tls.ConnectionState {
	p.t.Helper()
	clientErr := make(chan error, 1)
	go func() { clientErr <- p.client.Handshake() }()
	state, err := p.conn.Handshake(p.t.Context(), serverConfig)
	must(p.t, errors.Join(err, <-clientErr))
	p.attach()
	return state
}

func (p *pair) attach() { must(p.t, p.conn.Attach(p.poller, func() { p.woken = true })) }

// await returns after the connection's next event.
func (p *pair) await() {
	p.t.Helper()
	for began := time.Now(); !p.woken; p.poller.Dispatch() {
		if time.Since(began) > patience {
			p.t.Fatal("no event came")
		}
		p.poller.Wait(time.Second)
	}
	p.woken = false
}

func (p *pair) fill(want int) error {
	p.t.Helper()
	for !p.conn.Readable(want) {
		p.await()
	}
	_, err := p.conn.Fill(want)
	return err
}

// read returns a copy of the next n bytes, or of those before an error.
func (p *pair) read(n int) (text string, err error) {
	p.t.Helper()
	for len(p.conn.Unread()) < n && err == nil {
		err = p.fill(n)
	}
	unread := p.conn.Unread()
	text = string(unread[:min(n, len(unread))])
	p.conn.Consume(len(text))
	return text, err
}

func (p *pair) expect(want string) {
	p.t.Helper()
	if got, err := p.read(len(want)); got != want || err != nil {
		p.t.Fatalf("read %.40q, %v; want %.40q", got, err, want)
	}
}

// flushAll returns the sum of what was sent.
func (p *pair) flushAll() (total int) {
	p.t.Helper()
	for {
		sent, err := p.conn.Flush()
		must(p.t, err)
		if total += sent.Bytes; p.conn.PendingBytes() == 0 {
			return total
		}
		p.await()
	}
}

func (p *pair) appendOutput(text []byte) {
	out := p.conn.Output()
	out.Bytes = append(out.Bytes, text...)
}

func (p *pair) say(text string) {
	_, err := p.client.Write([]byte(text))
	must(p.t, err)
}

func (p *pair) sendRaw(b []byte) {
	_, err := p.wire.Conn.Write(b)
	must(p.t, err)
}

// recordSizes are those of the records that lie end to end in stream.
func recordSizes(stream []byte) (sizes []int) {
	for len(stream) > 0 {
		size := recordHeaderBytes + int(binary.BigEndian.Uint16(stream[3:]))
		sizes, stream = append(sizes, size), stream[size:]
	}
	return sizes
}
