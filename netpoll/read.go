package netpoll

import (
	"io"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	readBufferBytes = 128 << 10
	minReadBytes    = 16 << 10

	// A large message is read up to its end plus this much: enough to learn the
	// next one's size, and little to move when that needs a buffer of its own.
	lookaheadBytes = 64
)

// Unread returns the input not yet consumed. It is valid until the next Fill or
// Consume, unless it is held.
func (c *Conn) Unread() []byte {
	if c.in == nil {
		return nil
	}
	return c.in.bytes[c.start:c.end]
}

// Hold keeps the bytes now unread valid until Poller.Release.
func (c *Conn) Hold() *Buffer {
	c.in.holders++
	return c.in
}

// Consume discards the first n unread bytes.
func (c *Conn) Consume(n int) {
	c.start += n
	if c.start == c.end && c.in != nil {
		c.poller.Release(c.in)
		c.in, c.start, c.end = nil, 0, 0
	}
}

// Readable reports whether Fill may find input, or the end of it. If not, onReady
// runs when it may. want is as for Fill: the rest of a large message is then waited
// for as a whole, since waking for each packet costs more than copying it.
func (c *Conn) Readable(want int) bool {
	if c.readable {
		return true
	}
	lowWater := want - (c.end - c.start)
	if lowWater < minReadBytes {
		lowWater = 0
	}
	if lowWater != c.lowWater {
		c.setOption(unix.SOL_SOCKET, unix.SO_RCVLOWAT, int32(lowWater))
		// What arrived below the old mark raised no event.
		c.readable, c.lowWater = lowWater < c.lowWater, lowWater
	}
	return c.readable
}

// Fill reads once. want is the size of the incomplete message that the unread
// input starts with, or zero if that is not known yet. The error is io.EOF once
// the peer has closed.
func (c *Conn) Fill(want int) (int, error) {
	room := c.makeRoom(want)
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(c.fd),
		uintptr(unsafe.Pointer(&room[0])), uintptr(len(room)), 0, 0, 0)
	switch {
	case errno == unix.EAGAIN:
		c.readable = false
		c.Consume(0)
		return 0, nil
	case errno != 0:
		return 0, errno
	case n == 0:
		return 0, io.EOF
	}
	c.end += int(n)
	// A short read has drained the socket, and more input is a new event. The
	// end of input is not, if it arrived with these bytes.
	c.readable = int(n) == len(room) || c.hungUp
	return int(n), nil
}

// makeRoom returns where the next read goes, directly after the unread input.
func (c *Conn) makeRoom(want int) []byte {
	unread := c.Unread()
	large := want > readBufferBytes/2
	need := max(want, len(unread)+minReadBytes)
	if large {
		// A declared size is believed only as far as the peer has backed it up.
		need = min(want+lookaheadBytes, max(largestPooledBytes, 4*len(unread)))
	}
	if c.in == nil || c.start+min(need, 2*len(unread)+largestPooledBytes/2) > len(c.in.bytes) {
		fresh := c.poller.buffers.get(max(need, readBufferBytes))
		copy(fresh.bytes, unread)
		c.Consume(len(unread))
		c.in, c.start, c.end = fresh, 0, len(unread)
	}
	room := c.in.bytes[c.end:]
	if large {
		room = room[:min(len(room), need-len(unread))]
	}
	return room
}
