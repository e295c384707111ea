package broker

import (
	"cmp"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/shard"
)

// spareProcs run the collector, background work and the admin listener, since a
// busy shard never gives up its own P.
const spareProcs = 2

// usableCores follows the affinity mask and the cgroup's quota, as the runtime's
// own default does. It is read once, before reserveProcs changes that.
var usableCores = sync.OnceValue(func() int { return min(runtime.GOMAXPROCS(0), runtime.NumCPU()) })

// chooseCPUs returns the core of each shard.
func chooseCPUs(wanted config.Shards) ([]int, error) {
	count, cores := cmp.Or(wanted.Count, len(wanted.CPUs), usableCores()), wanted.CPUs
	if len(cores) == 0 {
		allowed, err := allowedCPUs()
		if err != nil {
			return nil, err
		}
		// Under a quota the cores are shared with other containers, which would
		// all pin themselves to the same first few.
		if usableCores() >= len(allowed) {
			cores = allowed
		}
	}
	cpus := make([]int, count)
	for i := range cpus {
		if cpus[i] = shard.Unpinned; len(cores) > 0 {
			cpus[i] = cores[i%len(cores)]
		}
	}
	return cpus, nil
}

func allowedCPUs() (cores []int, err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(unix.Getpid(), &allowed); err != nil {
		return nil, fmt.Errorf("read the CPU affinity mask: %w", err)
	}
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores, nil
}

func reserveProcs(shards int) {
	runtime.GOMAXPROCS(max(usableCores(), runtime.GOMAXPROCS(0), shards+spareProcs))
}
