package show

import (
	"io"
	"time"

	"golang.org/x/time/rate"
)

// Progress is one line that is drawn again and again on a terminal, and nowhere else. One goroutine uses it.
type Progress struct {
	terminal io.Writer // or nil
	redraw   rate.Sometimes
}

// NewProgress draws on out if that is a terminal.
func NewProgress(out io.Writer) *Progress {
	p := &Progress{redraw: rate.Sometimes{Interval: 200 * time.Millisecond}}
	if IsTerminal(out) {
		p.terminal = out
	}
	return p
}

// Update calls line only when it is time to draw.
func (p *Progress) Update(line func() string) {
	if p.terminal != nil {
		p.redraw.Do(func() { p.draw(line()) })
	}
}

// Clear takes the line away, so that something else can be printed.
func (p *Progress) Clear() {
	if p.terminal != nil {
		p.draw("")
	}
}

func (p *Progress) draw(line string) {
	_, _ = io.WriteString(p.terminal, "\r\x1b[K"+Text(line)) // the work goes on without it
}
