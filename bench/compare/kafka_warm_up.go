package compare

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/penstock-io/penstock/bench/figure"
	"github.com/penstock-io/penstock/bench/machine"
	"github.com/penstock-io/penstock/tools/servers"
)

// Kafka is warm when its last plateauTrials rates beat the earlier ones by
// under plateauGain, and its compiler has gone quiet. The rate alone would
// mislead: it is flat for as long as the compiler works on one large method.
const (
	plateauTrials      = 2
	plateauGain        = 1.03
	quietCompilerCores = 0.1
)

// warmUp lends Kafka the load's core as well, so that its compiler need not
// share one with the requests.
func (t *tuner) warmUp(ctx context.Context) (warm bool, err error) {
	if len(t.nodes) == 1 { // a cluster has that core anyway
		pid := t.nodes[0].PID()
		if err := machine.Pin(pid, t.allCPUs()...); err != nil {
			return false, err
		}
		defer func() { err = errors.Join(err, machine.Pin(pid, t.serverCPUs...)) }()
	}
	plan := t.plan()
	plan.Sleep = true
	limit := t.WarmUpLimit
	if t.workload.Brief {
		limit /= 2
	}
	if len(t.nodes) > 1 { // they each compile the same code, on the same cores
		limit *= 2
	}
	var rates []float64
	for began := time.Now(); time.Since(began) < limit; {
		compilerBefore, trialBegan := compilersOf(t.nodes), time.Now()
		sample, err := t.trial(ctx, plan)
		if err != nil {
			return false, err
		}
		compilerCores := float64(compilersOf(t.nodes).Since(compilerBefore)) / float64(time.Since(trialBegan))
		t.progress("%s: warming Kafka: %s records/s, compiler %s", t.workload.Name, figure.Count(sample.RecordsPerSecond), figure.Share(compilerCores))
		rates = append(rates, sample.RecordsPerSecond)
		// A stock client sets its own rate.
		if (plateaued(rates) || t.workload.Stock != nil) && compilerCores < quietCompilerCores {
			return true, nil
		}
	}
	return false, nil
}

func compilersOf(nodes []*servers.Process) machine.ThreadTimes {
	times := make(machine.ThreadTimes)
	for _, node := range nodes {
		maps.Copy(times, compilerTimes(node.PID()))
	}
	return times
}

// compilerTimes is empty for a process that is not a JVM.
func compilerTimes(pid int) machine.ThreadTimes {
	return machine.Threads(pid, "C1 Compiler", "C2 Compiler")
}

func plateaued(rates []float64) bool {
	earlier := len(rates) - plateauTrials
	return earlier > 0 && slices.Max(rates[earlier:]) < plateauGain*slices.Max(rates[:earlier])
}
