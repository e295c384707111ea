package floor

import (
	"crypto/tls"
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/bench/rawio"
)

// tlsChunkBytes makes system calls rare, and still fits in the processor's cache.
const tlsChunkBytes = 128 << 10

// shakeHands takes over fd, and holds the loop meanwhile. The socket that it returns blocks.
func shakeHands(fd int, config *tls.Config) (rawio.Socket, *rawio.TLSStream, error) {
	file := os.NewFile(uintptr(fd), "client")
	plain, err := net.FileConn(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return -1, nil, err
	}
	secured := tls.Server(rawio.Carry(plain), config)
	if err := secured.Handshake(); err != nil {
		return -1, nil, errors.Join(err, plain.Close())
	}
	socket, stream, err := rawio.Detach(secured)
	if err != nil {
		return -1, nil, err
	}
	stream.ReadAhead(tlsChunkBytes)
	return socket, stream, unix.SetNonblock(int(socket), false)
}

func (c *conn) receive(room []byte) (int, error) {
	if c.tls != nil {
		return c.tls.Read(room)
	}
	return c.socket.Read(room)
}

func (c *conn) send(p []byte, flags uintptr) (int, error) {
	if c.tls != nil {
		return c.tls.Write(p)
	}
	return c.socket.Write(p, flags)
}

// encryptFile takes the place of sendfile. After a failure the client lacks bytes, and says so.
func (s *server) encryptFile(c *conn, fd int, from, to int64) {
	if s.text == nil {
		s.text = make([]byte, tlsChunkBytes)
	}
	for from < to {
		n, err := unix.Pread(fd, s.text[:min(tlsChunkBytes, to-from)], from)
		if err == nil {
			n, err = c.tls.Write(s.text[:n])
		}
		if err != nil {
			return
		}
		from += int64(n)
	}
}
