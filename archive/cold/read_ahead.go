package cold

import (
	"maps"
	"sync"
	"time"

	"github.com/penstock-io/penstock/archive/layout"
)

const (
	maxAheadParts = 16
	maxAheadBytes = 64 << 20

	// streamLife is how long a consumer counts as reading after its last fetch.
	streamLife = 10 * time.Second
	maxStreams = 1 << 14
)

// streams tells consumers that read on from those that only seek. It knows a consumer by the block that it is in,
// or between two files by the footer of the next.
type streams struct {
	mu     sync.Mutex
	byPart map[part]stream
	swept  time.Time
}

type stream struct {
	spansBehind int // read to their end, one after another
	seen        time.Time
}

// visit notes a read in a block. It returns how many spans led up to it, and how many blocks are being read in all.
func (s *streams) visit(p part) (spansBehind, count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entrance := part{p.key, footerPart}
	spansBehind = max(s.byPart[p].spansBehind, s.byPart[entrance].spansBehind)
	delete(s.byPart, entrance)
	s.put(p, spansBehind)
	return spansBehind, len(s.byPart)
}

// advance moves a consumer on from a span of one block to the next span, which is in the part next. It forgets the
// consumer if that is the zero part. It returns how many blocks are being read.
func (s *streams) advance(from, next part) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	spansBehind := max(s.byPart[from].spansBehind+1, s.byPart[next].spansBehind)
	if delete(s.byPart, from); next != (part{}) {
		s.put(next, spansBehind)
	}
	return len(s.byPart)
}

func (s *streams) put(p part, spansBehind int) {
	now := time.Now()
	if s.byPart == nil {
		s.byPart = map[part]stream{}
	}
	if now.Sub(s.swept) > time.Second {
		maps.DeleteFunc(s.byPart, func(_ part, old stream) bool { return now.Sub(old.seen) > streamLife })
		s.swept = now
	}
	if len(s.byPart) < maxStreams {
		s.byPart[p] = stream{spansBehind, now}
	}
}

// partAfter returns the part that is read after a block of f, which is files[0], or the zero part if none is.
func partAfter(f *Object, number int, files []layout.File, limitOffset int64) part {
	if number+1 < len(f.blocks) && f.blocks[number].EndOffset < limitOffset {
		return part{f.file.Key, number + 1}
	}
	for _, next := range files[1:] {
		if next.Key != "" && next.BaseOffset < limitOffset {
			return part{next.Key, footerPart}
		}
	}
	return part{}
}

// readAhead prefetches the offsets [from, limitOffset) for a consumer that reads in here, a block of files[0]. It starts
// once the consumer has gone from one span to the next, and doubles with each further one. All consumers share half of
// the cache's window, so when there are many, none reads ahead: their loads overlap as it is.
func (l loader) readAhead(here part, files []layout.File, from, limitOffset int64) {
	spansBehind, consumers := l.streams.visit(here)
	if spansBehind == 0 {
		return
	}
	plan := aheadPlan{
		loader: l, limitOffset: limitOffset,
		parts: min(1<<min(spansBehind, 30), maxAheadParts),
		bytes: min(l.blocks.WindowBytes()/2/int64(consumers), maxAheadBytes),
	}
	for _, f := range files[:min(len(files), maxAheadParts+1)] {
		if from >= limitOffset || f.Key != "" && !plan.prefetch(f, from) {
			return
		}
		from = f.EndOffset
	}
}

// aheadPlan is what one consumer may still prefetch.
type aheadPlan struct {
	loader
	limitOffset int64
	parts       int
	bytes       int64
}

// prefetch asks for f's blocks from an offset on, and reports whether to go on to the next file.
func (a *aheadPlan) prefetch(f layout.File, from int64) bool {
	footer := part{f.Key, footerPart}
	open, ok := a.footers.Lookup(footer)
	if !ok {
		if ok = a.health.isWell(footer); ok {
			_, ok = a.footers.Prefetch(footer, a.footerLoad(f))
		}
		// Its blocks have to wait for a later fetch, but their share is set aside.
		a.parts, a.bytes = a.parts-1, a.bytes-f.Size
		return ok && a.parts > 0 && a.bytes > 0
	}
	a.footers.Release(footer)
	for number := open.blockFor(from); number < len(open.blocks); number++ {
		p, load := part{f.Key, number}, a.blockLoad(open, number)
		if a.parts == 0 || load.Bytes > a.bytes || open.blocks[number].BaseOffset >= a.limitOffset || !a.health.isWell(p) {
			return false
		}
		bytes, ok := a.blocks.Prefetch(p, load)
		if !ok {
			return false
		}
		a.parts, a.bytes = a.parts-1, a.bytes-bytes
	}
	return a.parts > 0
}
