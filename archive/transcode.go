package archive

import (
	"context"
	"fmt"
	"sort"

	"github.com/penstock-io/penstock/archive/iceberg"
	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/archive/parquet"
	"github.com/penstock-io/penstock/archive/pool"
	"github.com/penstock-io/penstock/core/config"
)

// written is an archive whose files exist, but are not yet live or in their table.
type written struct {
	partition *Partition
	intent    *intent
	files     []parquet.Description // one for each of the intent's
}

// writeArchive writes the files of the archive that was begun, or begins the next if it is due. Else it returns nil.
func (p *Partition) writeArchive(ctx context.Context) (*written, error) {
	begun, err := p.beginArchive(ctx)
	if begun == nil || err != nil {
		return nil, err
	}
	// These come before the segments, since a compaction in between forgets the transactions that it has removed.
	baseOffset, endOffset := begun.bounds()
	aborted, firstOffset, err := p.log.Aborted(baseOffset, endOffset)
	if err != nil {
		return nil, err
	}
	m, state, err := p.inspect(ctx)
	if err != nil {
		return nil, err
	}
	defer state.Close()
	intake, err := m.intake(&state, max(baseOffset, firstOffset), endOffset)
	if err != nil {
		return nil, err
	}
	// The schemas come after the records, so they include each one that a record was written with.
	keySchemas, valSchemas, err := p.topic.schemas(ctx)
	if err != nil {
		return nil, err
	}
	w := &written{partition: p, intent: begun, files: make([]parquet.Description, len(begun.Files))}
	for i, f := range begun.Files {
		w.files[i], err = p.topic.Pool.Transcode(ctx, pool.Transcode{
			Key: f.Key, Partition: p.id.Partition, BaseOffset: f.BaseOffset, EndOffset: f.EndOffset,
			Table: p.topic.table(begun.Table), Granularity: begun.Granularity,
			FirstOffset: firstOffset, Intake: intake, Aborted: aborted,
			KeySchemas: keySchemas, ValSchemas: valSchemas,
		})
		if err != nil {
			return nil, err
		}
	}
	return w, nil
}

// beginArchive returns the manifest's intent, which it stores first if there is none and an archive is due.
func (p *Partition) beginArchive(ctx context.Context) (*intent, error) {
	m, state, err := p.inspect(ctx)
	if err != nil {
		return nil, err
	}
	defer state.Close()
	settings := p.topic.settings.Load()
	if m.Intent != nil || !Transcodes(settings) {
		return m.Intent, nil
	}
	plan, err := p.dueArchive(m, &state, &settings.Archive)
	if plan == nil || err != nil {
		return nil, err
	}
	begun := &intent{Table: tableOf(settings), Granularity: plan.Granularity}
	plan.Table = p.topic.table(begun.Table)
	cuts, err := p.topic.Pool.Plan(ctx, *plan)
	if err != nil {
		return nil, err
	}
	for _, cut := range cuts {
		key := parquetKey(p.id, settings.Archive.Kind, cut)
		begun.Files = append(begun.Files, intendedFile{key, cut.BaseOffset, cut.EndOffset, ageOf(cut, plan.Intake)})
	}
	// A change of kind may have let the exporter declare these segments archives meanwhile.
	stillDue := false
	err = p.update(ctx, func(m *manifest) {
		if stillDue = m.ArchivedOffset <= plan.BaseOffset; stillDue {
			m.Intent = begun
		}
	})
	if !stillDue {
		return nil, err
	}
	return begun, err
}

// dueArchive returns the range of the next archive, or nil while that is neither full nor out of time.
func (p *Partition) dueArchive(m *manifest, state *LogState, limits *config.Archive) (*pool.Plan, error) {
	// An archive takes only decided records, and only those of which the store has a copy if it gets any.
	baseOffset, readyOffset := max(m.ArchivedOffset, state.KeptOffset), m.EndOffset
	if !p.topic.Durable {
		readyOffset = state.SettledOffset()
	}
	if p.awaitedOffset <= baseOffset {
		p.awaitedOffset = state.DueOffset
	}
	ready, err := m.intake(state, baseOffset, min(readyOffset, state.StableOffset))
	if err != nil || len(ready) == 0 {
		return nil, err
	}
	intake := upTo(limits.MaxBytes, ready)
	endOffset := intake[len(intake)-1].EndOffset
	// One that would still take a segment on its way waits for it, or slow exports would make small files.
	lacksNothing := len(intake) < len(ready) || !state.Settling && state.UnexportedBytes == 0
	full := Full(limits, state.LagBytes) && endOffset <= state.StableOffset && lacksNothing
	timeUp := baseOffset < p.awaitedOffset && (readyOffset >= p.awaitedOffset || lacksNothing)
	if !full && !timeUp {
		return nil, nil
	}
	return &pool.Plan{Intake: intake, BaseOffset: baseOffset, EndOffset: min(endOffset, state.StableOffset), Granularity: limits.Granularity}, nil
}

