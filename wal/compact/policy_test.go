package compact

import (
	"math"
	"testing"
)

// segmentsOf returns segments of ten offsets each, made one after another in a second each.
func segmentsOf(sizes ...int64) (segments []Segment) {
	for i, bytes := range sizes {
		n := int64(i)
		segments = append(segments, Segment{BaseOffset: n * 10, EndOffset: n*10 + 10, Bytes: bytes, FirstMs: n * 1000, NewestMs: n*1000 + 999})
	}
	return segments
}

func TestCleanable(t *testing.T) {
	for name, c := range map[string]struct {
		minLagMs, dirty, stable int64
		want                    int
	}{
		"all":                          {0, 0, 30, 3},
		"an open transaction":          {0, 0, 29, 2},
		"just old enough":              {1001, 0, 30, 2},
		"just too young":               {1002, 0, 30, 1},
		"young, but cleaned before":    {5000, 20, 30, 2},
		"young, and partly dirty":      {5000, 19, 30, 1},
		"everything is still unstable": {0, 0, 0, 0},
	} {
		if got := len(Policy{MinLagMs: c.minLagMs}.Cleanable(segmentsOf(1, 1, 1), c.dirty, c.stable, 3000)); got != c.want {
			t.Errorf("%s: got %d segments, want %d", name, got, c.want)
		}
	}
}

func TestDue(t *testing.T) {
	const never = math.MaxInt64
	for name, c := range map[string]struct {
		segments        []Segment
		dirty, maxLagMs int64
		ratio           float64
		want            bool
	}{
		"at the ratio":           {segmentsOf(100, 100), 10, never, 0.5, false},
		"above the ratio":        {segmentsOf(100, 101), 10, never, 0.5, true},
		"nothing dirty":          {segmentsOf(100, 100), 20, 1, 0, false},
		"a ratio of 1":           {segmentsOf(100, 100), 0, never, 1, false},
		"not yet overdue":        {segmentsOf(100, 1), 10, 9000, 0.5, false},
		"overdue":                {segmentsOf(100, 1), 10, 8999, 0.5, true},
		"a few small segments":   {segmentsOf(1, 1, 1, 1, 1, 1, 1, 1), 80, never, 0.5, false},
		"many small segments":    {segmentsOf(1, 1, 1, 1, 1, 1, 1, 1, 1), 90, never, 0.5, true},
		"many that cannot merge": {segmentsOf(60, 60, 60, 60, 60, 60, 60, 60, 60), 90, never, 0.5, false},
	} {
		if got := (Policy{MaxLagMs: c.maxLagMs, MinDirtyRatio: c.ratio}).Due(c.segments, c.dirty, 100, 10_000); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestGroup(t *testing.T) {
	wide := segmentsOf(1, 1, 1)
	wide[2].EndOffset = math.MaxInt32 + 1
	for name, c := range map[string]struct {
		segments []Segment
		spanMs   int64
		want     int
	}{
		"up to the size":      {segmentsOf(50, 50, 1), 0, 2},
		"one that is too big": {segmentsOf(500, 1), 0, 1},
		"up to the time span": {segmentsOf(1, 1, 1), 1999, 2},
		"up to 2^31 offsets":  {wide, 0, 2},
	} {
		if got := (Policy{MergeSpanMs: c.spanMs}).Group(c.segments, 100); got != c.want {
			t.Errorf("%s: got %d segments, want %d", name, got, c.want)
		}
	}
}
