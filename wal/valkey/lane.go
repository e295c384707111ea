package valkey

import (
	"slices"
	"time"

	"github.com/valkey-io/valkey-go"
)

// lane carries one shard's writes to one node, on a connection and a goroutine of its own. It has one pipeline
// in flight, and what is appended meanwhile forms the next: the slower Valkey is, the fewer commands it gets.
type lane struct {
	sink *Sink
	node *node
	work signal

	// The shard's.
	first, last *Stream // the queue
	busy        bool

	pipeline pipeline // the goroutine's while busy, and otherwise the shard's
}

type pipeline struct {
	writes    []write
	sizeBytes int

	err           error // if set, any of the writes may or may not have happened
	before, after identity
	replicated    bool
}

// write is one stream's command: an XADD of entry or, with check, a comparison that allows for entry.
type write struct {
	stream    *Stream
	entry     *entry
	check     bool
	confirmed tip     // for a check
	trusted   history // for a check

	id      string // of the XADD; valid until the next pipeline
	skipped bool   // the connection had the wrong history
	landed  bool   // entry is in the stream
	err     error
}

func (l *lane) push(s *Stream) {
	if l.last == nil {
		l.first = s
	} else {
		l.last.next = s
	}
	l.last, s.place = s, queued
	l.sink.due = l.sink.due || !l.busy
}

// dispatch starts a pipeline, if the lane is free.
func (l *lane) dispatch() {
	if l.busy {
		return
	}
	p := &l.pipeline
	*p = pipeline{writes: p.writes[:0]}
	for l.first != nil && p.sizeBytes < maxPipelineBytes {
		s := l.first
		if l.first, s.next = s.next, nil; l.first == nil {
			l.last = nil
		}
		if !s.ended {
			p.add(s)
		}
	}
	if l.busy = len(p.writes) > 0; l.busy {
		l.work.raise()
	}
}

func (p *pipeline) add(s *Stream) {
	w := write{stream: s, entry: s.head, check: s.unsure}
	s.place, s.unsure = inFlight, false
	if w.check {
		w.confirmed, w.trusted = s.confirmed, s.trusted
		if w.entry != nil && !w.entry.sent {
			w.entry = nil
		}
		p.sizeBytes += scriptBytes
	} else {
		w.entry.sent = true
		p.sizeBytes += len(w.entry.value)
	}
	p.writes = append(p.writes, w)
}

// finish runs on the shard when the pipeline has returned.
func (l *lane) finish() {
	p := &l.pipeline
	for i := range p.writes {
		p.writes[i].stream.settle(p, &p.writes[i])
	}
	clear(p.writes)
	l.busy, l.sink.due = false, true
}

func (l *lane) run() {
	b, finish := l.sink.buffer, l.finish
	s := sender{conn: conn{node: l.node}}
	defer s.close()
	for {
		select {
		case <-b.ctx.Done():
			return
		case _, open := <-l.work:
			if !open {
				return
			}
		}
		started := time.Now()
		s.carry(&l.pipeline)
		b.metrics.pipelines.Add(1)
		b.metrics.pipelineNanoseconds.Add(int64(time.Since(started)))
		l.sink.host.Post(finish)
	}
}

// sender is the goroutine's half of a lane.
type sender struct {
	conn
	commands []valkey.Completed
	ids      []byte
}

func (s *sender) carry(p *pipeline) {
	var replies []valkey.ValkeyResult
	if p.err = s.ready(); p.err == nil {
		p.before = s.identity
		s.encode(p)
		replies, p.replicated, p.err = s.exchange(s.commands, len(s.commands) > 0, p.sizeBytes)
		p.after = s.identity
	}
	if p.err != nil {
		s.node.noteFailure(p.err)
		return
	}
	var failure error
	var writtenBytes int
	for i := range p.writes {
		w := &p.writes[i]
		if w.skipped {
			continue
		}
		w.decode(replies[0])
		if replies = replies[1:]; w.err != nil {
			failure = w.err
		} else if w.landed {
			writtenBytes += len(w.entry.value)
		}
	}
	s.node.buffer.metrics.writtenBytes.Add(int64(writtenBytes))
	if failure != nil {
		s.node.noteFailure(failure)
	}
}

func (s *sender) encode(p *pipeline) {
	const trailingCommands = 2 // WAIT and INFO
	s.commands, s.ids = slices.Grow(s.commands[:0], len(p.writes)+trailingCommands), s.ids[:0]
	for i := range p.writes {
		w, stream := &p.writes[i], p.writes[i].stream
		switch {
		case w.check && p.before.continues(w.trusted):
			s.commands = append(s.commands, command(stream.checkCommand(w.confirmed, w.entry, p.before.history)...))
		case !w.check && p.before.history == *stream.checked.Load():
			start := len(s.ids)
			s.ids = entryID{stream.epoch, w.entry.endOffset}.appendTo(s.ids)
			w.id = valkey.BinaryString(s.ids[start:])
			s.commands = append(s.commands, command("XADD", stream.keys.stream, "NOMKSTREAM", w.id, formatVersion, valkey.BinaryString(w.entry.value)))
		default:
			w.skipped = true
		}
	}
}

func (w *write) decode(reply valkey.ValkeyResult) {
	if !w.check {
		w.err = checkAdded(reply, w.id)
		w.landed = w.err == nil
		return
	}
	var r report
	r, w.err = parseReport(reply)
	w.landed = r["result"] == "landed"
}
