package archive

import "testing"

func TestAWaitRunsUntilTheWorkMovesOn(t *testing.T) {
	var w Wait
	for _, step := range []struct {
		waiting           bool
		doneOffset, nowMs int64
		wantSeconds       float64
	}{
		{false, 0, 1000, 0},
		{true, 0, 2000, 0},
		{true, 0, 9000, 7},
		{true, 50, 10_000, 0},
		{true, 50, 12_500, 2.5},
		{false, 80, 13_000, 0},
		{true, 80, 20_000, 0},
	} {
		w.Look(step.waiting, step.doneOffset, step.nowMs)
		if got := w.seconds(step.nowMs); got != step.wantSeconds {
			t.Errorf("%+v: got %v", step, got)
		}
	}
}
