package netpoll

import (
	"io"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// Below this size one gathered write from the mapping beats sendfile.
	sendfileMinBytes = 32 << 10

	// flushBytes bounds one Flush, to well under a millisecond. A reader that keeps up would never end it.
	flushBytes = 1 << 20

	maxVectors = 1024 // IOV_MAX
)

// Sent counts the bytes that one Flush wrote.
type Sent struct {
	Bytes         int
	SendfileBytes int // of Bytes
}

// Flush writes as much pending output as the socket takes, up to a turn's share.
// If some is left, onReady runs when there is room again.
func (c *Conn) Flush() (Sent, error) {
	defer c.countOutput()
	if c.tls != nil {
		return c.tls.flush()
	}
	return c.flushPlain()
}

func (c *Conn) flushPlain() (Sent, error) {
	var sent Sent
	o := c.out
	if o == nil || !c.writable {
		return sent, nil
	}
	// Sendfile cannot share a call with the bytes around it. Without the cork
	// each of those few bytes would travel as a packet of their own.
	if slices.ContainsFunc(o.splices[o.sentSplices:], splice.large) {
		c.setOption(unix.IPPROTO_TCP, unix.TCP_CORK, 1)
		defer c.setOption(unix.IPPROTO_TCP, unix.TCP_CORK, 0)
	}
	for !o.drained() {
		if sent.Bytes >= flushBytes {
			return sent, c.resumeLater()
		}
		var (
			n     uintptr
			errno unix.Errno
		)
		switch unsent := o.splices[o.sentSplices:]; {
		case len(unsent) == 0:
			n, errno = c.send(o.Bytes[o.sentBytes:])
		case unsent[0].at == o.sentBytes && unsent[0].large():
			if n, errno = c.sendfile(unsent[0].Region); errno == 0 {
				sent.SendfileBytes += int(n)
			}
		default:
			n, errno = c.sendGathered(o.Bytes, o.sentBytes, unsent)
		}
		switch {
		case errno == unix.EAGAIN:
			c.writable = false
			return sent, nil
		case errno == unix.EINTR:
			continue
		case errno != 0:
			return sent, errno
		case n == 0:
			return sent, io.ErrShortWrite // the file ends inside a region
		}
		o.advance(int(n))
		sent.Bytes += int(n)
	}
	c.dropOutput()
	return sent, nil
}

// resumeLater ends a Flush before the socket is full, when no event would come by itself.
func (c *Conn) resumeLater() error {
	c.writable = false
	return c.poller.watch(unix.EPOLL_CTL_MOD, c)
}

// large reports whether the region goes by sendfile.
func (s splice) large() bool {
	return s.Pin != nil && s.FD != NoFile && len(s.Bytes) >= sendfileMinBytes
}

func (c *Conn) send(b []byte) (uintptr, unix.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(c.fd),
		uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), unix.MSG_NOSIGNAL, 0, 0)
	return n, errno
}

func (c *Conn) sendfile(r Region) (uintptr, unix.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDFILE, uintptr(c.fd), uintptr(r.FD),
		uintptr(unsafe.Pointer(&r.Position)), uintptr(min(len(r.Bytes), flushBytes)), 0, 0)
	return n, errno
}

// sendGathered writes bytes[from:] and the small regions between them, up to
// the first large region.
func (c *Conn) sendGathered(bytes []byte, from int, splices []splice) (uintptr, unix.Errno) {
	vectors := c.poller.vectors[:0]
	to := len(bytes)
	for _, s := range splices {
		if s.large() || len(vectors)+3 > maxVectors {
			to = s.at
			break
		}
		vectors = appendVector(appendVector(vectors, bytes[from:s.at]), s.Bytes)
		from = s.at
	}
	vectors = appendVector(vectors, bytes[from:to])
	c.poller.vectors = vectors

	message := unix.Msghdr{Iov: &vectors[0]}
	message.SetIovlen(len(vectors))
	n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, uintptr(c.fd), uintptr(unsafe.Pointer(&message)), unix.MSG_NOSIGNAL)
	clear(vectors)
	return n, errno
}

func appendVector(vectors []unix.Iovec, b []byte) []unix.Iovec {
	if len(b) == 0 {
		return vectors
	}
	vector := unix.Iovec{Base: &b[0]}
	vector.SetLen(len(b))
	return append(vectors, vector)
}
