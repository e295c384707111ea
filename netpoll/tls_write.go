package netpoll

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/core/fault"
)

const (
	// Output is encrypted a piece at a time, and only once the socket has taken
	// the piece before. The spare record has room for the others' overhead.
	sealedBufferBytes = 256 << 10
	pieceBytes        = sealedBufferBytes - maxRecordText

	// piecesPerFlush bounds one Flush, to about a millisecond.
	piecesPerFlush = 5
)

var errUnreadRecords = errors.New("the peer asks for TLS key updates and does not read the answers")

func (s *session) flush() (sent Sent, err error) {
	c := s.conn
	for pieces := 0; c.writable && s.writeErr == nil; {
		switch {
		case len(s.unsent) > 0:
			var n int
			n, s.writeErr = s.send()
			n = min(n, s.uncountedBytes)
			s.uncountedBytes -= n
			sent.Bytes += n
		case c.out == nil || c.out.drained():
			c.dropOutput()
			return sent, nil
		case pieces == piecesPerFlush:
			s.writeErr = c.resumeLater()
		default:
			pieces++
			s.writeErr = s.sealPiece(c.out)
		}
	}
	return sent, s.writeErr
}

// send writes the unsent records once.
func (s *session) send() (int, error) {
	n, errno := s.conn.send(s.unsent)
	switch errno {
	case 0:
		if s.unsent = s.unsent[n:]; len(s.unsent) == 0 {
			s.dropUnsent()
		}
		return int(n), nil
	case unix.EAGAIN:
		s.conn.writable = false
		return 0, nil
	case unix.EINTR:
		return 0, nil
	default:
		return 0, errno
	}
}

var errFault = errors.New("cannot read a mapped region")

// sealPiece encrypts the next piece of o. Only the last record of all is short.
func (s *session) sealPiece(o *Output) (err error) {
	defer fault.Recover(&err, errFault)
	for left := pieceBytes; left > 0 && !o.drained() && err == nil; {
		var n int
		if run := o.next(); len(run) >= maxRecordText || o.sentSplices == len(o.splices) {
			if len(run) > maxRecordText {
				run = run[:min(left, len(run)-len(run)%maxRecordText)]
			}
			n, err = s.crypto.Write(run)
			o.advance(n)
		} else {
			n, err = s.crypto.Write(s.conn.poller.gatherRecord(o))
		}
		left -= n
		s.uncountedBytes += n
	}
	return err
}

// gatherRecord takes one record's text from o. It is valid until the next call.
func (p *Poller) gatherRecord(o *Output) []byte {
	if p.record == nil {
		p.record = make([]byte, maxRecordText)
	}
	size := 0
	for size < maxRecordText && !o.drained() {
		n := copy(p.record[size:], o.next())
		o.advance(n)
		size += n
	}
	return p.record[:size]
}

// Write takes a record from crypto/tls.
func (s *session) Write(record []byte) (int, error) {
	if s.socket != nil {
		return s.socket.Write(record)
	}
	if size := len(s.unsent) + len(record); size > sealedBufferBytes {
		s.writeErr = errUnreadRecords // crypto/tls would keep quiet until its next Write
		return 0, s.writeErr
	} else if size > cap(s.unsent) {
		s.moveUnsent(s.conn.poller.buffers.get(sealedBufferBytes))
	}
	s.unsent = append(s.unsent, record...)
	return len(record), nil
}

func (s *session) moveUnsent(to *Buffer) {
	n := copy(to.bytes, s.unsent)
	s.dropUnsent()
	s.sealed, s.unsent = s.conn.own(to), to.bytes[:n]
}

func (s *session) dropUnsent() {
	if s.sealed != nil {
		s.conn.poller.Release(s.sealed)
		s.sealed, s.unsent = nil, nil
	}
}

// end sends the last alert, if the socket has room for it: the one about a bad
// record, or else a close_notify, unless that would pass off cut output as whole.
func (s *session) end() {
	if s.writeErr == nil && s.conn.PendingBytes() == 0 {
		_ = s.crypto.CloseWrite() // Write has room, since nothing is unsent
	}
	if s.writeErr == nil && len(s.unsent) > 0 {
		_, _ = s.send() // the peer may be gone
	}
	s.dropUnsent()
}
