package netpoll

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect returns both ends of a loopback connection, the first one attached.
func connect(t *testing.T) (*Poller, *Conn, net.Conn) {
	t.Helper()
	poller, conn, peer := accept(t)
	must(t, conn.Attach(poller, func() {}))
	return poller, conn, peer
}

func accept(t testing.TB) (*Poller, *Conn, net.Conn) {
	t.Helper()
	poller, err := NewPoller()
	must(t, err)
	listener, err := Listen("127.0.0.1:0")
	must(t, err)
	peer, err := net.Dial("tcp", listener.Addr())
	must(t, err)
	conn, err := listener.Accept()
	must(t, err)
	t.Cleanup(func() {
		_ = peer.Close() // some tests have closed it
		must(t, errors.Join(conn.Close(), listener.Close(), poller.Close()))
	})
	return poller, conn, peer
}

func poll(p *Poller) {
	p.Wait(Forever)
	p.Dispatch()
}

func randomBytes(seed byte, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b)
	return b
}

type countedPin struct{ released int }

func (p *countedPin) Release() { p.released++ }

func TestMessagesOfEverySizeArriveWholeAndHeldOnesStayIntact(t *testing.T) {
	poller, conn, peer := connect(t)
	var messages [][]byte
	for i, size := range []int{1, 100, 60_000, 70_000, 3, 130_000, 600_000, 5, 2 << 20, 9 << 20, 17} {
		messages = append(messages, append(binary.BigEndian.AppendUint32(nil, uint32(size+4)), randomBytes(byte(i), size)...))
	}
	go func() {
		_, _ = peer.Write(bytes.Join(messages, nil))
		_ = peer.Close()
	}()

	var received [][]byte
	for {
		unread, want := conn.Unread(), 0
		if len(unread) >= 4 {
			want = int(binary.BigEndian.Uint32(unread))
		}
		if want > 0 && len(unread) >= want {
			conn.Hold()
			received = append(received, unread[:want])
			conn.Consume(want)
			continue
		}
		for !conn.Readable(want) {
			poll(poller)
		}
		_, err := conn.Fill(want)
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
	}
	if len(received) != len(messages) {
		t.Fatalf("got %d messages, want %d", len(received), len(messages))
	}
	for i := range messages {
		if !bytes.Equal(received[i], messages[i]) {
			t.Errorf("message %d differs", i)
		}
	}
}

func TestADeclaredSizeAloneReservesLittleMemory(t *testing.T) {
	poller, conn, peer := connect(t)
	_, err := peer.Write([]byte("x"))
	must(t, err)
	for !conn.Readable(0) {
		poll(poller)
	}
	_, err = conn.Fill(100 << 20)
	must(t, err)
	if size := len(conn.in.bytes); size > believedBytes {
		t.Errorf("one byte reserved %d", size)
	}
}

func TestOutputSurvivesAFullSocketAndReleasesEachPinOnce(t *testing.T) {
	poller, conn, peer := connect(t)
	content := randomBytes(1, 8<<20)
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, content, 0o600))
	file, err := os.Open(path)
	must(t, err)
	defer func() { must(t, file.Close()) }()

	var (
		want       []byte
		pin        countedPin
		largeBytes int
	)
	const regions = 1500 // more than one gathered write takes
	random, out := rand.New(rand.NewPCG(1, 2)), conn.Output()
	for i := range regions {
		text := randomBytes(byte(i), random.IntN(3)*20)
		size := 1 + random.IntN(2000)
		if i > 1200 && i%10 == 0 {
			size = sendfileMinBytes + random.IntN(1<<20)
			largeBytes += size
		}
		at := random.IntN(len(content) - size)
		out.Bytes = append(out.Bytes, text...)
		out.Splice(Region{Pin: &pin, FD: int(file.Fd()), Position: int64(at), Bytes: content[at : at+size]})
		want = append(append(want, text...), content[at:at+size]...)
	}

	poll(poller)
	total, err := conn.Flush()
	must(t, err)
	if conn.PendingBytes() == 0 {
		t.Fatal("the socket took everything, so back-pressure went untested")
	}
	got := make(chan []byte)
	go func() {
		b := make([]byte, len(want))
		n, _ := io.ReadFull(peer, b)
		got <- b[:n]
	}()
	for conn.PendingBytes() > 0 {
		poll(poller)
		sent, err := conn.Flush()
		must(t, err)
		total.Bytes += sent.Bytes
		total.SendfileBytes += sent.SendfileBytes
	}
	if !bytes.Equal(<-got, want) || total.Bytes != len(want) {
		t.Errorf("sent %d of %d bytes, or the wrong ones", total.Bytes, len(want))
	}
	if total.SendfileBytes < largeBytes*9/10 || total.SendfileBytes > largeBytes {
		t.Errorf("sendfile carried %d bytes; the large regions have %d", total.SendfileBytes, largeBytes)
	}
	if pin.released != regions {
		t.Errorf("%d pins released, want %d", pin.released, regions)
	}
}

func TestDroppedOutputReleasesItsPins(t *testing.T) {
	_, conn, _ := connect(t)
	var pin countedPin
	conn.Output().Splice(Region{Pin: &pin, Bytes: []byte("unsent")})
	conn.dropOutput()
	if pin.released != 1 {
		t.Errorf("%d releases, want 1", pin.released)
	}
}

func TestEveryWakeEndsAWait(t *testing.T) {
	poller, err := NewPoller()
	must(t, err)
	defer func() { must(t, poller.Close()) }()
	for range 3 {
		go poller.Wake()
		for began := time.Now(); poller.ready == 0; poller.Wait(time.Second) {
			if time.Since(began) > time.Minute {
				t.Fatal("the wake-up was lost")
			}
		}
		poller.Dispatch()
	}
}

func TestAFlushEndsAfterATurnsShareAndIsResumed(t *testing.T) {
	poller, conn, peer := connect(t)
	want := randomBytes(1, 16*flushBytes)
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, want, 0o600))
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	conn.Output().Splice(Region{Pin: new(countedPin), FD: int(file.Fd()), Bytes: want})

	got, read := make([]byte, len(want)), make(chan error)
	go func() {
		_, err := io.ReadFull(peer, got)
		read <- err
	}()
	for conn.PendingBytes() > 0 {
		poll(poller)
		sent, err := conn.Flush()
		if must(t, err); sent.Bytes >= 2*flushBytes {
			t.Fatalf("one flush sent %d bytes", sent.Bytes)
		}
	}
	if must(t, <-read); !bytes.Equal(got, want) {
		t.Error("the bytes differ")
	}
}
