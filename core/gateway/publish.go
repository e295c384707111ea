package gateway

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/valyala/fasthttp"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/auth/guard"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/gateway/bus"
)

const batchSuffix = "/batch"

// recordHeaderPrefix marks the HTTP headers that become record headers. No others do, so credentials and cookies stay out.
const recordHeaderPrefix = "X-Record-"

// record is one message of a request, and its outcome.
type record struct {
	bus.Message
	line    int // in a batch, from 1
	receipt bus.Receipt
	err     error
}

func (rec *record) mayBeWritten() bool { return rec.err == nil || verdictOf(rec.err) == unavailable }

// publish serves /v1/publish/{name} and its batch route.
func (r *request) publish(sender auth.Subject, path []byte) error {
	connOf(r.http).leaveStrangers()
	if !r.http.IsPost() {
		r.http.Response.Header.Set(fasthttp.HeaderAllow, fasthttp.MethodPost)
		return wrongMethod.because("publish with POST")
	}
	name, isBatch := bytes.CutSuffix(path, []byte(batchSuffix))
	to, err := r.server.routes.find(name)
	if err != nil {
		return err
	}
	if refusal := guard.CheckTopic(sender, kmsg.ACLOperationWrite, to.target); refusal != nil {
		return r.turnAway(refusal)
	}
	if to.existingOnly != nil && !sender.May(kmsg.ACLOperationCreate, kmsg.ACLResourceTypeTopic, to.target) && !sender.MayCluster(kmsg.ACLOperationCreate) {
		to = to.existingOnly
	}
	if err := r.readHeaders(to); err != nil {
		return err
	}
	if isBatch {
		return r.publishBatch(to)
	}
	if err := to.checkKey(r.key); err != nil {
		return err
	}
	if err := r.readBody(); err != nil {
		return err
	}
	r.records = append(r.records, record{Message: bus.Message{Key: r.key, Value: r.body, Headers: r.headers}})
	if err := r.settle(to); err != nil {
		return err
	}
	only := &r.records[0]
	if only.err != nil {
		return only.err
	}
	r.server.metrics.count(only)
	r.answer = append(appendOutcome(append(r.answer, '{'), to, only), "}\n"...)
	setJSON(&r.http.Response, fasthttp.StatusOK)
	return nil
}

func (r *request) readHeaders(to *route) error {
	h := &r.http.Request.Header
	if encoding := h.ContentEncoding(); len(encoding) > 0 && !bytes.EqualFold(encoding, []byte("identity")) {
		return unsupportedEncoding.because("send the body as it is to be stored, without Content-Encoding")
	}
	for name, value := range h.All() {
		if value == nil {
			value = []byte{}
		}
		if len(name) == len(to.keyHeader) && bytes.EqualFold(name, []byte(to.keyHeader)) {
			if r.key != nil {
				return badRequest.because("the header %s may be given only once", to.keyHeader)
			}
			r.key = value
		}
		if len(name) > len(recordHeaderPrefix) && string(name[:len(recordHeaderPrefix)]) == recordHeaderPrefix {
			r.headers = append(r.headers, batch.Header{Key: name[len(recordHeaderPrefix):], Value: value})
		}
	}
	for _, header := range r.headers {
		lowerASCII(header.Key) // the case of an HTTP header's name does not survive clients and proxies
	}
	return checkHeaders(r.headers)
}

func lowerASCII(text []byte) {
	for i, c := range text {
		if 'A' <= c && c <= 'Z' {
			text[i] = c + 'a' - 'A'
		}
	}
}

func checkHeaders(headers []batch.Header) error {
	if len(headers) > maxRecordHeaders {
		return badRequest.because("a record may have %d headers", maxRecordHeaders)
	}
	return nil
}

func (to *route) checkKey(key []byte) error {
	switch {
	case to.keyHeader != "" && len(key) == 0:
		return missingKey.because("this topic is ordered, and needs a key in the header %s", to.keyHeader)
	case len(key) > maxKeyBytes:
		return badRequest.because("a key may take %d bytes", maxKeyBytes)
	}
	return nil
}

// settle gives each well-formed record its outcome. An error is for the request as a whole, none of which was published.
func (r *request) settle(to *route) error {
	for i := range r.records {
		if rec := &r.records[i]; rec.err == nil {
			r.fit = append(r.fit, rec)
		}
	}
	s, began := r.server, time.Now()
	if !s.records.take(len(r.fit)) {
		return busy.because("%d records are waiting for the bus already", s.records.limit)
	}
	defer s.records.give(len(r.fit))

	ctx := s.deadlines.from(began)
	if to.keyHeader == "" {
		t := newTurn(ctx, to, r.fit)
		t.deliverAlone()
		t.release()
	} else {
		r.settleInOrder(ctx, to)
	}
	s.metrics.seconds.Observe(time.Since(began).Seconds())
	return nil
}

// settleInOrder takes a turn for each key. The turns run side by side, so that none waits for another's key.
func (r *request) settleInOrder(ctx context.Context, to *route) {
	slices.SortStableFunc(r.fit, func(a, b *record) int { return bytes.Compare(a.Key, b.Key) })
	for rest := r.fit; len(rest) > 0; {
		count := 1
		for count < len(rest) && bytes.Equal(rest[count].Key, rest[0].Key) {
			count++
		}
		t := newTurn(ctx, to, rest[:count])
		r.turns, rest = append(r.turns, t), rest[count:]
		switch {
		case len(rest) > 0 && r.hold(bytesPerTurn) != nil:
			t.fail(r.server.outOfMemory())
		case !r.server.keys.enter(t):
			t.fail(busy.because("%d requests are waiting with this key already", r.server.limits.waitingPerKey))
		case len(rest) == 0:
			t.run()
		default:
			t.start(&r.settled)
		}
	}
	r.settled.Wait()
	for _, t := range r.turns {
		t.release()
	}
}
