// Package rawio is the I/O layer of the load generator and the floor: TCP
// descriptors outside Go's poller, and system calls that skip the scheduler.
//
// It shares no code with the broker, so that a change there cannot move the
// yardstick. Its plain reads, writes and polls never allocate.
package rawio

import (
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Socket is a TCP socket's descriptor.
type Socket int

// Adopt duplicates the descriptor of a connection or listener. Closing the
// original then takes the socket out of Go's poller.
func Adopt(conn syscall.Conn) (Socket, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return -1, err
	}
	fd := -1
	controlErr := raw.Control(func(original uintptr) {
		fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0)
	})
	return Socket(fd), errors.Join(controlErr, err)
}

// Read fills p with what has arrived. It returns 0 if nothing has, and io.EOF
// once the peer has closed.
func (s Socket) Read(p []byte) (int, error) {
	return s.receive(unsafe.Pointer(&p[0]), len(p), 0)
}

// Discard is Read without the copy: it drops up to n bytes inside the kernel.
func (s Socket) Discard(n int) (int, error) {
	return s.receive(nil, n, unix.MSG_TRUNC)
}

func (s Socket) receive(p unsafe.Pointer, size int, flags uintptr) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(s), uintptr(p), uintptr(size), flags|unix.MSG_DONTWAIT, 0, 0)
	if errno == 0 && n == 0 {
		return 0, io.EOF
	}
	return count(n, errno)
}

// Write sends as much of p as the socket takes, which may be nothing. The
// flags are those of send(2).
func (s Socket) Write(p []byte, flags uintptr) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(s),
		uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), flags|unix.MSG_NOSIGNAL, 0, 0)
	return count(n, errno)
}

// SendFile sends up to n bytes of a file, and moves position past them.
func (s Socket) SendFile(fd int, position *int64, n int) error {
	sent, _, errno := unix.RawSyscall6(unix.SYS_SENDFILE, uintptr(s), uintptr(fd), uintptr(unsafe.Pointer(position)), uintptr(n), 0, 0)
	_, err := count(sent, errno)
	return err
}

// Close releases the socket, which also removes it from its Poller.
func (s Socket) Close() error { return unix.Close(int(s)) }

// WriteAt writes all of p to a file. The caller keeps its P meanwhile, which
// spares it the wake-ups of the runtime's monitor.
func WriteAt(fd int, p []byte, position int64) error {
	for len(p) > 0 {
		written, _, errno := unix.RawSyscall6(unix.SYS_PWRITE64, uintptr(fd),
			uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), uintptr(position), 0, 0)
		n, err := count(written, errno)
		if err != nil {
			return err
		}
		p, position = p[n:], position+int64(n)
	}
	return nil
}

// count reads a system call's result, taking "try again" as no progress.
func count(n uintptr, errno syscall.Errno) (int, error) {
	switch errno {
	case 0:
		return int(n), nil
	case unix.EAGAIN, unix.EINTR:
		return 0, nil
	default:
		return 0, errno
	}
}

// Poller is a level-triggered epoll set. Each event's Fd field holds the token
// that its socket was added with.
type Poller struct {
	fd     int
	events [256]unix.EpollEvent
}

// NewPoller returns an empty set.
func NewPoller() (*Poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("create epoll set: %w", err)
	}
	return &Poller{fd: fd}, nil
}

// Add starts watching s for input.
func (p *Poller) Add(s Socket, token int32) error {
	return unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, int(s), &unix.EpollEvent{Events: unix.EPOLLIN, Fd: token})
}

// WatchOutput sets whether room to write is an event too.
func (p *Poller) WatchOutput(s Socket, token int32, on bool) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN, Fd: token}
	if on {
		event.Events |= unix.EPOLLOUT
	}
	return unix.EpollCtl(p.fd, unix.EPOLL_CTL_MOD, int(s), &event)
}

// Wait returns the ready sockets; the slice is valid until the next call. The
// caller keeps its P while it waits, so the timeout must be short.
func (p *Poller) Wait(timeoutMs int) ([]unix.EpollEvent, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd),
		uintptr(unsafe.Pointer(&p.events[0])), uintptr(len(p.events)), uintptr(timeoutMs), 0, 0)
	ready, err := count(n, errno)
	return p.events[:ready], err
}

// WaitPrecisely is Wait with a timeout below a millisecond. It needs Linux 5.11.
func (p *Poller) WaitPrecisely(timeout time.Duration) ([]unix.EpollEvent, error) {
	limit := unix.NsecToTimespec(timeout.Nanoseconds())
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT2, uintptr(p.fd),
		uintptr(unsafe.Pointer(&p.events[0])), uintptr(len(p.events)), uintptr(unsafe.Pointer(&limit)), 0, 0)
	ready, err := count(n, errno)
	return p.events[:ready], err
}

// Close releases the set.
func (p *Poller) Close() error { return unix.Close(p.fd) }
