package peer

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newAuthority(t *testing.T) servers.Certificates {
	t.Helper()
	authority, err := servers.WriteCertificates(t.TempDir())
	must(t, err)
	return authority
}

func issue(t *testing.T, authority servers.Certificates, changes ...func(*x509.Certificate)) config.PeerTLS {
	t.Helper()
	files, err := authority.Issue(t.TempDir(), pkix.Name{CommonName: "broker"}, changes...)
	must(t, err)
	return config.PeerTLS{CertFile: files.CertFile, KeyFile: files.KeyFile, CAFile: files.CAFile}
}

func serveWith(t *testing.T, files config.PeerTLS) *Server {
	t.Helper()
	s := listenWith(t, files)
	Serve(s, Transactions, token, double)
	return s
}

// callOnce has the broker with the Server own make a new connection.
func callOnce(t *testing.T, own *Server, token, addr string) error {
	t.Helper()
	c := NewClient[int, int](own, Transactions, token)
	defer c.Close()
	_, err := c.Call(t.Context(), addr, 1)
	return err
}

func TestCallsOverTLSOutlastTheHandshakesAllowance(t *testing.T) {
	authority := newAuthority(t)
	s := listenWith(t, issue(t, authority))
	Serve(s, Archives, token, func(text string, reply func(string)) { reply(text + "!") })
	c := NewClient[string, string](listenWith(t, issue(t, authority)), Archives, token)
	defer c.Close()
	long := strings.Repeat("x", 2*maxHandshakeBytes)
	if got, err := c.Call(t.Context(), s.Addr(), long); err != nil || got != long+"!" {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestBothEndsNeedACertificateAndTheToken(t *testing.T) {
	t.Parallel()
	authority := newAuthority(t)
	good, foreign := issue(t, authority), issue(t, newAuthority(t))
	foreign.CAFile = authority.CAFile
	elsewhere := issue(t, authority, func(c *x509.Certificate) { c.IPAddresses = nil })
	for name, test := range map[string]struct {
		client, server config.PeerTLS
		token, want    string
	}{
		"foreign client": {foreign, good, token, "handshake: "},
		"foreign server": {good, foreign, token, "unknown authority"},
		"another host":   {good, elsewhere, token, "any IP SANs"},
		"another token":  {good, good, "another", "handshake: "},
		"plain server":   {good, config.PeerTLS{}, token, "handshake: TLS: "},
		"plain client":   {config.PeerTLS{}, good, token, "handshake: "},
	} {
		err := callOnce(t, listenWith(t, test.client), test.token, serveWith(t, test.server).Addr())
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}

	anonymous, err := authority.ClientConfig()
	must(t, err)
	conn, err := tls.Dial("tcp", serveWith(t, good).Addr(), anonymous)
	must(t, err)
	defer conn.Close()
	if said, _ := io.ReadAll(conn); len(said) > 0 {
		t.Errorf("a caller with no certificate was told %q", said)
	}
}

func TestProofIsGoodForOneTLSConnectionOnly(t *testing.T) {
	own := serveWith(t, issue(t, newAuthority(t)))
	proxy := impostor(t, func(conn net.Conn) {
		front := tls.Server(conn, own.tls.Server())
		back, err := tls.Dial("tcp", own.Addr(), own.tls.Client("127.0.0.1"))
		if err != nil {
			t.Error(err)
			return
		}
		defer back.Close()
		go func() { _, _ = io.Copy(back, front) }()
		if passed, _ := io.Copy(front, back); passed > int64(len(greeting)+nonceBytes) {
			t.Error("the server welcomed the proxy")
		}
		_ = front.Close()
	})
	if callOnce(t, own, token, proxy) == nil {
		t.Error("the call was answered")
	}
}

func TestBrokersMoveToANewAuthorityWithoutARestart(t *testing.T) {
	first, second := newAuthority(t), newAuthority(t)
	files := []config.PeerTLS{issue(t, first), issue(t, first)}
	brokers := []*Server{serveWith(t, files[0]), serveWith(t, files[1])}
	replace := func(old, renewed config.PeerTLS) {
		must(t, errors.Join(os.Rename(renewed.CertFile, old.CertFile), os.Rename(renewed.KeyFile, old.KeyFile)))
	}
	renewed := []config.PeerTLS{issue(t, second), issue(t, second)}

	must(t, os.Rename(second.CAFile, first.CAFile))
	replace(files[0], renewed[0])
	for from, to := range []int{1, 0} {
		if callOnce(t, brokers[from], token, brokers[to].Addr()) == nil {
			t.Errorf("broker %d reached %d, though one has a certificate of the old authority", from, to)
		}
	}
	replace(files[1], renewed[1])
	for from, to := range []int{1, 0} {
		must(t, callOnce(t, brokers[from], token, brokers[to].Addr()))
	}
}

func TestOnlyStrangersAreDisplaced(t *testing.T) {
	var newest arrivals
	sockets := make([]*socket, maxStrangers+2)
	for i := range sockets {
		conn, _ := net.Pipe()
		sockets[i] = &socket{Conn: conn}
		sockets[i].proved.Store(i == 0)
		newest.admit(sockets[i])
	}
	for i, s := range sockets {
		if isClosed := s.SetDeadline(time.Time{}) != nil; isClosed != (i == 1) {
			t.Errorf("connection %d is closed: %v", i, isClosed)
		}
	}
}

func TestLittleIsReadFromAStranger(t *testing.T) {
	near, far := net.Pipe()
	defer near.Close()
	go func() { _, _ = far.Write(make([]byte, 2*maxHandshakeBytes)) }()
	if read, err := io.ReadAll(&socket{Conn: near}); len(read) != maxHandshakeBytes || !errors.Is(err, errTalkative) {
		t.Errorf("read %d bytes, %v", len(read), err)
	}
}
