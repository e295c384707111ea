package netpoll

import (
	"strings"
	"testing"
)

func TestHeldBytesFollowEveryBuffer(t *testing.T) {
	poller, conn, peer := accept(t)
	p := &pair{t: t, poller: poller, conn: conn, wire: &wire{Conn: peer}}
	p.attach()
	check := func(when string, want int) {
		t.Helper()
		if all, own := poller.HeldBytes(), conn.HeldBytes(); all != want || own != want {
			t.Fatalf("%s: the poller holds %d bytes and the connection %d, want %d", when, all, own, want)
		}
	}
	check("idle", 0)

	const declared = 1_000_000
	for p.sendRaw([]byte("half")); len(conn.Unread()) < 4; {
		must(t, p.fill(0))
	}
	check("reading", readBufferBytes)
	if small, large := conn.Growth(100), conn.Growth(declared); small != 0 || large != 1<<20-readBufferBytes {
		t.Errorf("growth of %d and %d", small, large)
	}
	conn.Shrink()
	check("shrunk", 4)

	conn.Detach()
	if held := poller.HeldBytes(); held != 0 {
		t.Errorf("a detached connection left %d bytes", held)
	}
	p.attach()
	check("attached again", 4)

	_, err := conn.Fill(declared)
	must(t, err)
	check("grown", 1<<20)
	held := conn.Hold()
	conn.Shrink()
	p.expect("half")
	check("consumed but held", 1<<20)

	p.appendOutput([]byte(strings.Repeat("x", 1000)))
	out := conn.Output()
	out.Splice(Region{Bytes: make([]byte, 300)})
	out.Splice(Region{Pin: new(countedPin), FD: NoFile, Bytes: make([]byte, 5000)})
	check("with output", 1<<20+cap(out.Bytes)+300)

	must(t, conn.Close())
	check("closed", 1<<20)
	poller.Release(held)
	check("released", 0)
}
