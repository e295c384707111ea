package netpoll

import (
	"io"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	readBufferBytes = 128 << 10
	minReadBytes    = 16 << 10

	// believedBytes is the room that a message gets on its declared size alone.
	believedBytes = 2 << 20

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
	if c.tls != nil {
		lowWater -= c.tls.record.fedBytes // the rest is no shorter for being encrypted
	}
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

// Fill reads once, and returns how much longer the unread input is. want is the
// size of the incomplete message that it starts with, or zero if that is not
// known yet. The error is io.EOF once the peer has closed.
func (c *Conn) Fill(want int) (n int, err error) {
	if room := c.makeRoom(want); c.tls != nil {
		n, err = c.tls.fill(room)
	} else {
		n, err = c.receive(room)
	}
	c.end += n
	c.Consume(0) // an empty buffer goes back
	return n, err
}

func (c *Conn) receive(room []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(c.fd),
		uintptr(unsafe.Pointer(&room[0])), uintptr(len(room)), 0, 0, 0)
	switch {
	case errno == unix.EAGAIN:
		c.readable = false
		return 0, nil
	case errno != 0:
		return 0, errno
	case n == 0:
		return 0, io.EOF
	}
	// A short read has drained the socket, and more input is a new event. The
	// end of input is not, if it arrived with these bytes.
	c.readable = int(n) == len(room) || c.hungUp
	return int(n), nil
}

func largeMessage(size int) bool { return size > readBufferBytes/2 }

// planRead returns the space that the unread input and the next read need
// together, and whether the present buffer will do.
func (c *Conn) planRead(want int) (need int, fits bool) {
	unread, least, lookahead := c.end-c.start, minReadBytes, lookaheadBytes
	if c.tls != nil {
		least, lookahead = maxRecordBytes, maxRecordBytes
	}
	need = max(want, unread+least)
	if largeMessage(want) {
		// A declared size is believed only as far as the peer has backed it up.
		need = min(max(want, unread)+lookahead, max(believedBytes, 4*unread))
	}
	return need, c.start+min(need, 2*unread+believedBytes/2) <= c.inputCapacity()
}

// makeRoom returns where the next read goes, directly after the unread input.
func (c *Conn) makeRoom(want int) []byte {
	need, fits := c.planRead(want)
	if !fits {
		c.moveInput(c.poller.buffers.get(max(need, readBufferBytes)))
	}
	room := c.in.bytes[c.end:]
	if largeMessage(want) {
		room = room[:min(len(room), need-(c.end-c.start))]
	}
	return room
}

func (c *Conn) moveInput(to *Buffer) {
	n := copy(to.bytes, c.Unread())
	c.Consume(n)
	c.in, c.start, c.end = c.own(to), 0, n
}
