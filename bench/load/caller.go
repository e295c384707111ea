package load

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const callerBufferBytes = 1 << 10

// script is a conversation in which each request depends on the last answer.
type script interface {
	// next returns a request, in a flexible version, and the response to decode
	// its answer into. The request is nil if there is nothing to ask now.
	next() (kmsg.Request, kmsg.UnsafeReadFrom)
	// answered looks at that response, whose strings are valid only meanwhile.
	answered() error
}

// caller plays a script on one connection, a request at a time. Scripts reuse
// their messages, which are so small that the system calls cost far more than
// encoding them.
type caller struct {
	link
	run      *run
	script   script
	frame    []byte
	sent     int64
	response kmsg.UnsafeReadFrom // nil unless an answer is due
}

func newCaller(r *run, s script) *caller {
	return &caller{link: link{buffer: make([]byte, callerBufferBytes)}, run: r, script: s}
}

func (c *caller) send() error {
	if c.response == nil {
		req, response := c.script.next()
		if req == nil {
			return nil
		}
		c.sent++
		c.frame = formatter.AppendRequest(c.frame[:0], req, int32(c.sent))
		c.unsent, c.response = c.frame, response
		c.run.requestBytes += int64(len(c.frame))
	}
	return c.flush()
}

func (c *caller) receive() error {
	if err := c.fill(); err != nil {
		return fmt.Errorf("read an answer: %w", err)
	}
	if len(c.input) < answerBytesBeforeBody {
		return nil
	}
	size := 4 + int(binary.BigEndian.Uint32(c.input))
	if c.response == nil || size < answerBytesBeforeBody || size > answerLimitBytes {
		return fmt.Errorf("an answer of %d bytes was not expected", size)
	}
	answer := c.take(size)
	if answer == nil {
		if size > len(c.buffer) {
			c.buffer = make([]byte, 2*size)
		}
		return nil
	}
	c.run.tick()
	if err := checkCorrelation(answer, c.sent); err != nil {
		return err
	}
	body := kbin.Reader{Src: answer[answerBytesBeforeBody:]}
	kmsg.SkipTags(&body)
	if err := c.response.UnsafeReadFrom(body.Src); err != nil {
		return fmt.Errorf("decode a %T: %w", c.response, err)
	}
	c.response = nil
	return c.script.answered()
}
