package limit

import (
	"container/list"
	"sync"
)

// Line holds connections that have no claim to stay, oldest first. A full listener dismisses one for each newcomer, so
// that those who connect and say nothing cannot keep others out. The zero Line is empty. Any goroutine may use it.
type Line struct {
	mu      sync.Mutex // held only to link and unlink, so a shard may take it
	waiting list.List  // of *Place
}

// Place is one connection's place in one Line. The zero Place is outside it.
type Place struct {
	element *list.Element
	dismiss func()
}

// Join puts p, which is outside, at the back. dismiss must start to close the connection, and not wait.
func (l *Line) Join(p *Place, dismiss func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p.element, p.dismiss = l.waiting.PushBack(p), dismiss
}

// Leave takes p out, if it is in.
func (l *Line) Leave(p *Place) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(p)
}

// DismissBeyond dismisses the oldest if more than count are waiting, and reports whether it did.
func (l *Line) DismissBeyond(count int) bool {
	l.mu.Lock()
	if l.waiting.Len() <= count {
		l.mu.Unlock()
		return false
	}
	oldest := l.waiting.Front().Value.(*Place)
	dismiss := oldest.dismiss
	l.remove(oldest)
	l.mu.Unlock()
	dismiss()
	return true
}

// DismissOldest reports false if the Line is empty.
func (l *Line) DismissOldest() bool { return l.DismissBeyond(0) }

func (l *Line) remove(p *Place) {
	if p.element != nil {
		l.waiting.Remove(p.element)
		*p = Place{}
	}
}
