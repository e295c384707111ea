package archive

import (
	"context"
	"sync/atomic"
	"time"
)

// A chore that fails is tried again after a pause that doubles.
const (
	firstPause   = 250 * time.Millisecond
	longestPause = 10 * time.Second
)

func nextPause(last time.Duration) time.Duration { return min(max(2*last, firstPause), longestPause) }

// chore is work that brings something up to date. It never runs twice at once, and has no goroutine while it is idle.
type chore struct {
	ctx    context.Context
	work   func(context.Context) error
	failed func(error)

	queued  atomic.Bool
	turn    chan struct{} // holds a token while it runs
	failure atomic.Pointer[error]
}

func newChore(ctx context.Context, work func(context.Context) error, failed func(error)) *chore {
	return &chore{ctx: ctx, work: work, failed: failed, turn: make(chan struct{}, 1)}
}

// wake has the chore run soon, and again until it succeeds. It never blocks, so a shard may call it.
func (c *chore) wake() {
	if !c.queued.Swap(true) {
		go c.persist(0)
	}
}

func (c *chore) persist(lastPause time.Duration) {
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

// now runs the chore on the caller's goroutine. ctx bounds only the wait for its turn.
func (c *chore) now(ctx context.Context) error {
	return c.hold(ctx, func() error {
		err := c.attempt()
		if err != nil {
			c.wake()
		}
		return err
	})
}

// hold keeps the chore from running while do does. ctx bounds only the wait for its turn.
func (c *chore) hold(ctx context.Context, do func() error) error {
	select {
	case c.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-c.turn }()
	return do()
}

func (c *chore) attempt() error {
	if err := c.ctx.Err(); err != nil {
		return err
	}
	err := c.work(c.ctx)
	if c.failure.Store(&err); err != nil && c.ctx.Err() == nil {
		c.failed(err)
	}
	return err
}

// err returns the outcome of the last attempt.
func (c *chore) err() error {
	if failure := c.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// wait returns once the chore, whose context has ended, is not running.
func (c *chore) wait() {
	c.turn <- struct{}{}
	<-c.turn
}
