package netpoll

// HeldBytes is the sum over the poller's connections, and the Buffers that closed
// ones have left held. Buffers that wait in its pool, up to 48 MiB, are no part of it.
func (p *Poller) HeldBytes() int {
	p.countAppended()
	return p.heldBytes
}

// HeldBytes is the memory that the connection's traffic takes now: the capacity
// of its input buffers, held ones too, of its output and of its unsent TLS records,
// and its unsent regions without a pin. Whoever gives out pins counts the others.
// It is zero for an idle connection.
func (c *Conn) HeldBytes() int {
	if c.out != nil {
		c.countOutput()
	}
	return c.heldBytes
}

// TLSBytes is about how much crypto/tls has enlarged its buffers since a usual handshake. It is no part of HeldBytes,
// grows only in Handshake and Fill, and is not freed before the connection is.
func (c *Conn) TLSBytes() int {
	const handshakeBytes = 3 << 10
	if c.tls == nil {
		return 0
	}
	return 2 * max(c.tls.peakBytes-handshakeBytes, 0) // its buffers double as they fill
}

// Growth is the most that Fill(want) would add to HeldBytes for its input.
func (c *Conn) Growth(want int) int {
	need, fits := c.planRead(want)
	if fits {
		return 0
	}
	growth := capacityFor(max(need, readBufferBytes))
	if c.in != nil && c.in.holders == 1 {
		growth -= len(c.in.bytes)
	}
	return max(growth, 0)
}

// Shrink is for a connection that has stalled. It moves unread input and unsent
// TLS records to buffers of their own size, where that frees half or more.
// Earlier results of Unread are no longer valid.
func (c *Conn) Shrink() {
	if unread := c.end - c.start; c.in != nil && c.in.holders == 1 && unread <= len(c.in.bytes)/2 {
		c.moveInput(&Buffer{bytes: make([]byte, unread)})
	}
	if s := c.tls; s != nil && s.sealed != nil && len(s.unsent) <= len(s.sealed.bytes)/2 {
		s.moveUnsent(&Buffer{bytes: make([]byte, len(s.unsent))})
	}
}

func (c *Conn) account(bytes int) {
	c.heldBytes += bytes
	c.poller.heldBytes += bytes
}

func (c *Conn) inputCapacity() int {
	if c.in == nil {
		return 0
	}
	return len(c.in.bytes)
}

// countOutput catches up with the output, which callers append to unseen.
func (c *Conn) countOutput() {
	now := 0
	if c.out != nil {
		now = cap(c.out.Bytes) + c.out.memoryBytes
	}
	if now != c.heldOutputBytes {
		c.account(now - c.heldOutputBytes)
		c.heldOutputBytes = now
	}
}

func (p *Poller) countAppended() {
	if p.appending != nil {
		p.appending.countOutput()
	}
}
