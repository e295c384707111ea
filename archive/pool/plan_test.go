package pool

import (
	"io"
	"slices"
	"testing"
	"time"

	"github.com/penstock-io/penstock/archive/flat"
	"github.com/penstock-io/penstock/archive/objstore/fs"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/wal"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// arrivals has the time of each batch. Batch n has the offsets from 10n up to 10(n+1).
var arrivals = []time.Time{
	time.Date(2025, 12, 30, 23, 59, 59, 0, time.UTC),
	time.Date(2025, 12, 31, 0, 0, 0, 0, time.UTC),
	time.Date(2025, 12, 31, 23, 0, 0, 0, time.UTC),
	time.Date(2025, 12, 31, 23, 59, 59, 0, time.UTC), // the second segment starts here
	time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
}

// exported stores a segment of the batches from first up to end.
func exported(t *testing.T, store *fs.Store, key string, first, end int64) Intake {
	t.Helper()
	in := Intake{Span: wal.Span{BaseOffset: 10 * first, EndOffset: 10 * end}}
	check(t, store.Create(t.Context(), key, func(w io.Writer) (err error) {
		in.Exported, err = flat.Write(w, in.BaseOffset, func(add func(batch.Batch, int64) error) error {
			for n := first; n < end; n++ {
				check(t, add(batch.Gap(10*n, 10*(n+1)), arrivals[n].UnixMilli()))
			}
			return nil
		})
		return err
	}))
	in.Exported.Key = key
	return in
}

func TestArchivesAreCutAtTimePartitions(t *testing.T) {
	store, err := fs.Open(t.TempDir())
	check(t, err)
	p := New(Worker{Store: store}.InProcess)
	defer p.Close()
	intake := []Intake{exported(t, store, "first", 0, 3), exported(t, store, "second", 3, 5)}
	cut := func(baseOffset, endOffset int64, directory string) Cut {
		return Cut{baseOffset, endOffset, directory, arrivals[(endOffset-1)/10].UnixMilli()}
	}
	for _, c := range []struct {
		granularity config.Granularity
		want        []Cut
	}{
		{config.Monthly, []Cut{cut(0, 40, "year=2025/month=12"), cut(40, 50, "year=2026/month=1")}},
		{config.Daily, []Cut{cut(0, 10, "year=2025/month=12/day=30"), cut(10, 40, "year=2025/month=12/day=31"), cut(40, 50, "year=2026/month=1/day=1")}},
		{config.Daily, []Cut{cut(10, 40, "year=2025/month=12/day=31")}},
		{config.Hourly, []Cut{cut(15, 20, "year=2025/month=12/day=31/hour=0"), cut(20, 40, "year=2025/month=12/day=31/hour=23")}},
		{config.Hourly, []Cut{cut(45, 50, "year=2026/month=1/day=1/hour=0")}},
	} {
		job := Plan{Intake: intake, BaseOffset: c.want[0].BaseOffset, EndOffset: c.want[len(c.want)-1].EndOffset, Granularity: c.granularity}
		got, err := p.Plan(t.Context(), job)
		if check(t, err); !slices.Equal(got, c.want) {
			t.Errorf("%s:\n got %v\nwant %v", c.granularity, got, c.want)
		}
	}
}
