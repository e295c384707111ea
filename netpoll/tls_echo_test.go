package netpoll

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"
)

// anySize is as likely to have any number of bits, up to the given one.
func anySize(random *rand.Rand, bits int) int { return 1 + random.IntN(1<<random.IntN(bits+1)) }

// inPieces passes all of b to move in pieces of random sizes, with a pause now and then.
func inPieces(random *rand.Rand, b []byte, move func([]byte) (int, error)) (int, error) {
	for done := 0; done < len(b); {
		n, err := move(b[done:min(len(b), done+anySize(random, 19))])
		if done += n; err != nil {
			return done, err
		}
		if random.IntN(100) == 0 {
			time.Sleep(time.Duration(random.IntN(1000)) * time.Microsecond)
		}
	}
	return len(b), nil
}

func TestRandomTrafficIsEchoedExactly(t *testing.T) {
	eachVersion(t, func(t *testing.T, version uint16) {
		for seed := range uint64(8) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { echoRandomTraffic(t, version, seed) })
		}
	})
}

func echoRandomTraffic(t *testing.T, version uint16, seed uint64) {
	stream := func(n uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, n)) }
	other, err := NewPoller()
	must(t, err)
	e := echo{pair: connectTLS(t, version), random: stream(0), other: other}
	var sent []byte
	for i := range 60 {
		size := anySize(e.random, 22)
		sent = append(binary.BigEndian.AppendUint32(sent, uint32(4+size)), randomBytes(byte(i), size)...)
	}

	cuts, received, done := stream(1), make([]byte, len(sent)), make(chan error, 2)
	e.wire.write = func(b []byte) (int, error) { return inPieces(cuts, b, e.wire.Conn.Write) }
	go func(client *tls.Conn) {
		_, err := inPieces(stream(2), sent, client.Write)
		done <- err
	}(e.client)
	go func(client *tls.Conn) {
		_, err := inPieces(stream(3), received, client.Read)
		done <- err
	}(e.client)

	e.serve(len(sent))
	must(t, errors.Join(<-done, <-done))
	if !bytes.Equal(received, sent) {
		t.Error("the echo differs")
	}
	if held := e.poller.HeldBytes(); held != 0 {
		t.Errorf("an idle connection holds %d bytes", held)
	}
	must(t, e.client.CloseWrite())
	if _, err := e.read(1); !errors.Is(err, io.EOF) {
		t.Errorf("the input ended with %v", err)
	}
	if e.other != other {
		e.move()
	}
	must(t, other.Close())
}

// echo serves as a broker does: it acts only on events, and stops reading while
// it has much to send. At random it shrinks, and moves to another poller.
type echo struct {
	*pair
	random *rand.Rand
	other  *Poller
}

func (e *echo) serve(total int) {
	for echoed := 0; echoed < total; {
		busy := e.conn.PendingBytes() < 1<<20 && e.takeInput()
		full := e.conn.PendingBytes() >= 1<<20
		if !busy || e.random.IntN(3) == 0 {
			sent, err := e.conn.Flush()
			must(e.t, err)
			echoed += sent.Bytes
		}
		idle := e.conn.PendingBytes() == 0
		switch choice := e.random.IntN(20); {
		case choice == 0:
			e.conn.Shrink()
		case choice == 1 && idle:
			e.move()
		case !busy && (!full || !idle) && echoed < total:
			e.await()
		}
		if held := e.poller.HeldBytes(); held != e.conn.HeldBytes() || held < len(e.conn.Unread()) || e.other.HeldBytes() != 0 {
			e.t.Fatalf("the pollers hold %d and %d bytes, the connection %d", held, e.other.HeldBytes(), e.conn.HeldBytes())
		}
	}
	e.flushAll()
}

// takeInput answers one message, or reads once, if it can.
func (e *echo) takeInput() bool {
	unread, want := e.conn.Unread(), 0
	if len(unread) >= 4 {
		want = int(binary.BigEndian.Uint32(unread))
	}
	if want > 0 && len(unread) >= want {
		cut := e.random.IntN(want + 1)
		e.appendOutput(unread[:cut])
		e.conn.Output().Splice(Region{Pin: heldInput{e.poller, e.conn.Hold()}, FD: NoFile, Bytes: unread[cut:want]})
		e.conn.Consume(want)
		return true
	}
	if !e.conn.Readable(want) {
		return false
	}
	most := e.conn.HeldBytes() + e.conn.Growth(want)
	_, err := e.conn.Fill(want)
	must(e.t, err)
	if held := e.conn.HeldBytes(); held > most {
		e.t.Fatalf("%d bytes held, where Growth promised at most %d", held, most)
	}
	return true
}

func (e *echo) move() {
	e.conn.Detach()
	e.poller, e.other = e.other, e.poller
	e.attach()
}

type heldInput struct {
	poller *Poller
	buffer *Buffer
}

func (h heldInput) Release() { h.poller.Release(h.buffer) }
