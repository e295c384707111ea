package load

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/penstock-io/penstock/bench/rawio"
)

const (
	never = time.Duration(math.MaxInt64)
	// stallLimit is how long a broker may leave every request unanswered.
	stallLimit = 30 * time.Second
	sleepMs    = 10
	// lagWindows keeps consumers at the tail: a closed loop pauses when they
	// trail it by this many times the records that it may have in flight.
	lagWindows = 4
	// rampShare is the part of Plan.MaxBytes after which the ramp ends early.
	rampShare = 8
	// heldUpAfter is far longer than a poll that does not wait should take.
	heldUpAfter = time.Millisecond
)

// run is the state that the loop and its clients share. Times count from origin.
type run struct {
	Plan
	shape   Shape
	topic   *Topic
	poller  *rawio.Poller
	clients []client // by token
	sockets []rawio.Socket

	origin   time.Time
	originMs int64
	now      time.Duration
	opened   time.Duration // never, until the window opens
	closed   time.Duration // never, until it closes

	requestBytes                     int64
	payloadBefore                    int64 // what the topic held
	written, acknowledged, delivered int64 // records
	charted                          int64 // the completed records that are in the timeline, or came before it
	backingOff                       int   // producers
	result                           Result
}

// Run sends the plan's load to the topic's leaders. Any error from a broker ends
// it, but see Plan.Resend; otherwise every record sent has been acknowledged.
func Run(ctx context.Context, topic *Topic, plan Plan) (result Result, err error) {
	if err := topic.check(); err != nil {
		return Result{}, err
	}
	r := newRun(topic, plan)
	if r.poller, err = rawio.NewPoller(); err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	if err := r.connectAll(ctx); err != nil {
		return Result{}, err
	}
	if err := r.connectStraggler(ctx); err != nil {
		return Result{}, err
	}
	runtime.GC() // now, since producers and consumers allocate nothing from here on
	if err := r.loop(ctx); err != nil {
		return Result{}, err
	}
	r.result.Acknowledged = r.acknowledged
	return r.result, nil
}

func newRun(topic *Topic, plan Plan) *run {
	latency := hdrhistogram.New(1, int64(time.Hour), 3)
	r := &run{Plan: plan, shape: topic.shape, topic: topic, payloadBefore: topic.writtenBytes, opened: never, closed: never, result: Result{Latency: latency}}
	if plan.Step > 0 {
		r.result.Timeline = make([]int64, 0, plan.Window/plan.Step+1)
	}
	return r
}

func (r *run) close() error {
	err := r.poller.Close()
	for _, socket := range r.sockets {
		err = errors.Join(err, socket.Close())
	}
	return err
}

