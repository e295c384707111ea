package archive_test

import (
	"math"
	"testing"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/config"
)

const (
	startMs = 1_000_000
	never   = -1
)

// completesAfterMs looks at a window each millisecond. One record of one byte comes in each of the first busyMs.
func completesAfterMs(topic *config.Topic, busyMs int64) int64 {
	var w archive.Window
	for ms := range int64(2000) {
		if records := min(ms+1, busyMs); w.Look(topic, startMs+ms, 0, records, records) {
			return ms
		}
	}
	return never
}

func TestWhenAnArchiveCompletes(t *testing.T) {
	const long = 1 << 40
	limits := func(kind config.ArchiveKind, minBytes, idleMs int64) config.Topic {
		return config.Topic{Delete: true, RetentionMs: 500, Archive: config.Archive{Kind: kind, MinBytes: minBytes, IdleMs: idleMs, CompleteDelayMs: long}}
	}
	for name, c := range map[string]struct {
		topic          config.Topic
		busyMs, wantMs int64
	}{
		"with no records":                 {limits(config.Iceberg, 0, 100), 0, never},
		"idle after one record":           {limits(config.Flat, 0, 100), 1, 100},
		"idle after the last record":      {limits(config.Flat, 0, 100), 301, 400},
		"never idle":                      {limits(config.Flat, 0, 100), long, never},
		"one byte below the threshold":    {limits(config.Parquet, 50, 100), 49, never},
		"at the threshold":                {limits(config.Parquet, 50, 100), 50, 149},
		"disabled":                        {limits(config.Iceberg, -1, 100), 50, never},
		"retention waits for its table":   {limits(config.Iceberg, 50, long), 1, 501},
		"retention has no table to await": {limits(config.Parquet, 50, long), 1, never},
	} {
		if got := completesAfterMs(&c.topic, c.busyMs); got != c.wantMs {
			t.Errorf("%s: completes after %d ms, want %d", name, got, c.wantMs)
		}
	}
}

// The chance that none of the tries comes within 10 ms of a bound is below 1e-15.
func TestTheDelayCountsFromTheThresholdAndVariesByAnEighth(t *testing.T) {
	topic := config.Topic{Archive: config.Archive{MinBytes: 201, IdleMs: 100, CompleteDelayMs: 1000}}
	least, most := int64(math.MaxInt64), int64(0)
	for range 1000 {
		delayMs := completesAfterMs(&topic, math.MaxInt64) - 200
		least, most = min(least, delayMs), max(most, delayMs)
	}
	if least < 875 || least > 885 || most < 1115 || most > 1125 {
		t.Errorf("delays run from %d to %d ms, want 875 to 1125", least, most)
	}
}

func TestTheNextArchiveHasItsOwnTime(t *testing.T) {
	topic := config.Topic{Archive: config.Archive{IdleMs: 1000, CompleteDelayMs: 100}}
	var w archive.Window
	for _, step := range []struct {
		ms, baseOffset, endOffset int64
		open, complete            bool
	}{
		{0, 0, 5, true, false}, {113, 0, 5, true, true},
		{114, 5, 5, false, false}, {500, 5, 6, true, false}, {587, 5, 7, true, false},
		{600, 6, 7, true, false}, {687, 6, 7, true, false}, {713, 6, 7, true, true},
	} {
		if complete := w.Look(&topic, startMs+step.ms, step.baseOffset, step.endOffset, 1); complete != step.complete || w.Open() != step.open {
			t.Fatalf("open is %v and complete is %v, want %+v", w.Open(), complete, step)
		}
	}
}
