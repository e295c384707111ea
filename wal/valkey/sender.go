package valkey

import (
	"slices"

	"github.com/valkey-io/valkey-go"
)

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
