package trial

import (
	"fmt"
	"slices"
	"strings"

	"github.com/penstock-io/penstock/bench/figure"
	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
)

const (
	saturatedShare = 0.9  // of its time, at which the generator is the limit
	heldUpShare    = 0.01 // of its time, from which the generator's own pauses reach the p99
	keptShare      = 0.95 // of the fixed rate
	unsteadyRatio  = 1.5  // of the fastest run to the slowest
	fewSamples     = 1000 // for a p99.9
)

// sharingWarning names the targets that compete with the generator.
func sharingWarning(targets []Target) []string {
	var names []string
	for _, target := range targets {
		if target.Local {
			names = append(names, target.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{"The generator shares this machine's processors with " + strings.Join(names, " and ") + ", and no network lies between them."}
}

// warnings says why a target's figures may not be what they seem. The fixed rate counts records as the runs do.
func (s *session) warnings(top, fixed []measured, fixedRate float64) []string {
	warnings := append(s.topRateWarnings(top), fixedRateWarnings(fixed, fixedRate)...)
	var resent int64
	for _, run := range slices.Concat(top, fixed) {
		resent += run.Resent
	}
	if resent > 0 {
		warnings = append(warnings, fmt.Sprintf("The broker pushed back: %s records were sent again after a pause.", show.Count(resent)))
	}
	return warnings
}

func (s *session) topRateWarnings(top []measured) (warnings []string) {
	if busy := median(top, measured.busyShare); busy >= saturatedShare {
		warnings = append(warnings, fmt.Sprintf("The generator was the bottleneck: its one thread was busy %s of the time. "+
			"The broker's top rate may be higher.", figure.Share(busy)))
	}
	if least, _, most := figure.Spread(top, measured.rate); most > unsteadyRatio*least {
		warnings = append(warnings, "The top rate varied widely from run to run: the broker may need a longer --warm-up, or a machine is busy.")
	}
	if seconds := median(top, func(m measured) float64 { return m.Window.Seconds() }); seconds < s.Duration.Seconds()/2 {
		warnings = append(warnings, fmt.Sprintf("Runs at the top rate reached --max-bytes after %.2f s, so they may show a cache "+
			"more than a disk. Raise it.", seconds))
	}
	return warnings
}

func fixedRateWarnings(fixed []measured, fixedRate float64) (warnings []string) {
	if busy := median(fixed, measured.busyShare); busy >= saturatedShare {
		warnings = append(warnings, fmt.Sprintf("The generator was the bottleneck at the fixed rate: it was busy %s of the time, "+
			"so the latency includes its own queue. Lower --rate.", figure.Share(busy)))
	}
	var heldUp, window float64
	var samples int64
	for _, run := range fixed {
		heldUp, window, samples = heldUp+run.HeldUp.Seconds(), window+run.Window.Seconds(), samples+run.Latency.TotalCount()
	}
	if heldUp >= heldUpShare*window {
		warnings = append(warnings, fmt.Sprintf("The generator was kept off its processor for %s of the fixed-rate runs, "+
			"and the latency includes that. Give it an idle core.", figure.Share(heldUp/window)))
	}
	if kept := medianRate(fixed) / fixedRate; kept < keptShare {
		warnings = append(warnings, fmt.Sprintf("Only %s of the fixed rate was reached, so the latency is that of a queue. "+
			"Lower --rate.", figure.Share(kept)))
	}
	if samples < fewSamples {
		warnings = append(warnings, fmt.Sprintf("Only %d requests were timed at the fixed rate, too few for a p99.9.", samples))
	}
	return warnings
}
