package netpoll

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// Listener accepts connections for pollers, on a goroutine of the caller's.
type Listener struct {
	tcp *net.TCPListener
}

// Listen opens a TCP listener on a host:port address.
func Listen(addr string) (*Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, err
	}
	tcp, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, err
	}
	return &Listener{tcp: tcp}, nil
}

// Addr is the address that the listener is bound to.
func (l *Listener) Addr() string { return l.tcp.Addr().String() }

// Accept blocks until a peer connects, and returns a connection that belongs to
// no poller yet. After Close the error is net.ErrClosed.
func (l *Listener) Accept() (*Conn, error) {
	tcp, err := l.tcp.AcceptTCP()
	if err != nil {
		return nil, err
	}
	// The duplicate keeps the socket, already non-blocking and without Nagle's
	// delay, while closing the original takes it out of the runtime's poller.
	fd, err := duplicate(tcp)
	if err := errors.Join(err, tcp.Close()); err != nil {
		return nil, fmt.Errorf("take over connection: %w", err)
	}
	return &Conn{fd: fd, Local: addrPort(tcp.LocalAddr()), Remote: addrPort(tcp.RemoteAddr())}, nil
}

func duplicate(socket syscall.Conn) (fd int, err error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	controlErr := raw.Control(func(original uintptr) {
		fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0)
	})
	return fd, errors.Join(err, controlErr)
}

func addrPort(addr net.Addr) netip.AddrPort {
	both := addr.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(both.Addr().Unmap(), both.Port())
}

// Close stops the listener. Accepted connections stay open.
func (l *Listener) Close() error { return l.tcp.Close() }
