package gateway

import (
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// socket is a TCP connection that reads and writes with raw system calls. They cannot block, and announcing them to the
// runtime, as net does, is about a seventh of the cost of a publish.
type socket struct {
	net.Conn   // not the TCPConn, whose other reads and writes would see a deadline that has been put off
	tcp        *net.TCPConn
	raw        syscall.RawConn
	recv, send transfer
	drained    bool // the last read took all that there was
}

// transfer is one direction's call in progress.
type transfer struct {
	trap     uintptr
	attempt  func(fd uintptr) (done bool) // t.try, bound once
	deadline lazyDeadline
	bytes    []byte
	moved    uintptr
	errno    unix.Errno
}

func newSocket(tcp *net.TCPConn) *socket {
	s := &socket{Conn: tcp, tcp: tcp, recv: transfer{trap: unix.SYS_RECVFROM}, send: transfer{trap: unix.SYS_SENDTO}}
	s.raw, _ = tcp.SyscallConn() // it fails only for a nil connection
	s.recv.attempt, s.send.attempt = s.recv.try, s.send.try
	s.recv.deadline.arm, s.send.deadline.arm = tcp.SetReadDeadline, tcp.SetWriteDeadline
	return s
}

func (t *transfer) try(fd uintptr) bool {
	t.moved, _, t.errno = unix.RawSyscall6(t.trap, fd, uintptr(unsafe.Pointer(&t.bytes[0])), uintptr(len(t.bytes)), unix.MSG_NOSIGNAL, 0, 0)
	return t.errno != unix.EAGAIN
}

// run moves some of p, which is not empty, once whenReady finds that the socket allows it.
func (t *transfer) run(p []byte, whenReady func(func(uintptr) bool) error) (int, error) {
	t.bytes = p
	err := whenReady(t.attempt)
	for errors.Is(err, os.ErrDeadlineExceeded) && t.deadline.catchUp() {
		err = whenReady(t.attempt)
	}
	switch t.bytes = nil; {
	case err != nil:
		return 0, err
	case t.errno != 0:
		return 0, os.NewSyscallError("socket", t.errno)
	}
	return int(t.moved), nil
}

func (s *socket) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if s.drained {
		// A read now would find nothing. On a busy gateway, more has often come once the others have had their turn.
		runtime.Gosched()
	}
	n, err := s.recv.run(p, s.raw.Read)
	if s.drained = n < len(p); n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (s *socket) Write(p []byte) (written int, err error) {
	for written < len(p) {
		n, err := s.send.run(p[written:], s.raw.Write)
		if err != nil {
			return written, err
		}
		written += n
	}
	return written, nil
}

func (s *socket) SetReadDeadline(at time.Time) error  { return s.recv.deadline.set(at) }
func (s *socket) SetWriteDeadline(at time.Time) error { return s.send.deadline.set(at) }

func (s *socket) SetDeadline(at time.Time) error {
	return errors.Join(s.SetReadDeadline(at), s.SetWriteDeadline(at))
}
