package stock

import "testing"

func TestParseConsumed(t *testing.T) {
	const headings = "start.time, end.time, data.consumed.in.MB, MB.sec, data.consumed.in.nMsg, nMsg.sec\n"
	const timedOut = "WARNING: Exiting before consuming the expected number of records\n"
	const figures = "2026-01-01 10:00:00:000, 2026-01-01 10:00:02:000, 112.5, 56.25, 262143, 131071.5\n"
	if got, err := parseConsumed(headings + timedOut + figures); got != 262143 || err != nil {
		t.Errorf("got %d, %v", got, err)
	}
	for _, table := range []string{"", headings, figures, headings + timedOut} {
		if got, err := parseConsumed(table); err == nil {
			t.Errorf("%q gave %d", table, got)
		}
	}
}
