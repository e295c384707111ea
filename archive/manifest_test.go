package archive

import (
	"slices"
	"testing"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/wal"
)

// shelved is a log whose sealed segments lie between the bounds.
func shelved(bounds ...int64) *LogState {
	state := &LogState{Shelf: new(wal.Shelf), LocalStart: bounds[0], EndOffset: bounds[len(bounds)-1]}
	for i, end := range bounds[1:] {
		state.Segments = append(state.Segments, wal.Sealed{Span: wal.Span{BaseOffset: bounds[i], EndOffset: end}})
	}
	return state
}

func stored(format layout.Format, key string, baseOffset, endOffset int64) file {
	return file{File: layout.File{Format: format, Key: key, BaseOffset: baseOffset, EndOffset: endOffset}}
}

func TestASegmentThatWasCutElsewhereIsReplacedAsAWhole(t *testing.T) {
	m := new(manifest)
	m.add([]file{stored(layout.Flat, "ours", 0, 80), stored(layout.Flat, "theirs", 80, 100)})
	var bases []int64
	for _, s := range m.toExport(shelved(0, 80, 90, 110), new(config.Topic)) {
		bases = append(bases, s.BaseOffset)
	}
	if want := []int64{80, 90}; !slices.Equal(bases, want) {
		t.Fatalf("the segments to export start at %v, want %v", bases, want)
	}
}

func TestArchivesGoOnBehindAnAcceptedLoss(t *testing.T) {
	m := &manifest{ArchivedOffset: 100}
	m.add([]file{stored(layout.Parquet, "archive", 0, 100), stored(layout.Parquet, "", 100, 150)})
	intake, err := m.intake(shelved(150, 200), 100, 200)
	if err != nil || len(intake) != 1 || intake[0].BaseOffset != 150 {
		t.Fatalf("got the intake %+v and the error %v, want the segment at 150", intake, err)
	}
}
