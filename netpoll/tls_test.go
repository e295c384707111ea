package netpoll

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestHandshakeReportsTheClientAndPrefersAES128(t *testing.T) {
	eachVersion(t, func(t *testing.T, version uint16) {
		serverConfig, clientConfig := tlsConfigs(t, version)
		serverConfig.ClientAuth = tls.RequireAndVerifyClientCert
		state := newPair(t, clientConfig).shakeHands(serverConfig)
		if state.Version != version || len(state.VerifiedChains) != 1 {
			t.Errorf("version %x with %d verified chains", state.Version, len(state.VerifiedChains))
		}
		// ChaCha20 is the choice of a processor without AES instructions.
		if name := tls.CipherSuiteName(state.CipherSuite); !strings.Contains(name, "AES_128_GCM") && !strings.Contains(name, "CHACHA20") {
			t.Errorf("the cipher is %s", name)
		}
	})
}

func TestHandshakeFailsWithItsCause(t *testing.T) {
	serverConfig, _ := tlsConfigs(t, tls.VersionTLS13)
	// A ClientHello that declares 60,000 bytes, in records of 1,000.
	endless := bytes.Repeat(append([]byte{22, 3, 1, 0x03, 0xe8, 1, 0, 0xea, 0x60}, make([]byte, 996)...), 55)
	for cause, input := range map[string][]byte{
		"does not look like a TLS handshake": []byte("\x00\x00\x00\x20\x00\x12\x00\x03"),
		errBarren.Error():                    endless,
	} {
		_, conn, peer := accept(t)
		go func() { _, _ = peer.Write(input) }()
		if _, err := conn.Handshake(t.Context(), serverConfig); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}

	_, conn, _ := accept(t)
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if _, err := conn.Handshake(ctx, serverConfig); !errors.Is(err, context.Canceled) {
		t.Errorf("with a silent peer: %v", err)
	}
}

func TestTextThatCameWithTheLastFlightIsRead(t *testing.T) {
	serverConfig, clientConfig := tlsConfigs(t, tls.VersionTLS13)
	p := newPair(t, clientConfig)
	go func() {
		var flight []byte
		p.wire.write = func(hello []byte) (int, error) {
			p.wire.write = func(b []byte) (int, error) {
				flight = append(flight, b...)
				return len(b), nil
			}
			return p.wire.Conn.Write(hello)
		}
		_, _ = p.client.Write([]byte("eager"))
		_, _ = p.wire.Conn.Write(flight)
	}()
	_, err := p.conn.Handshake(t.Context(), serverConfig)
	must(t, err)
	p.attach()
	p.expect("eager")
}

func TestLargeRecordsCountAsTLSBytes(t *testing.T) {
	p := connectTLS(t, tls.VersionTLS13)
	p.say("small")
	if p.expect("small"); p.conn.TLSBytes() != 0 {
		t.Errorf("a small record counts as %d bytes", p.conn.TLSBytes())
	}
	for range 20 { // the client's records grow to their full size
		text := string(randomBytes(1, maxRecordText))
		p.say(text)
		p.expect(text)
	}
	if got := p.conn.TLSBytes(); got < 26<<10 || got > 27<<10 {
		t.Errorf("full records count as %d bytes, want 26 KiB", got)
	}
}

func TestRecordsMayArriveAByteAtATime(t *testing.T) {
	eachVersion(t, func(t *testing.T, version uint16) {
		p := connectTLS(t, version)
		for _, b := range p.wire.capture(func() { p.say("one, "); p.say("two") }) {
			before := p.conn.tls.record.fedBytes
			for p.sendRaw([]byte{b}); p.conn.tls.record.fedBytes == before; {
				must(t, p.fill(0))
			}
		}
		if got := string(p.conn.Unread()); got != "one, two" {
			t.Errorf("read %q", got)
		}
	})
}

// The low-water mark must not ask again for what crypto/tls has been fed.
func TestAMessageEndsThoughMostOfItsFirstRecordCameEarly(t *testing.T) {
	_, clientConfig := tlsConfigs(t, tls.VersionTLS13)
	serverConfig := &tls.Config{Certificates: clientConfig.Certificates}
	clientConfig.DynamicRecordSizingDisabled = true
	p := newPair(t, clientConfig)
	p.shakeHands(serverConfig)
	const early = 16_000
	message := string(randomBytes(1, 40_000))
	records := p.wire.capture(func() { p.say(message) })
	for p.sendRaw(records[:early]); p.conn.tls.record.fedBytes < early || p.conn.Readable(len(message)); {
		must(t, p.fill(0))
	}
	if p.conn.lowWater != len(message)-early {
		t.Errorf("the mark is at %d", p.conn.lowWater)
	}
	p.sendRaw(records[early:])
	p.expect(message)
}

func TestCloseNotifyEndsTheInputOfAnOpenSocket(t *testing.T) {
	eachVersion(t, func(t *testing.T, version uint16) {
		p := connectTLS(t, version)
		records := p.wire.capture(func() { p.say("last"); must(t, p.client.CloseWrite()) })
		must(t, p.wire.SetWriteDeadline(time.Time{})) // CloseWrite has let it pass
		p.sendRaw(records)
		if got, err := p.read(5); got != "last" || !errors.Is(err, io.EOF) || !p.conn.HungUp() {
			t.Errorf("read %q, %v; hung up: %v", got, err, p.conn.HungUp())
		}
		p.appendOutput([]byte("answer"))
		p.flushAll()
		must(t, p.conn.Close())
		stream, err := io.ReadAll(p.wire)
		must(t, err)
		if sizes := recordSizes(stream); len(sizes) < 2 || sizes[len(sizes)-2]-sizes[len(sizes)-1] != len("answer")-2 {
			t.Errorf("records of %v bytes do not end with the answer and a two-byte alert", sizes)
		}
	})
}

