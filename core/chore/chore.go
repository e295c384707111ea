// Package chore runs background work that brings something up to date, again and again until it succeeds.
//
// Wake and Hurry never block, so a shard may call them. Everything else is for other goroutines.
package chore

import (
	"context"
	"sync/atomic"
	"time"
)

// Work that fails is tried again after a pause that doubles.
const (
	firstPause   = 125 * time.Millisecond
	longestPause = 4 * time.Second
)

func nextPause(last time.Duration) time.Duration { return min(max(2*last, firstPause), longestPause) }

// Persist runs work until it succeeds or ctx ends, and returns its last error.
func Persist(ctx context.Context, work func() error) error {
	for pause := firstPause; ; pause = nextPause(pause) {
		err := work()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return err
		}
	}
}

// Chore never runs twice at once, and has no goroutine while it is idle.
type Chore struct {
	ctx    context.Context
	work   func(context.Context) error
	failed func(error)

	queued, hurried atomic.Bool
	turn            chan struct{} // holds a token while it runs
	failure         atomic.Pointer[error]
}

// New returns a chore that has not run yet, and will not once ctx has ended. failed hears of each failure.
func New(ctx context.Context, work func(context.Context) error, failed func(error)) *Chore {
	return &Chore{ctx: ctx, work: work, failed: failed, turn: make(chan struct{}, 1)}
}

// Wake has the chore run soon, or at the end of its pause.
func (c *Chore) Wake() {
	if !c.queued.Swap(true) {
		go c.persist(0)
	}
}

// Hurry is Wake that does not wait for a pause to end, because what failed may no longer be wanted.
func (c *Chore) Hurry() {
	if !c.hurried.Swap(true) {
		go func() {
			_ = c.Hold(context.Background(), func() error { // a failure is tried again
				c.hurried.Store(false)
				return c.attemptOrWake()
			})
		}()
	}
}

func (c *Chore) persist(lastPause time.Duration) {
	c.turn <- struct{}{}
	c.queued.Store(false)
	err := c.attempt()
	// Staying queued through the pause keeps further wakes from cutting it short.
	again := err != nil && c.ctx.Err() == nil && !c.queued.Swap(true)
	<-c.turn
	if pause := nextPause(lastPause); again {
		time.AfterFunc(pause, func() { c.persist(pause) })
	}
}

// Now runs the chore, and returns its outcome. If ctx ends first the run goes on without the caller.
func (c *Chore) Now(ctx context.Context) error {
	outcome := make(chan error, 1)
	go func() { outcome <- c.Hold(ctx, c.attemptOrWake) }()
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Hold keeps the chore from running while do does. ctx bounds only the wait for its turn.
func (c *Chore) Hold(ctx context.Context, do func() error) error {
	select {
	case c.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-c.turn }()
	return do()
}

func (c *Chore) attemptOrWake() error {
	err := c.attempt()
	if err != nil {
		c.Wake()
	}
	return err
}

func (c *Chore) attempt() error {
	if err := c.ctx.Err(); err != nil {
		return err
	}
	err := c.work(c.ctx)
	if c.failure.Store(&err); err != nil && c.ctx.Err() == nil {
		c.failed(err)
	}
	return err
}

// Err returns the outcome of the last run.
func (c *Chore) Err() error {
	if failure := c.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Wait returns once the chore, whose context has ended, is not running.
func (c *Chore) Wait() {
	c.turn <- struct{}{}
	<-c.turn
}