func (r *run) loop(ctx context.Context) error {
	r.origin = time.Now()
	r.originMs = r.origin.UnixMilli()
	if err := sendAll(r.clients); err != nil {
		return err
	}
	var lastProgress time.Duration
	for !r.finished() {
		before := r.acknowledged + r.delivered
		if err := r.turn(); err != nil {
			return err
		}
		if err := r.moveWindow(); err != nil {
			return err
		}
		if r.acknowledged+r.delivered > before {
			lastProgress = r.now
		} else if r.now-lastProgress > stallLimit {
			return fmt.Errorf("no progress for %v: %d records sent, %d acknowledged, %d delivered",
				stallLimit, r.written, r.acknowledged, r.delivered)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// poll returns the ready sockets, and how long it was allowed to wait for them.
func (r *run) poll() (events []unix.EpollEvent, allowed time.Duration, err error) {
	switch {
	case !r.Sleep:
		events, err = r.poller.Wait(0)
	case r.paced():
		interval := max(time.Duration(float64(r.shape.recordsPerRequest())/r.RecordsPerSecond*float64(time.Second)), 1)
		allowed = min(interval-r.now%interval, sleepMs*time.Millisecond)
		events, err = r.poller.WaitPrecisely(allowed)
	default:
		events, err = r.poller.Wait(sleepMs)
	}
	return events, allowed, err
}

// turn polls once and serves the clients that are ready.
func (r *run) turn() error {
	events, allowed, err := r.poll()
	if err != nil {
		return fmt.Errorf("poll: %w", err)
	}
	polled := r.now
	r.tick()
	if gap := r.now - polled - allowed; gap > heldUpAfter && r.paced() && r.inWindow() {
		r.result.HeldUp += gap
	}
	began, writtenBefore := r.now, r.written
	for _, event := range events {
		if err := serve(r.clients[event.Fd], event.Events); err != nil {
			return err
		}
	}
	// The clock, the consumers and a group's other members release requests without an event on the sender.
	if r.paced() || r.backingOff > 0 || r.shape.Consumers > 0 || r.shape.Activity == Rebalance {
		if err := sendAll(r.clients[:r.shape.Producers]); err != nil {
			return err
		}
	}
	if err := sendAll(r.clients[len(r.clients)-r.shape.SlowConsumers*len(r.topic.Leaders):]); err != nil {
		return err
	}
	if (len(events) > 0 || r.written > writtenBefore) && r.inWindow() {
		r.tick()
		r.result.Busy += r.now - began
	}
	return nil
}

func sendAll(clients []client) error {
	for _, c := range clients {
		if err := c.send(); err != nil {
			return fmt.Errorf("send a request: %w", err)
		}
	}
	return nil
}

// moveWindow opens or closes the timed window when its time has come.
func (r *run) moveWindow() error {
	r.chart()
	payloadBytes := r.payloadBytes()
	switch {
	case r.opened == never && r.acknowledged > 0 && (r.now >= r.Ramp || payloadBytes >= r.MaxBytes/rampShare):
		r.opened, r.result.Records = r.now, -r.completed()
		return r.Watcher.WindowOpened()
	case r.inWindow() && (r.now-r.opened >= r.Window || payloadBytes >= r.MaxBytes):
		r.closed, r.result.Window = r.now, r.now-r.opened
		r.result.Records += r.completed()
		return r.Watcher.WindowClosed()
	default:
		return r.Watcher.Sent(r.requestBytes)
	}
}

// chart adds what the last turn completed to the timeline.
func (r *run) chart() {
	completed := r.completed()
	if r.Step > 0 && r.inWindow() {
		timeline := r.result.Timeline
		timeline = timeline[:min(int((r.now-r.opened)/r.Step)+1, cap(timeline))]
		timeline[len(timeline)-1] += completed - r.charted
		r.result.Timeline = timeline
	}
	r.charted = completed
}

func (r *run) payloadBytes() int64 { return r.topic.writtenBytes - r.payloadBefore }

func (r *run) inWindow() bool { return r.opened != never && r.closed == never }

// finished is true once the window has closed and nothing that fell due is unanswered.
func (r *run) finished() bool {
	return r.closed != never && r.acknowledged == r.written && r.delivered >= r.written*int64(r.shape.Consumers)
}

func (r *run) completed() int64 {
	if r.shape.Consumers > 0 {
		return r.delivered
	}
	return r.acknowledged
}

func (r *run) paced() bool { return r.RecordsPerSecond > 0 }

func (r *run) tick() { r.now = time.Since(r.origin) }

func (r *run) wallMs() int64 { return r.originMs + r.now.Milliseconds() }

// nextDue says whether a producer may send its n-th request, and when it was due.
func (r *run) nextDue(producer int, n int64) (time.Duration, bool) {
	shape := &r.shape
	if r.Strict && r.payloadBytes() >= r.MaxBytes {
		return 0, false
	}
	if r.paced() {
		recordsBefore := (n*int64(shape.Producers) + int64(producer)) * shape.recordsPerRequest()
		due := time.Duration(float64(recordsBefore) / r.RecordsPerSecond * float64(time.Second))
		return due, due <= r.now && due < r.closed
	}
	maxLag := lagWindows * int64(shape.Producers*shape.InFlight) * shape.recordsPerRequest()
	return r.now, r.closed == never && (r.written-maxLag)*int64(shape.Consumers) <= r.delivered
}

// begin counts a commit, a transaction, a rebalance or a publish as sent now, unless the window has closed.
func (r *run) begin(due *time.Duration) bool {
	if r.closed != never {
		return false
	}
	*due = r.now
	r.written++
	return true
}

func (r *run) acknowledge(due time.Duration) {
	r.acknowledged += r.shape.recordsPerRequest()
	if !r.shape.EndToEnd {
		r.recordLatency(due)
	}
}

// recordLatency counts what fell due inside the window, even if it completes
// after it: leaving those out would hide the slowest.
func (r *run) recordLatency(due time.Duration) {
	if due < r.opened {
		return
	}
	if err := r.result.Latency.RecordValue(int64(min(r.now-due, time.Hour))); err != nil {
		panic(fmt.Sprintf("load: latency outside the histogram: %v", err))
	}
}
