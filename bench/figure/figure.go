// Package figure rounds what a benchmark has measured, so that every report writes it alike.
package figure

import (
	"fmt"
	"slices"
)

// Count keeps about three digits: 412, 35.9k, 1.43M.
func Count(n float64) string {
	switch {
	case n >= 1e6:
		return fmt.Sprintf("%.2fM", n/1e6)
	case n >= 1e5:
		return fmt.Sprintf("%.0fk", n/1e3)
	case n >= 1e3:
		return fmt.Sprintf("%.1fk", n/1e3)
	default:
		return fmt.Sprintf("%.0f", n)
	}
}

// Micros gives a time in µs or ms.
func Micros(micros float64) string {
	switch {
	case micros >= 1e5:
		return fmt.Sprintf("%.0f ms", micros/1e3)
	case micros >= 1e3:
		return fmt.Sprintf("%.1f ms", micros/1e3)
	default:
		return fmt.Sprintf("%.0f µs", micros)
	}
}

// Share gives a fraction in percent.
func Share(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// Spread returns the least, the median and the most of one figure over some runs, or zeros if there are none.
func Spread[Run any](runs []Run, of func(Run) float64) (least, median, most float64) {
	n := len(runs)
	if n == 0 {
		return 0, 0, 0
	}
	values := make([]float64, n)
	for i, run := range runs {
		values[i] = of(run)
	}
	slices.Sort(values)
	return values[0], (values[(n-1)/2] + values[n/2]) / 2, values[n-1]
}
