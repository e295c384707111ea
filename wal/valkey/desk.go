package valkey

import (
	"context"
	"errors"
	"time"

	"github.com/valkey-io/valkey-go"
)

const (
	readersPerNode = 4
	// patience is how long a request is repeated through redirects, reconnections and slow replicas.
	patience   = 2 * time.Second
	retryPause = 20 * time.Millisecond
)

// request is one command that is not a shard's.
type request struct {
	command   []string
	sizeBytes int      // about how much it sends or fetches, if that is much
	reads     bool     // it changes nothing, and uses connections that writes do not
	replicate bool     // it succeeds only once the replicas have it
	within    *history // if set, it fails unless the node continues this history

	answer chan answer
}

type answer struct {
	reply    valkey.ValkeyResult
	identity identity // of the node that replied
	err      error
}

// caller is call or insist.
type caller func(ctx context.Context, slot uint16, r request) (answer, error)

// call sends r to the primary of slot, once. If it fails, it may still take effect.
func (b *Buffer) call(ctx context.Context, slot uint16, r request) (answer, error) {
	n := b.routes.primary(slot)
	if n == nil {
		return answer{}, b.routes.whyNone()
	}
	desk := n.writes
	if r.reads {
		desk = n.reads
	}
	r.answer = make(chan answer, 1)
	for {
		select {
		case desk <- r:
			desk = nil
		case a := <-r.answer:
			if a.err != nil {
				n.noteFailure(a.err)
			}
			return a, a.err
		case <-n.ctx.Done():
			return answer{}, errNoPrimary
		case <-ctx.Done():
			return answer{}, ctx.Err()
		}
	}
}

// insist is call, repeated for a while. The command must be safe to run twice.
func (b *Buffer) insist(ctx context.Context, slot uint16, r request) (answer, error) {
	for deadline := time.Now().Add(patience); ; {
		a, err := b.call(ctx, slot, r)
		hopeless := errors.Is(err, errNewHistory) || needsOperator(err) || b.ctx.Err() != nil
		if err == nil || hopeless || time.Now().After(deadline) || !pause(ctx, retryPause, nil) {
			return a, err
		}
	}
}

// runScript is insist for a script of the stream.
func (s *Stream) runScript(ctx context.Context, r request) (report, identity, error) {
	a, err := s.buffer.insist(ctx, s.keys.slot, r)
	if err != nil {
		return nil, identity{}, err
	}
	fields, err := parseReport(a.reply)
	return fields, a.identity, err
}

// serveDesk sends all the requests that are waiting as one pipeline, with at most one WAIT.
func (n *node) serveDesk(desk <-chan request) {
	c := conn{node: n}
	defer c.close()
	for {
		select {
		case <-n.ctx.Done():
			return
		case first := <-desk:
			requests, sizeBytes := gather(first, desk)
			for i, a := range c.serve(requests, sizeBytes) {
				requests[i].answer <- a
			}
		}
	}
}

func gather(r request, desk <-chan request) (requests []request, sizeBytes int) {
	for {
		requests = append(requests, r)
		if sizeBytes += max(r.sizeBytes, scriptBytes); sizeBytes >= maxPipelineBytes {
			return requests, sizeBytes
		}
		select {
		case r = <-desk:
		default:
			return requests, sizeBytes
		}
	}
}

func (c *conn) serve(requests []request, sizeBytes int) []answer {
	var (
		commands   []valkey.Completed
		sent       = make([]bool, len(requests))
		wait       bool
		replies    []valkey.ValkeyResult
		replicated bool
	)
	err := c.ready()
	before := c.identity
	if err == nil {
		for i, r := range requests {
			if sent[i] = r.within == nil || before.continues(*r.within); sent[i] {
				commands, wait = append(commands, command(r.command...)), wait || r.replicate
			}
		}
		replies, replicated, err = c.exchange(commands, wait, sizeBytes)
	}
	answers := make([]answer, len(requests))
	for i, r := range requests {
		a := &answers[i]
		if a.identity, a.err = c.identity, err; err != nil {
			continue
		}
		if sent[i] {
			a.reply, replies = replies[0], replies[1:]
		}
		switch {
		case r.within != nil && !c.identity.continues(*r.within):
			a.err = errNewHistory
		case !sent[i] || !c.identity.continues(before.history):
			a.err = errors.New("the connection's view of the node was out of date")
		case a.reply.Error() != nil:
			a.err = a.reply.Error()
		case r.replicate && !replicated:
			a.err = errUnreplicated
		}
	}
	return answers
}
