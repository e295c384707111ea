package valkey

import "time"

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
