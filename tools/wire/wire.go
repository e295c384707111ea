// Package wire is a raw Kafka client for tests and tools. It sends exactly
// the request and version that it is given, and never negotiates, retries or
// reconnects, so what a caller sees is what the broker did.
package wire

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// ClientID is the client id in every request's header.
	ClientID = "wire"
	// DefaultTimeout is a new connection's Timeout.
	DefaultTimeout = time.Minute

	maxResponseBytes = 256 << 20
)

// Conn is one connection to a broker. It is not safe for concurrent use, but
// Close may be called from any goroutine.
type Conn struct {
	// Timeout bounds each write and each read. When it passes, the error
	// wraps os.ErrDeadlineExceeded.
	Timeout time.Duration

	socket    net.Conn
	formatter *kmsg.RequestFormatter
	lastID    int32
	awaited   []awaited // oldest first
}

// awaited is a request that has been sent and not yet answered.
type awaited struct {
	correlationID int32
	response      kmsg.Response // empty, at the request's version
}

// Dial connects to the broker at addr.
func Dial(addr string) (*Conn, error) {
	return over(net.DialTimeout("tcp", addr, DefaultTimeout))
}

// DialTLS is Dial for a listener with TLS.
func DialTLS(addr string, settings *tls.Config) (*Conn, error) {
	return over(tls.DialWithDialer(&net.Dialer{Timeout: DefaultTimeout}, "tcp", addr, settings))
}

func over(socket net.Conn, err error) (*Conn, error) {
	if err != nil {
		return nil, err
	}
	return &Conn{
		Timeout:   DefaultTimeout,
		socket:    socket,
		formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID(ClientID)),
	}, nil
}

// Close closes the connection.
func (c *Conn) Close() error { return c.socket.Close() }

// Do sends req and receives the next response.
func (c *Conn) Do(req kmsg.Request) (kmsg.Response, error) {
	if err := c.Send(req); err != nil {
		return nil, err
	}
	return c.Receive()
}

// Send writes req at the version set on it, without waiting for an answer.
func (c *Conn) Send(req kmsg.Request) error { return c.WriteRaw(c.Frame(req)) }

// Frame encodes req for WriteRaw, so that a caller can split, join or damage
// requests. From now on Receive expects its answer, unless it is a Produce
// with acks=0, which has none.
func (c *Conn) Frame(req kmsg.Request) []byte {
	c.lastID++
	if produce, ok := req.(*kmsg.ProduceRequest); !ok || produce.Acks != 0 {
		c.awaited = append(c.awaited, awaited{c.lastID, req.ResponseKind()})
	}
	return c.formatter.AppendRequest(nil, req, c.lastID)
}

// WriteRaw writes bytes as they are, with no length prefix.
func (c *Conn) WriteRaw(bytes []byte) error {
	if err := c.socket.SetWriteDeadline(time.Now().Add(c.Timeout)); err != nil {
		return err
	}
	_, err := c.socket.Write(bytes)
	return err
}

// Receive reads the answer to the oldest unanswered request. An answer out of
// order, or to no request, is an error. If the broker has closed the
// connection, the error wraps io.EOF or ECONNRESET.
func (c *Conn) Receive() (kmsg.Response, error) {
	frame, err := c.ReadRaw()
	if err != nil {
		return nil, err
	}
	if len(c.awaited) == 0 {
		return nil, errors.New("got a response while none was awaited")
	}
	next := c.awaited[0]
	c.awaited = c.awaited[1:]
	if err := next.decode(frame); err != nil {
		return nil, fmt.Errorf("%s v%d response: %w", kmsg.NameForKey(next.response.Key()), next.response.GetVersion(), err)
	}
	return next.response, nil
}

// Readable reports, without waiting, whether an answer has begun to arrive or the
// connection has ended. It is not for a connection with TLS.
func (c *Conn) Readable() bool {
	socket, err := c.socket.(syscall.Conn).SyscallConn()
	var peeked error
	if err == nil {
		err = socket.Control(func(fd uintptr) {
			_, _, peeked = syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
		})
	}
	return err != nil || !errors.Is(peeked, syscall.EAGAIN)
}

// ReadRaw reads one response, undecoded and without its length prefix. It
// leaves the list of unanswered requests as it is.
func (c *Conn) ReadRaw() ([]byte, error) {
	if err := c.socket.SetReadDeadline(time.Now().Add(c.Timeout)); err != nil {
		return nil, err
	}
	var prefix [4]byte
	if _, err := io.ReadFull(c.socket, prefix[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(prefix[:])
	if size > maxResponseBytes {
		return nil, fmt.Errorf("a response of %d bytes is above the limit of %d", size, maxResponseBytes)
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(c.socket, frame); err != nil {
		return nil, fmt.Errorf("reading a response of %d bytes: %w", size, err)
	}
	return frame, nil
}

func (a awaited) decode(frame []byte) error {
	reader := kbin.Reader{Src: frame}
	if id := reader.Int32(); id != a.correlationID {
		return fmt.Errorf("correlation id is %d, want %d", id, a.correlationID)
	}
	if a.response.Key() == kmsg.ApiVersions.Int16() {
		// A client must be able to read this one before it knows any version:
		// the header never has tags, and a refusal is laid out as version 0.
		if peek := reader; peek.Int16() == kerr.UnsupportedVersion.Code {
			a.response.SetVersion(0)
		}
	} else if a.response.IsFlexible() {
		kmsg.SkipTags(&reader)
	}
	if err := reader.Complete(); err != nil {
		return err
	}
	return a.response.ReadFrom(reader.Src)
}
