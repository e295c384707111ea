package netpoll

import (
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

const (
	recordHeaderBytes = 5 // type, version (2), length (2)
	maxRecordText     = 16 << 10
	maxRecordBytes    = recordHeaderBytes + maxRecordText + 2048 // crypto/tls refuses longer ones

	// maxDecryptBytes bounds one Fill, to a third of a millisecond or so.
	maxDecryptBytes = 1 << 20

	// maxBarrenBytes bounds a handshake, and the like of it later: crypto/tls would
	// collect 256 KiB for one message, and keep the buffer. Java stops at 32 KiB.
	maxBarrenBytes = 48 << 10
)

var errBarren = fmt.Errorf("the peer sent over %d bytes of TLS with no data in them", maxBarrenBytes)

// recordPosition follows where the peer's records end, so that crypto/tls is
// never fed past the one that it is reading. It then holds nothing that it could
// decrypt, and whatever follows the handshake stays in the socket: all input
// that is still to come raises an event.
type recordPosition struct {
	header   [recordHeaderBytes]byte
	fedBytes int // of the incomplete record
}

// left is the distance to the end of the header, or after that of the record.
func (r *recordPosition) left() int {
	if r.fedBytes < recordHeaderBytes {
		return recordHeaderBytes - r.fedBytes
	}
	return recordHeaderBytes + int(binary.BigEndian.Uint16(r.header[3:])) - r.fedBytes
}

func (r *recordPosition) advance(fed []byte) {
	if r.fedBytes < recordHeaderBytes {
		copy(r.header[r.fedBytes:], fed)
	}
	if r.fedBytes += len(fed); r.left() == 0 {
		r.fedBytes = 0
	}
}

// fill reads once into room, which has space for a record at least, and
// decrypts in place all the records that are then complete.
func (s *session) fill(room []byte) (int, error) {
	if s.readErr != nil {
		return 0, s.readErr
	}
	// With a gap for the part of a record that came earlier, the plain text
	// never catches up with the records behind it.
	behindGap := room[s.record.fedBytes:min(len(room), maxDecryptBytes)]
	received, err := s.conn.receive(behindGap)
	if err != nil {
		return 0, err
	}
	filled := 0
	for s.arrived = behindGap[:received]; len(s.arrived) > 0 && err == nil; {
		var n int
		if n, err = s.crypto.Read(room[filled:]); n > 0 {
			filled, s.barrenBytes = filled+n, 0
		}
	}
	s.arrived = nil
	if err == nil || errors.Is(err, unix.EAGAIN) {
		return filled, nil
	}
	// A close_notify or a bad record ends the input, with no event to say so.
	// The next Fill reports it, after the text that came before.
	s.readErr, s.conn.hungUp, s.conn.readable = err, true, true
	return filled, nil
}

// Read feeds crypto/tls, which takes EAGAIN as an error that it may try again after.
func (s *session) Read(p []byte) (n int, err error) {
	switch {
	case s.barrenBytes > maxBarrenBytes:
		return 0, errBarren
	case s.socket != nil:
		n, err = s.socket.Read(p[:min(len(p), s.record.left())])
		s.record.advance(p[:n])
	case len(s.arrived) == 0:
		return 0, unix.EAGAIN
	default:
		if n = s.feed(p); s.record.fedBytes == recordHeaderBytes {
			n += s.feed(p[n:])
		}
	}
	s.barrenBytes += n
	s.peakBytes = max(s.peakBytes, s.barrenBytes+s.record.left())
	return n, err
}

func (s *session) feed(p []byte) int {
	n := copy(p[:min(len(p), s.record.left())], s.arrived)
	s.record.advance(p[:n])
	s.arrived = s.arrived[n:]
	return n
}