func TestAForgedRecordEndsTheInputAndTheClientIsTold(t *testing.T) {
	eachVersion(t, func(t *testing.T, version uint16) {
		p := connectTLS(t, version)
		records := p.wire.capture(func() { p.say("good"); p.say("bad") })
		records[len(records)-1] ^= 1
		p.sendRaw(records)
		got, err := p.read(7)
		must(t, p.conn.Close())
		_, clientErr := p.client.Read(make([]byte, 1))
		for _, err := range []error{err, clientErr} {
			if got != "good" || err == nil || !strings.Contains(err.Error(), "bad record MAC") {
				t.Errorf("read %q, %v", got, err)
			}
		}
	})
}

func TestSmallPiecesOfOutputShareFullRecords(t *testing.T) {
	serverConfig, clientConfig := tlsConfigs(t, tls.VersionTLS13)
	serverConfig.DynamicRecordSizingDisabled, serverConfig.SessionTicketsDisabled = true, true
	p := newPair(t, clientConfig)
	p.shakeHands(serverConfig)
	for _, size := range []int{300, 0, 40_000, 5, 400_000, 16_384, 9} {
		p.appendOutput(make([]byte, 30))
		p.conn.Output().Splice(Region{Bytes: make([]byte, size)})
	}
	const overhead = 22
	total := p.conn.PendingBytes()
	want := append(slices.Repeat([]int{maxRecordText + overhead}, total/maxRecordText), total%maxRecordText+overhead)
	stream, done := make([]byte, total+len(want)*overhead), make(chan error)
	go func() { _, err := io.ReadFull(p.wire, stream); done <- err }()
	p.flushAll()
	must(t, <-done)
	if got := recordSizes(stream); !slices.Equal(got, want) {
		t.Errorf("records of %v bytes, want %v", got, want)
	}
}

// mapFile maps a file of zeros.
func mapFile(t testing.TB, size int) (*os.File, []byte) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	must(t, err)
	must(t, file.Truncate(int64(size)))
	mapped, err := unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(unix.Munmap(mapped), file.Close())) })
	return file, mapped
}

func TestAClientThatDoesNotReadHoldsOnePiece(t *testing.T) {
	const size = 50 << 20
	p := connectTLS(t, tls.VersionTLS13)
	file, mapped := mapFile(t, size)
	var pin countedPin
	p.conn.Output().Splice(Region{Pin: &pin, FD: int(file.Fd()), Bytes: mapped})
	total := 0
	for len(p.conn.tls.unsent) == 0 {
		p.conn.writable = true // events stop before the socket is quite full
		sent, err := p.conn.Flush()
		must(t, err)
		if total += sent.Bytes; sent.Bytes > piecesPerFlush*pieceBytes {
			t.Errorf("one Flush sent %d bytes", sent.Bytes)
		}
	}
	if held := p.poller.HeldBytes(); held != sealedBufferBytes || p.conn.PendingBytes() != size {
		t.Errorf("%d bytes held, %d pending", held, p.conn.PendingBytes())
	}
	p.conn.Shrink()
	if held, unsent := p.conn.HeldBytes(), len(p.conn.tls.unsent); held < unsent || held >= 2*unsent {
		t.Errorf("%d bytes held for %d", held, unsent)
	}

	done := make(chan error)
	go func() { _, err := io.CopyN(io.Discard, p.client, size); done <- err }()
	total += p.flushAll()
	must(t, <-done)
	if total != size || pin.released != 1 || p.poller.HeldBytes() != 0 {
		t.Errorf("%d bytes sent, %d releases, %d bytes held", total, pin.released, p.poller.HeldBytes())
	}
}

func TestAFaultInAMappedRegionIsAnError(t *testing.T) {
	eachVersion(t, func(t *testing.T, version uint16) {
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
		for _, size := range []int{100, 1 << 20} { // gathered, and encrypted where it lies
			p := connectTLS(t, version)
			file, mapped := mapFile(t, size)
			must(t, file.Truncate(0))
			var pin countedPin
			p.conn.Output().Splice(Region{Pin: &pin, FD: int(file.Fd()), Bytes: mapped})
			p.await()
			if _, err := p.conn.Flush(); err == nil || !strings.Contains(err.Error(), "mapped region") {
				t.Errorf("Flush: %v", err)
			}
			must(t, p.conn.Close())
			if pin.released != 1 || p.poller.HeldBytes() != 0 {
				t.Errorf("%d releases, %d bytes held", pin.released, p.poller.HeldBytes())
			}
		}
	})
}

// BenchmarkTLSRoundTrip includes the client's share.
func BenchmarkTLSRoundTrip(b *testing.B) {
	p := connectTLS(b, tls.VersionTLS13)
	message := make([]byte, 200)
	b.ReportAllocs()
	for b.Loop() {
		_, err := p.client.Write(message)
		for err == nil && len(p.conn.Unread()) < len(message) {
			err = p.fill(len(message))
		}
		p.appendOutput(p.conn.Unread())
		p.conn.Consume(len(message))
		p.flushAll()
		_, readErr := io.ReadFull(p.client, message)
		must(b, errors.Join(err, readErr))
	}
}
