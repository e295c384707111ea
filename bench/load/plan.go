package load

import (
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Plan describes one run: an untimed ramp, the timed window, and an untimed
// wait for whatever is still in flight.
type Plan struct {
	Ramp     time.Duration
	Window   time.Duration
	MaxBytes int64 // of payload; reaching it ends the window early
	// Strict stops producers at MaxBytes, even with requests due, so that they pass it by less than one request.
	Strict bool
	// Step, if set, asks for Result.Timeline.
	Step time.Duration

	// RecordsPerSecond, if set, makes the loop open: requests fall due on a fixed
	// schedule and are timed from then, however late the broker lets them leave.
	// Otherwise each answer releases the next request.
	RecordsPerSecond float64
	// Sleep lets the loop sleep when idle: for when it shares a core with the broker, or a
	// CPU quota, whose throttling would be all of the tail latency. Otherwise it polls, so
	// that the broker never pays for waking it, as it would not for a client on another machine.
	Sleep bool
	// Resend lets a broker push back: after a retriable error an idempotent
	// producer waits, and sends that request and those behind it again. Any other
	// producer sends a request again only if the broker says that it stored none of it.
	Resend bool
	// Backlog, if set, is another topic of the same broker. One consumer reads it from its start as the window opens,
	// and the window closes when it has all of it.
	Backlog *Topic

	Watcher Watcher
}

// Watcher follows a run. Its methods are called on the loop, so they must be
// quick; an error ends the run.
type Watcher interface {
	WindowOpened() error
	WindowClosed() error
	// Sent is called on each of the other turns, with the size of all requests so far but fetches.
	Sent(bytes int64) error
}

// Result is what a run measured in its window. A record is whatever the
// shape's Activity counts.
type Result struct {
	Records      int64
	Acknowledged int64 // in the whole run
	Resent       int64 // in the whole run, once for each time
	Window       time.Duration
	Busy         time.Duration           // the time that the generator had work to do
	HeldUp       time.Duration           // the time that an open loop was kept off its processor
	Timeline     []int64                 // the records of each Plan.Step; the last step is cut short
	Latency      *hdrhistogram.Histogram // in nanoseconds, one value per request or timed batch
}
