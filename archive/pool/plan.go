package pool

import (
	"context"
	"fmt"
	"time"

	"github.com/penstock-io/penstock/archive/iceberg"
	"github.com/penstock-io/penstock/core/config"
)

// Plan is the job of cutting a range of offsets into one piece for each time partition.
type Plan struct {
	Intake                []Intake
	BaseOffset, EndOffset int64
	Granularity           config.Granularity
	// Table, unless it is nil, is made first, so that no archive is begun for a table that cannot take it.
	Table *iceberg.Table
}

// Cut is a run of batches that arrived in one time partition.
type Cut struct {
	BaseOffset, EndOffset int64
	Directory             string // Hive style, such as year=2025/month=1
	IngestedMs            int64  // of the last batch
}

// Plan runs a job.
func (p *Pool) Plan(ctx context.Context, job Plan) ([]Cut, error) {
	return run[[]Cut](ctx, p, "Plan", job)
}

func (s *service) Plan(r Request[Plan], result *[]Cut) error { return serve(s, r, result, s.plan) }

func (s *service) plan(ctx context.Context, job Plan) (cuts []Cut, err error) {
	if job.Table != nil {
		if _, err := s.Catalogs.Ensure(ctx, *job.Table, job.Granularity); err != nil {
			return nil, err
		}
	}
	var reached int64 // segments may overlap
	for _, in := range job.Intake {
		marks, err := s.marks(ctx, in)
		if err != nil {
			return nil, err
		}
		for _, mark := range marks {
			switch {
			case mark.Offset < reached:
			case mark.Offset <= job.BaseOffset || len(cuts) == 0:
				cuts = append(cuts[:0], job.cutAt(job.BaseOffset, mark.IngestedMs))
			case mark.Offset < job.EndOffset:
				cuts = extend(cuts, job.cutAt(mark.Offset, mark.IngestedMs))
			}
		}
		reached = in.EndOffset
	}
	if len(cuts) == 0 {
		return nil, fmt.Errorf("no ingestion time is known for offset %d", job.BaseOffset)
	}
	return cuts, nil
}

func (job *Plan) cutAt(offset, ingestedMs int64) Cut {
	return Cut{BaseOffset: offset, EndOffset: job.EndOffset, Directory: directoryOf(ingestedMs, job.Granularity), IngestedMs: ingestedMs}
}

func extend(cuts []Cut, next Cut) []Cut {
	last := &cuts[len(cuts)-1]
	if last.Directory == next.Directory {
		last.IngestedMs = next.IngestedMs
		return cuts
	}
	last.EndOffset = next.BaseOffset
	return append(cuts, next)
}

func directoryOf(ms int64, granularity config.Granularity) string {
	t := time.UnixMilli(ms).UTC()
	directory := fmt.Sprintf("year=%d/month=%d", t.Year(), t.Month())
	if granularity != config.Monthly {
		directory += fmt.Sprintf("/day=%d", t.Day())
	}
	if granularity == config.Hourly {
		directory += fmt.Sprintf("/hour=%d", t.Hour())
	}
	return directory
}
