// Package peer carries calls between the brokers of a cluster. It knows nothing
// of what they mean: requests and responses are any types that gob can code.
//
// A Client has one connection to each broker, with many calls in flight. Both
// ends prove that they know the cluster's token before anything is decoded.
// With cluster.peer_tls they do so inside mutual TLS.
//
// A call that fails may still be handled, but never after a later call of the
// same Client to the same Server. So a request that was given up cannot
// overtake its own retry.
//
// The Client's and the Server's methods block, so a shard must not call them.
package peer

import (
	"bufio"
	"encoding/gob"
	"net"
	"time"
)

const (
	// A server speaks at least every pulseInterval, however slow its answers
	// are. One that is silent for maxSilence is dead, paused or cut off.
	pulseInterval = 250 * time.Millisecond
	maxSilence    = 2 * time.Second

	// maxCallsInFlight bounds one connection. Further calls wait their turn.
	maxCallsInFlight = 4096
)

// Service is one kind of call. A Client makes only one kind, and its number is part of the protocol.
type Service uint8

// The services.
const (
	Transactions Service = iota
	Archives
	Publishes
	Console
	serviceCount
)

// frame is a request, or the response to the request with the same ID.
type frame[Body any] struct {
	ID   uint64 // from 1; a server's pulse has none
	Body Body
}

// frameWriter sends frames that are ready together in one write.
type frameWriter[Body any] struct {
	conn    net.Conn
	buffer  *bufio.Writer
	encoder *gob.Encoder
}

func newFrameWriter[Body any](conn net.Conn) frameWriter[Body] {
	buffer := bufio.NewWriter(conn)
	return frameWriter[Body]{conn: conn, buffer: buffer, encoder: gob.NewEncoder(buffer)}
}

// write may hold f back if more follows at once.
func (w frameWriter[Body]) write(f frame[Body], more bool) error {
	if err := w.conn.SetWriteDeadline(time.Now().Add(maxSilence)); err != nil {
		return err
	}
	if err := w.encoder.Encode(f); err != nil || more {
		return err
	}
	return w.buffer.Flush()
}