func tableOf(settings *config.Topic) tableName {
	if settings.Archive.Kind != config.Iceberg {
		return tableName{}
	}
	return tableName{Catalog: settings.Archive.Catalog, Name: settings.Archive.Table}
}

// intake returns the segments that hold a range. Some may be gone below the log's start.
func (m *manifest) intake(state *LogState, from, to int64) (intake []pool.Intake, err error) {
	for local := state.Segments; from < to; {
		local = local[sort.Search(len(local), func(i int) bool { return local[i].EndOffset > from }):]
		switch exported := m.filesFrom(from); {
		case len(local) > 0 && local[0].BaseOffset <= from:
			intake = append(intake, pool.Intake{Span: local[0].Span, Local: &local[0]})
			from = local[0].EndOffset
		case len(exported) > 0 && exported[0].BaseOffset <= from && exported[0].Format == layout.Flat:
			intake = append(intake, pool.Intake{Span: exported[0].span(), Exported: exported[0].File})
			from = exported[0].EndOffset
		case from < state.StartOffset:
			from = state.StartOffset
		case len(exported) > 0 && exported[0].BaseOffset <= from && exported[0].Key == "": // an accepted loss
			from = exported[0].EndOffset
		default:
			return nil, fmt.Errorf("no segment holds offset %d, which is yet to be archived", from)
		}
	}
	return intake, nil
}

// upTo returns the leading segments that fit in maxBytes, and at least one.
func upTo(maxBytes int64, intake []pool.Intake) []pool.Intake {
	for i, in := range intake {
		if maxBytes -= in.Bytes; maxBytes < 0 {
			return intake[:max(i, 1)]
		}
	}
	return intake
}

// ageOf gives a cut a share of each segment's bytes by its share of the offsets.
func ageOf(cut pool.Cut, intake []pool.Intake) age {
	a := age{IngestedMs: cut.IngestedMs}
	for _, in := range intake {
		if shared := min(in.EndOffset, cut.EndOffset) - max(in.BaseOffset, cut.BaseOffset); shared > 0 {
			a.LogBytes += in.Bytes * shared / (in.EndOffset - in.BaseOffset)
			a.NewestMs = max(a.NewestMs, in.NewestMs)
		}
	}
	return a
}

func (w *written) dataFiles() (files []iceberg.DataFile) {
	for i, described := range w.files {
		if described.File.Key != "" {
			files = append(files, iceberg.DataFile{
				Key: described.File.Key, Partition: w.partition.id.Partition, Granularity: w.intent.Granularity,
				IngestedMs: w.intent.Files[i].IngestedMs, Description: described,
			})
		}
	}
	return files
}

// finish makes the files live in the place of the segments that they hold all of.
func (w *written) finish(ctx context.Context) error {
	files, rows := make([]file, len(w.files)), int64(0)
	for i, described := range w.files {
		files[i] = file{File: described.File, age: w.intent.Files[i].age, Table: w.intent.Table}
		rows += described.Rows
	}
	baseOffset, endOffset := w.intent.bounds()
	err := w.partition.update(ctx, func(m *manifest) {
		if m.ArchivedOffset >= endOffset {
			return
		}
		m.drop(func(f *file) bool {
			return (f.Format == layout.Flat || f.Key == "") && f.EndOffset > baseOffset && f.EndOffset <= endOffset
		})
		m.add(files)
		m.ArchivedOffset, m.Intent = endOffset, nil
	})
	if err == nil {
		w.partition.topic.archivedRows.Add(uint64(rows))
	}
	return err
}
