package archive

import (
	"context"
	"slices"
	"time"
)

const (
	// A sealed segment gets its last files within about a second, of which nobody is told but its own partition.
	settlePoll = 10 * time.Millisecond
	// inStepWait bounds how long partitions wait for each other. One that is later gets a commit of its own.
	inStepWait = 10 * time.Second
)

// completion is an archive that has been ended, and the offset below which its records are decided.
type completion struct {
	partition *Partition
	endOffset int64
	reached   int64 // by archives, at the last look
}

// Flush completes a topic's open archives now, and returns when they are committed. They take every record below
// the last stable offset.
func (a *Archiver) Flush(ctx context.Context, name string) (Status, error) {
	topics := a.allTopics()
	i := slices.IndexFunc(topics, func(t *topic) bool { return t.name == name })
	if i < 0 {
		return Status{}, ErrUnknownTopic
	}
	t := topics[i]
	if !Enabled(t.settings.Load()) {
		return Status{}, ErrDisabled
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	// No round starts until all partitions are ready, so that they share a commit.
	var left []completion
	err := t.archiver.Hold(ctx, func() (err error) {
		left, err = t.complete(ctx, true)
		return err
	})
	for err == nil && len(left) > 0 {
		if err = t.archiver.Now(ctx); err == nil {
			left, err = t.unarchived(ctx, left)
		}
	}
	return t.status(), err
}

// completeInStep ends the other partitions' archives along with the one whose time is up.
func (t *topic) completeInStep(ctx context.Context) {
	if t.Durable || Transcodes(t.settings.Load()) {
		ctx, cancel := context.WithTimeout(ctx, inStepWait)
		defer cancel()
		_, _ = t.complete(ctx, false) // each partition's own chore reports what fails
	}
}

// complete seals the partitions' segments, and waits until they are ready to be archived.
func (t *topic) complete(ctx context.Context, force bool) ([]completion, error) {
	var (
		completions []completion
		failure     error
	)
	for _, p := range t.partitions() {
		if endOffset, err := p.log.Complete(force); err != nil {
			failure = p.named(err)
		} else if endOffset > 0 {
			completions = append(completions, completion{partition: p, endOffset: endOffset, reached: -1})
		}
	}
	if err := each(completions, func(c completion) error { return c.partition.named(c.ready(ctx)) }); err != nil {
		return nil, err
	}
	return completions, failure
}

func (c completion) ready(ctx context.Context) error {
	for {
		state, err := c.partition.log.Inspect()
		if err != nil {
			return err
		}
		settled := state.SettledOffset()
		state.Close()
		if !state.Settling || settled >= c.endOffset {
			return c.partition.exporter.Now(ctx)
		}
		select {
		case <-time.After(settlePoll):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// unarchived returns the completions that need another round, and got somewhere in the last.
func (t *topic) unarchived(ctx context.Context, completions []completion) (left []completion, err error) {
	for _, c := range completions {
		m, err := c.partition.current(ctx)
		if err != nil {
			return nil, c.partition.named(err)
		}
		if m.ArchivedOffset < c.endOffset && m.ArchivedOffset > c.reached {
			c.reached = m.ArchivedOffset
			left = append(left, c)
		}
	}
	return left, nil
}
