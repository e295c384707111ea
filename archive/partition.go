package archive

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/penstock-io/penstock/archive/cold"
	"github.com/penstock-io/penstock/archive/document"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/chore"
	"github.com/penstock-io/penstock/core/partition"
	"github.com/penstock-io/penstock/wal"
)

// ErrFenced means that another broker has written a partition's manifest under a later leader epoch.
var ErrFenced = errors.New("a later owner has taken the partition")

// Log is a partition's local side. Its methods wait for the partition's shard, and fail once the tenure has ended.
type Log interface {
	// Inspect returns the log as it is now. The caller closes the shelf.
	Inspect() (LogState, error)
	// Complete ends the open archive, or with force whatever records there are, and returns the offset that it reaches.
	Complete(force bool) (int64, error)
	// Seal ends the active segment. It returns the log's end, the state there, and whether no record is left before it.
	Seal() (endOffset int64, state []byte, empty bool, err error)
	// Aborted returns the aborted transactions in a range, and the offset below which records count as deleted.
	Aborted(from, to int64) (aborted []partition.Aborted, firstOffset int64, err error)
	// Publish replaces the history that the partition serves.
	Publish(*History)
	// Prune is wal.Log.Prune.
	Prune(offset int64)
	// Prepend is wal.Log.Prepend.
	Prepend(baseOffset, generation int64, fill func(add func(b batch.Batch, ingestedMs int64) error) error) error
}

// LogState is a Log at one moment.
type LogState struct {
	*wal.Shelf
	StartOffset, LocalStart, StableOffset, EndOffset, CleanedOffset int64
	// KeptOffset is where the records start that an archive must take: below StartOffset for a topic with a table.
	KeptOffset int64
	// DueOffset is where the last archive ends whose time was up.
	DueOffset int64
	// Settling says that a sealed segment is not on the shelf yet.
	Settling bool
	Backlog
}

// SettledOffset is where the shelf ends, or 0.
func (s *LogState) SettledOffset() int64 {
	if len(s.Segments) == 0 {
		return 0
	}
	return s.Segments[len(s.Segments)-1].EndOffset
}

// Backlog measures a partition for Status.
type Backlog struct{ LagOffsets, LagBytes, UnexportedBytes, LocalBytes int64 }

// Partition is the archiver's side of a partition. Its exported methods never block, and are for the partition's shard.
type Partition struct {
	// ExportWait times the sealed segments that the store lacks, and ArchiveWait a Parquet archive that is due.
	ExportWait, ArchiveWait Wait

	id    wal.ID
	epoch int32
	log   Log
	topic *topic
	ctx   context.Context // ends with the tenure
	stop  context.CancelFunc

	// exporter alone writes and sweeps segments. The topic's chore does the rest, so a long archive delays no export.
	exporter *chore.Chore
	swept    bool        // the exporter's: no upload of ours or of an earlier owner lies about
	stirred  atomic.Bool // the topic's chore has something to look at

	mu       sync.Mutex // held while the manifest is read or written
	manifest *manifest  // nil until it is loaded, and after a write whose outcome is unknown
	version  objstore.Version

	backlog     atomic.Pointer[Backlog]
	storedBytes atomic.Int64

	// The topic's chore owns these.
	expiredOffset int64 // no consumer needs the files that end here or before
	awaitedOffset int64 // LogState.DueOffset, held until archives reach it so that they do not chase it for ever
}

// Reader reads the partition's history.
func (p *Partition) Reader() *cold.Reader { return p.topic.Reader }

// Exports reports whether the partition's sealed segments go to the store.
func (p *Partition) Exports() bool { return p.topic.Durable }

// Wake says that the log has changed in a way that may give the archiver work.
func (p *Partition) Wake() { p.exporter.Wake() }

// Completed says that the time of the open archive is up.
func (p *Partition) Completed() {
	p.topic.completed.Store(true)
	p.Wake()
}

// Report replaces the partition's figures.
func (p *Partition) Report(backlog Backlog) {
	if *p.backlog.Load() != backlog {
		changed := backlog
		p.backlog.Store(&changed)
	}
}

func (p *Partition) stir() {
	p.stirred.Store(true)
	p.topic.archiver.Wake()
}

// current returns the manifest, which it loads if need be.
func (p *Partition) current(ctx context.Context) (*manifest, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.load(ctx)
	return p.manifest, err
}

func (p *Partition) load(ctx context.Context) error {
	if err := p.ctx.Err(); err != nil || p.manifest != nil {
		return err
	}
	m, version, err := p.topic.readManifest(ctx, p.id)
	if err != nil {
		return err
	}
	if err := m.admits(p.epoch); err != nil {
		return err
	}
	p.adopt(m, version)
	return nil
}

func (p *Partition) adopt(m *manifest, version objstore.Version) {
	p.manifest, p.version = m, version
	history := m.history()
	p.storedBytes.Store(history.storedBytes)
	p.log.Publish(history)
}

// update stores an edited copy of the manifest, if nobody else has written it. A write that failed may land at any time
// before the next succeeds, so edit may find its own work done.
func (p *Partition) update(ctx context.Context, edit func(*manifest)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.load(ctx); err != nil {
		return err
	}
	next := p.manifest.clone()
	next.Epoch = p.epoch
	edit(next)
	version, err := p.topic.writeManifest(ctx, p.id, next, p.version)
	if err != nil {
		p.manifest = nil
		return err
	}
	p.adopt(next, version)
	return nil
}

// inspect returns the manifest and the log, if they fit together. The caller closes the shelf.
func (p *Partition) inspect(ctx context.Context) (*manifest, LogState, error) {
	// Under the lock the manifest has all that was pruned, and nothing that the log has yet to get.
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.load(ctx); err != nil {
		return nil, LogState{}, err
	}
	m := p.manifest
	state, err := p.log.Inspect()
	if err != nil {
		return nil, LogState{}, err
	}
	if m.EndOffset > state.EndOffset {
		err = fmt.Errorf("the store has its records up to offset %d, but the local log ends at %d; is the data directory an old copy?",
			m.EndOffset, state.EndOffset)
	} else if _, whole := m.serving(state.StartOffset, state.LocalStart); !whole {
		err = fmt.Errorf("offsets %d to %d were pruned from the local log, but the store does not have them all; "+
			"configure the store that does, or delete those records", state.StartOffset, state.LocalStart)
	}
	if err != nil {
		state.Close()
		p.manifest = nil // the right one may turn up
		return nil, LogState{}, err
	}
	return m, state, nil
}

func (a *Archiver) readManifest(ctx context.Context, id wal.ID) (*manifest, objstore.Version, error) {
	if err := a.CheckStamp(ctx); err != nil {
		return nil, objstore.Absent, err
	}
	if err := a.requests.Acquire(ctx, 1); err != nil {
		return nil, objstore.Absent, err
	}
	defer a.requests.Release(1)
	data, version, err := a.Store.Get(ctx, manifestKey(id))
	if errors.Is(err, objstore.ErrNotFound) {
		return new(manifest), objstore.Absent, nil
	}
	if err != nil {
		return nil, objstore.Absent, err
	}
	m, err := decodeManifest(manifestKey(id), data)
	return m, version, err
}

func (a *Archiver) writeManifest(ctx context.Context, id wal.ID, m *manifest, old objstore.Version) (objstore.Version, error) {
	if err := a.requests.Acquire(ctx, 1); err != nil {
		return objstore.Absent, err
	}
	defer a.requests.Release(1)
	data, err := document.Encode(m)
	if err != nil {
		return objstore.Absent, err
	}
	return a.Store.Swap(ctx, manifestKey(id), data, old)
}
