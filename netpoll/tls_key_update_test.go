package netpoll

import (
	"bufio"
	"crypto/tls"
	"io"
	"os/exec"
	"testing"
)

// crypto/tls answers a key update and never asks for one, so the client is OpenSSL's.
func TestKeyUpdatesAreAnswered(t *testing.T) {
	poller, err := NewPoller()
	must(t, err)
	listener, err := Listen("127.0.0.1:0")
	must(t, err)
	client := exec.CommandContext(t.Context(), "openssl", "s_client", "-tls1_3", "-brief", "-connect", listener.Addr())
	commands, err := client.StdinPipe()
	must(t, err)
	output, err := client.StdoutPipe()
	must(t, err)
	must(t, client.Start())
	conn, err := listener.Accept()
	must(t, err)
	serverConfig, _ := tlsConfigs(t, tls.VersionTLS13)
	_, err = conn.Handshake(t.Context(), serverConfig)
	must(t, err)
	p := &pair{t: t, poller: poller, conn: conn}
	p.attach()

	lines := bufio.NewReader(output)
	for range 3 {
		_, err := io.WriteString(commands, "K\n") // update my keys, and ask the peer to do the same
		must(t, err)
		for conn.PendingBytes() == 0 {
			must(t, p.fill(0))
		}
		if sent := p.flushAll(); sent != 0 || conn.HeldBytes() != 0 {
			t.Errorf("the answer counted as %d bytes of text, and left %d held", sent, conn.HeldBytes())
		}
		_, err = io.WriteString(commands, "ping\n")
		must(t, err)
		p.expect("ping\n")
		p.appendOutput([]byte("pong\n"))
		p.flushAll()
		if line, err := lines.ReadString('\n'); line != "pong\n" {
			t.Fatalf("the client read %q, %v", line, err)
		}
	}
	must(t, conn.Close())
	must(t, client.Wait()) // it fails on an end without close_notify
	must(t, listener.Close())
	must(t, poller.Close())
}
