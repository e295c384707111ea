package archive

import (
	"context"
	"slices"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/archive/pool"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/wal"
)

// Small segments share an update of the manifest, up to these bounds.
const (
	exportSegments = 32
	exportBytes    = 64 << 20
)

// export is the exporter's chore: it makes the store hold every sealed segment as it now is.
func (p *Partition) export(ctx context.Context) error {
	m, err := p.current(ctx)
	if err != nil {
		return err
	}
	if !p.topic.Durable && len(m.Files) == 0 && m.Intent == nil && len(m.Garbage) == 0 && !Transcodes(p.topic.settings.Load()) {
		return nil
	}
	defer p.stir()
	for more := true; more; {
		if more, err = p.exportNext(ctx); err != nil {
			p.swept = false
			return err
		}
	}
	return p.sweep(ctx)
}

func (p *Partition) exportNext(ctx context.Context) (more bool, err error) {
	// The turn comes first, since a shelf keeps retention from freeing the disk.
	if err := p.topic.exports.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer p.topic.exports.Release(1)
	m, state, err := p.inspect(ctx)
	if err != nil {
		return false, err
	}
	defer state.Close()
	// The settings are read after the shelf, so no record is archived as a kind that had been replaced when it came.
	settings := p.topic.settings.Load()
	if segments := m.toExport(&state, settings); p.topic.Durable && len(segments) > 0 {
		return true, p.upload(ctx, segments, &state, settings)
	}
	if p.topic.Durable && m.archivesSegments(settings) && m.ArchivedOffset < m.EndOffset { // exported under other settings
		return true, p.update(ctx, func(m *manifest) { m.archiveSegments(settings) })
	}
	if settings.Compact && m.Intent == nil {
		return p.prepareCompaction(ctx, m, &state)
	}
	return false, nil
}

// toExport returns the oldest run of segments that the store lacks, or has as they were before compaction. Going from
// the oldest keeps a tombstone in the store for as long as a record that it stands against.
func (m *manifest) toExport(state *LogState, settings *config.Topic) []wal.Sealed {
	wanted := func(s wal.Sealed) bool {
		return s.EndOffset > state.KeptOffset && (s.EndOffset > m.EndOffset || m.mayReplace(state) && !m.holds(s, state.KeptOffset, settings))
	}
	first := slices.IndexFunc(state.Segments, wanted)
	if first < 0 {
		return nil
	}
	// A broker that began a takeover may have exported the same records cut elsewhere. Its copy goes as a whole.
	for first > 0 && m.straddlesFlat(state.Segments[first].BaseOffset) {
		first--
	}
	run, bytes := state.Segments[first:], int64(0)
	for i, s := range run {
		full := i >= exportSegments || bytes >= exportBytes
		if i > 0 && (full || !wanted(s)) && !m.straddles(s.BaseOffset) {
			return run[:i]
		}
		bytes += s.Bytes
	}
	return run
}

// mayReplace reports whether all of the log is local, and no archive is being made of it.
func (m *manifest) mayReplace(state *LogState) bool {
	return state.LocalStart <= state.StartOffset && m.Intent == nil
}

// holds reports whether the store serves a segment's records from an offset on, as the segment would.
func (m *manifest) holds(s wal.Sealed, from int64, settings *config.Topic) bool {
	files, whole := m.serving(max(s.BaseOffset, from), s.EndOffset)
	return whole && !slices.ContainsFunc(files, func(f file) bool {
		if f.Format == layout.Parquet {
			return settings.Compact
		}
		return f.Generation != s.Generation
	})
}

func (m *manifest) straddles(offset int64) bool {
	files := m.filesFrom(offset)
	return len(files) > 0 && files[0].BaseOffset < offset
}

func (m *manifest) straddlesFlat(offset int64) bool {
	return m.straddles(offset) && m.filesFrom(offset)[0].Format == layout.Flat
}

func (p *Partition) upload(ctx context.Context, segments []wal.Sealed, state *LogState, settings *config.Topic) error {
	files := make([]file, len(segments))
	for i, s := range segments {
		exported, err := p.topic.Pool.Export(ctx, pool.Export{Segment: s, Key: newSegmentKey(p.id, s.BaseOffset, p.epoch)})
		if err != nil {
			return err
		}
		files[i] = file{File: exported.File, age: age{s.Bytes, s.NewestMs, exported.IngestedMs}, Generation: s.Generation}
		p.topic.exportedBytes.Add(uint64(s.Bytes))
	}
	first, last := segments[0], segments[len(segments)-1]
	snapshot, hasSnapshot, err := last.State(p.topic.FS)
	if err != nil {
		return err
	}
	return p.update(ctx, func(m *manifest) {
		m.drop(func(f *file) bool {
			replaced := f.EndOffset > first.BaseOffset && f.EndOffset <= last.EndOffset
			if f.Format == layout.Flat { // one that was cut elsewhere may be all that has the records before these
				return replaced && (f.BaseOffset >= first.BaseOffset || first.BaseOffset <= state.KeptOffset)
			}
			return replaced && settings.Compact && m.mayReplace(state)
		})
		m.add(files)
		m.StartOffset = max(m.StartOffset, state.StartOffset)
		m.CleanedOffset = max(m.CleanedOffset, min(state.CleanedOffset, last.EndOffset))
		if hasSnapshot && last.EndOffset > m.StateOffset {
			m.State, m.StateOffset = snapshot, last.EndOffset
		}
		m.archiveSegments(settings)
	})
}

// archivesSegments reports whether exported segments are archives as they are.
func (m *manifest) archivesSegments(settings *config.Topic) bool {
	return Enabled(settings) && !Transcodes(settings) && m.Intent == nil
}

func (m *manifest) archiveSegments(settings *config.Topic) {
	if m.archivesSegments(settings) {
		m.ArchivedOffset = m.EndOffset
	}
}

// sweep deletes the uploads that never became live. It waits until the manifest bears this epoch, from when on no
// earlier owner can make one live.
func (p *Partition) sweep(ctx context.Context) error {
	m, err := p.current(ctx)
	if err != nil || p.swept || !p.topic.Durable || m.Epoch != p.epoch || m.EndOffset == 0 {
		return err
	}
	var uploads []string
	for key, err := range p.topic.Store.List(ctx, partitionPrefix(p.id)) {
		if err != nil {
			return err
		}
		if epoch, ok := segmentEpoch(key); ok && epoch <= p.epoch {
			uploads = append(uploads, key)
		}
	}
	if len(m.unnamed(uploads)) > 0 {
		// A write that failed may still be on its way. After this one it cannot land.
		if err = p.update(ctx, func(m *manifest) { m.Garbage = append(m.Garbage, m.unnamed(uploads)...) }); err != nil {
			return err
		}
	}
	p.swept = true
	return nil
}
