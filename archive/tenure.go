package archive

import (
	"context"
	"errors"
	"fmt"

	"github.com/penstock-io/penstock/archive/cold"
	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal"
)

// Claim is where the store leaves off, for an owner that has to go on from there.
type Claim struct {
	wal.Origin
	// Whole is false if the store lacks the producers and transactions that belong to its records.
	Whole bool
}

// Claim shuts earlier owners out of a partition's manifest, and returns what they have stored.
func (a *Archiver) Claim(ctx context.Context, id wal.ID, epoch int32) (Claim, error) {
	m, err := a.fence(ctx, id, epoch, func(*manifest) bool { return false })
	if err != nil {
		return Claim{}, err
	}
	return a.claimOf(m), nil
}

// Peek is Claim that shuts nobody out, for a broker that no other can have preceded.
func (a *Archiver) Peek(ctx context.Context, id wal.ID, epoch int32) (Claim, error) {
	m, _, err := a.readManifest(ctx, id)
	if err != nil {
		return Claim{}, err
	}
	return a.claimOf(m), m.admits(epoch)
}

func (a *Archiver) claimOf(m *manifest) Claim {
	if m.StartOffset > m.EndOffset { // all that it has is deleted
		return Claim{Origin: wal.Origin{StartOffset: m.StartOffset, EndOffset: m.StartOffset}, Whole: true}
	}
	claim := Claim{Origin: wal.Origin{StartOffset: m.StartOffset, EndOffset: m.EndOffset, CleanedOffset: m.CleanedOffset}}
	if m.StateOffset == m.EndOffset {
		claim.State = m.State
	}
	// Local mode stores only Parquet, whose readers need no state.
	claim.Whole = m.StateOffset == m.EndOffset || !a.Durable
	return claim
}

// Forgo records that the records from a claim's end up to offset are lost, and returns the claim that follows them.
func (a *Archiver) Forgo(ctx context.Context, id wal.ID, epoch int32, offset int64) (Claim, error) {
	_, err := a.fence(ctx, id, epoch, func(m *manifest) bool {
		if m.StartOffset >= m.EndOffset {
			m.StartOffset = max(m.StartOffset, offset)
		} else if m.EndOffset < offset {
			m.add([]file{{File: layout.File{Format: layout.Parquet, BaseOffset: m.EndOffset, EndOffset: offset, MaxTimestampMs: -1}}})
			m.StateOffset = offset
		}
		return true
	})
	if err != nil {
		return Claim{}, err
	}
	return a.Claim(ctx, id, epoch)
}

// fence returns the manifest once it bears epoch, and any change that edit reports. Only a store that another broker
// could write to needs the epoch.
func (a *Archiver) fence(ctx context.Context, id wal.ID, epoch int32, edit func(*manifest) (changed bool)) (*manifest, error) {
	for {
		m, version, err := a.readManifest(ctx, id)
		if err == nil {
			err = m.admits(epoch)
		}
		if err != nil {
			return nil, err
		}
		if fenced := !a.Durable || m.Epoch == epoch && version != objstore.Absent; !edit(m) && fenced {
			return m, nil
		}
		m.Epoch = epoch
		if _, err := a.writeManifest(ctx, id, m, version); !errors.Is(err, objstore.ErrConflict) {
			return m, err
		}
	}
}

func (m *manifest) admits(epoch int32) error {
	if m.Epoch > epoch {
		return fmt.Errorf("%w: its manifest has leader epoch %d, and this broker %d", ErrFenced, m.Epoch, epoch)
	}
	return nil
}

// Detach ends the work for a partition that this broker no longer owns. What is under way fails, or is harmless.
func (p *Partition) Detach() {
	p.stop()
	p.topic.mu.Lock()
	defer p.topic.mu.Unlock()
	delete(p.topic.members, p)
}

// Secure seals the log, and returns its end once the next tier has everything below that: the store, or in local mode
// a synced segment. It is for goroutines that are not shards.
func (p *Partition) Secure(ctx context.Context) (endOffset int64, err error) {
	if err := p.exporter.Err(); err != nil { // or each attempt of an outage would leave a tiny segment
		return 0, err
	}
	endOffset, state, empty, err := p.log.Seal()
	if err == nil {
		err = completion{partition: p, endOffset: endOffset}.ready(ctx)
	}
	if err != nil || !p.topic.Durable {
		return endOffset, err
	}
	m, err := p.current(ctx)
	switch {
	case err != nil:
		return 0, err
	case m.StateOffset >= endOffset:
		return endOffset, p.StoreStart(ctx)
	case m.EndOffset < endOffset && !empty:
		return 0, fmt.Errorf("the records up to offset %d were deleted on their way to the store", endOffset)
	}
	// The last segment had lost its state in a crash, or the records were deleted before any export.
	err = p.update(ctx, func(m *manifest) {
		if m.EndOffset < endOffset {
			m.StartOffset, m.EndOffset = endOffset, endOffset
		}
		if m.StateOffset < endOffset {
			m.StateOffset, m.State = endOffset, state
		}
	})
	if err != nil {
		return 0, err
	}
	return endOffset, p.StoreStart(ctx)
}

// StoreStart returns once the next owner would know where the log starts. It is for goroutines that are not shards.
func (p *Partition) StoreStart(ctx context.Context) error {
	m, state, err := p.inspect(ctx)
	if err != nil {
		return err
	}
	state.Close()
	if !p.topic.Durable || m.StartOffset >= state.StartOffset {
		return nil
	}
	return p.update(ctx, func(m *manifest) { m.StartOffset = max(m.StartOffset, state.StartOffset) })
}

// Scan visits the stored batches in a range, past the cache. It is for goroutines that are not shards.
func (p *Partition) Scan(ctx context.Context, from, to int64, visit func(batch.Batch) error) error {
	if from >= to {
		return nil
	}
	m, err := p.current(ctx)
	if err != nil {
		return err
	}
	files, whole := m.serving(from, to)
	if !whole {
		return fmt.Errorf("the store does not have all of offsets %d to %d", from, to)
	}
	for _, f := range files {
		object, err := cold.Open(ctx, p.topic.Store, f.File)
		if err != nil {
			return err
		}
		err = object.Scan(ctx, max(from, f.BaseOffset), min(to, f.EndOffset), func(b batch.Batch, _ int64) error { return visit(b) })
		if err != nil {
			return err
		}
		from = f.EndOffset
	}
	return nil
}
