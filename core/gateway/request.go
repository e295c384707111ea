package gateway

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/valyala/fasthttp"

	"github.com/penstock-io/penstock/core/batch"
)

const (
	// firstBodyBytes is what a request pays for before it has sent anything. From there its room doubles.
	firstBodyBytes = 16 << 10
	// maxReusedBytes keeps one huge request from pinning its buffers.
	maxReusedBytes = 2 << 20
	// maxWaste is how many times too large buffers may have been for a request, and still be reused.
	maxWaste = 8
	// maxCopiedBytes is the largest answer that fasthttp gets a copy of. It keeps that room for as long as the connection.
	maxCopiedBytes = 8 << 10

	// These are fasthttp's.
	chunked        = -1 // as a Content-Length
	readAheadBytes = 8 << 10
)

// A small request's buffers count as its connection's. A large one's are paid for by whoever takes them from the pool, or
// stalled clients could pin them for nothing.
var smallRequests, largeRequests sync.Pool

// request is the memory of one HTTP request, and its share of the server's budgets.
type request struct {
	server *Server
	http   *fasthttp.RequestCtx
	pool   *sync.Pool

	body     []byte
	bodyRead bool
	answer   []byte
	sending  largeAnswer

	// From the HTTP headers, for each of the request's records.
	key     []byte
	headers []batch.Header

	records []record
	fit     []*record // the records that were well-formed
	turns   []*turn
	settled sync.WaitGroup // the turns that run on goroutines of their own

	heldBytes int // of the budget
	usedBytes int // of those
}

func newRequest(s *Server, c *fasthttp.RequestCtx) *request {
	pool, declared := &smallRequests, c.Request.Header.ContentLength()
	if declared > firstBodyBytes || declared == chunked || bytes.HasSuffix(c.Path(), []byte(batchSuffix)) {
		pool = &largeRequests
	}
	r, reused := pool.Get().(*request)
	if !reused || r.heldBytes > 0 && !s.bodyBytes.take(r.heldBytes) {
		r = new(request)
	}
	r.server, r.http, r.pool = s, c, pool
	return r
}

func (r *request) release() {
	r.server.bodyBytes.give(r.heldBytes)
	pool, priceBytes := r.pool, r.heldBytes
	if priceBytes <= firstBodyBytes {
		priceBytes = 0
	} else if pool == &smallRequests || priceBytes > maxWaste*r.usedBytes || max(cap(r.body), cap(r.answer)) > maxReusedBytes {
		return
	}
	*r = request{
		body: r.body[:0], answer: r.answer[:0], heldBytes: priceBytes,
		headers: emptied(r.headers), records: emptied(r.records), fit: emptied(r.fit), turns: emptied(r.turns),
	}
	pool.Put(r)
}

// sendAnswer ends the request. A large answer keeps the request's share of the memory until the client has taken it.
func (r *request) sendAnswer() {
	if len(r.answer) <= maxCopiedBytes {
		r.http.Response.SetBody(r.answer)
		r.release()
		return
	}
	r.sending.Reset(r.answer)
	r.sending.request = r
	r.http.Response.SetBodyStream(&r.sending, len(r.answer))
}

// largeAnswer is closed by fasthttp, whether or not it could be sent.
type largeAnswer struct {
	bytes.Reader
	request *request
}

func (a *largeAnswer) Close() error {
	a.request.release()
	return nil
}

// emptied keeps the room of s, and none of its references.
func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}

// hold takes bytes from the server's budget until the request ends.
func (r *request) hold(moreBytes int) error {
	neededBytes := r.usedBytes + moreBytes
	if limit := r.server.bodyBytes.limit; int64(neededBytes) > limit {
		return tooLarge.because("this request alone needs more than the %d bytes that the gateway has for all", limit)
	}
	if neededBytes > r.heldBytes {
		if !r.server.bodyBytes.take(neededBytes - r.heldBytes) {
			return r.server.outOfMemory()
		}
		r.heldBytes = neededBytes
	}
	r.usedBytes = neededBytes
	return nil
}

func (s *Server) outOfMemory() error {
	return busy.because("the gateway holds its limit of %d bytes of requests", s.bodyBytes.limit)
}

// readBody takes memory as the body arrives, so that a Content-Length alone cannot claim it.
func (r *request) readBody() error {
	limit, declared, stream := r.server.limits.bodyBytes, r.http.Request.Header.ContentLength(), r.http.RequestBodyStream()
	if declared > limit {
		return r.bodyTooLarge()
	}
	end := declared
	if declared < 0 {
		end = limit + 1
	}
	for room := 0; stream != nil && len(r.body) < end; {
		if len(r.body) == room {
			more := min(max(room, firstBodyBytes), end-room)
			if err := r.hold(more); err != nil {
				return err
			}
			r.body, room = slices.Grow(r.body, more), room+more
		}
		n, err := stream.Read(r.body[len(r.body):room])
		r.body = r.body[:len(r.body)+n]
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return r.server.unreadable(err)
		}
	}
	switch {
	case len(r.body) > limit:
		return r.bodyTooLarge()
	case len(r.body) < declared:
		return r.server.unreadable(io.ErrUnexpectedEOF)
	case r.body == nil:
		r.body = []byte{} // a nil value would be a tombstone
	}
	r.bodyRead = true
	return nil
}

// stillSending reports whether some of the body may not have arrived yet.
func (r *request) stillSending() bool {
	declared := r.http.Request.Header.ContentLength()
	return !r.bodyRead && (declared == chunked || declared > readAheadBytes)
}

func (r *request) bodyTooLarge() error {
	return tooLarge.because("a body may take %d bytes", r.server.limits.bodyBytes)
}
