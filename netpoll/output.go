package netpoll

const (
	maxPooledOutputs     = 64
	maxPooledOutputBytes = 256 << 10
)

// Pin keeps a Region's bytes in place, and its file open, until it is released.
type Pin interface{ Release() }

// NoFile is the FD of a Region that is plain memory.
const NoFile = -1

// Region is a range of a mapped file or of plain memory, sent without being copied
// to a buffer. One without a pin is plain memory that never changes.
type Region struct {
	Pin      Pin
	FD       int
	Position int64
	Bytes    []byte
}

func (r *Region) release() {
	if r.Pin != nil {
		r.Pin.Release()
	}
}

// Output is what a connection has yet to send: Bytes, with file regions spliced
// in between them. Callers only ever append.
type Output struct {
	Bytes []byte

	splices      []splice
	splicedBytes int
	memoryBytes  int // of splicedBytes: unsent regions without a pin
	sentBytes    int // of Bytes
	sentSplices  int
}

type splice struct {
	at          int // the region goes before Bytes[at]
	memoryBytes int // its first size, if it has no pin
	Region
}

// Splice appends a region, and takes over its pin.
func (o *Output) Splice(r Region) {
	s := splice{at: len(o.Bytes), Region: r}
	if r.Pin == nil {
		s.memoryBytes = len(r.Bytes)
	}
	o.splices = append(o.splices, s)
	o.memoryBytes += s.memoryBytes
	o.splicedBytes += len(r.Bytes)
}

// Len counts everything appended so far, regions included.
func (o *Output) Len() int { return len(o.Bytes) + o.splicedBytes }

func (o *Output) drained() bool {
	return o.sentBytes == len(o.Bytes) && o.sentSplices == len(o.splices)
}

// next returns the first unsent bytes that lie together in memory. They are
// none only at an empty region, which advance passes.
func (o *Output) next() []byte {
	if o.sentSplices == len(o.splices) {
		return o.Bytes[o.sentBytes:]
	}
	s := &o.splices[o.sentSplices]
	if o.sentBytes < s.at {
		return o.Bytes[o.sentBytes:s.at]
	}
	return s.Bytes
}

// advance marks n more bytes as sent.
func (o *Output) advance(n int) {
	for o.sentSplices < len(o.splices) {
		next := &o.splices[o.sentSplices]
		before := min(n, next.at-o.sentBytes)
		o.sentBytes += before
		n -= before

		inside := min(n, len(next.Bytes))
		next.Bytes = next.Bytes[inside:]
		next.Position += int64(inside)
		n -= inside
		if len(next.Bytes) > 0 || o.sentBytes < next.at {
			return
		}
		next.release()
		next.Region = Region{} // even its empty end would keep the memory alive
		o.memoryBytes -= next.memoryBytes
		o.sentSplices++
	}
	o.sentBytes += n
}

// Output returns the connection's pending output, to append to before Flush.
func (c *Conn) Output() *Output {
	if p := c.poller; p.appending != c {
		p.countAppended()
		p.appending = c
	}
	if c.out != nil {
		return c.out
	}
	if last := len(c.poller.outputs) - 1; last >= 0 {
		c.out, c.poller.outputs = c.poller.outputs[last], c.poller.outputs[:last]
	} else {
		c.out = new(Output)
	}
	return c.out
}

// PendingBytes is the size of the output appended since it was last empty.
// With TLS, a Fill can leave some too: the answer to a key update.
func (c *Conn) PendingBytes() int {
	pending := 0
	if c.out != nil {
		pending = c.out.Len()
	}
	if c.tls != nil {
		pending = max(pending, len(c.tls.unsent))
	}
	return pending
}

func (c *Conn) dropOutput() {
	o := c.out
	if o == nil {
		return
	}
	c.out = nil
	c.countOutput()
	if c.poller.appending == c {
		c.poller.appending = nil
	}
	for _, unsent := range o.splices[o.sentSplices:] {
		unsent.release()
	}
	if cap(o.Bytes) <= maxPooledOutputBytes && len(c.poller.outputs) < maxPooledOutputs {
		clear(o.splices)
		*o = Output{Bytes: o.Bytes[:0], splices: o.splices[:0]}
		c.poller.outputs = append(c.poller.outputs, o)
	}
}
