// Package machine measures and prepares the Linux machine that a benchmark
// runs on: processor time, memory and the disk. It knows nothing of brokers.
package machine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// AllowedCPUs lists the processors that this process may run on.
func AllowedCPUs() ([]int, error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return nil, fmt.Errorf("read the affinity mask: %w", err)
	}
	var cpus []int
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

// Pin confines a process's threads, and so all later ones, to some processors.
// It goes round until it finds none that was born meanwhile with the old mask.
func Pin(pid int, cpus ...int) error {
	var set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	pinned := make(map[string]bool)
	for known := -1; known < len(pinned); {
		known = len(pinned)
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		if err != nil {
			return err
		}
		for _, thread := range threads {
			tid, err := strconv.Atoi(thread.Name())
			if err == nil {
				err = unix.SchedSetaffinity(tid, &set)
			}
			if err != nil && !errors.Is(err, unix.ESRCH) {
				return fmt.Errorf("pin process %d to CPUs %v: %w", pid, cpus, err)
			}
			pinned[thread.Name()] = true
		}
	}
	return nil
}

// ProcessCPU is the processor time of all of a process's threads, living and
// dead, from the scheduler's own count. /proc would round it to 10 ms.
func ProcessCPU(pid int) (time.Duration, error) {
	const schedulerClock = 2 // the id is built as clock_getcpuclockid(3) builds it
	var now unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &now); err != nil {
		return 0, fmt.Errorf("read the CPU time of process %d: %w", pid, err)
	}
	return time.Duration(now.Nano()), nil
}

// ThreadTimes is the processor time of some threads, by their /proc directory.
type ThreadTimes map[string]time.Duration

// KernelWorkers samples the kernel threads that write dirty pages back. Inside
// a container there are none to see.
func KernelWorkers() ThreadTimes { return sampleThreads("/proc", "kworker/", "jbd2/") }

// Threads samples those threads of a process whose names start with a prefix.
func Threads(pid int, prefixes ...string) ThreadTimes {
	return sampleThreads(fmt.Sprintf("/proc/%d/task", pid), prefixes...)
}

// Since is the time that the threads have used since an earlier sample.
func (t ThreadTimes) Since(earlier ThreadTimes) time.Duration {
	var used time.Duration
	for thread, total := range t {
		used += total - earlier[thread]
	}
	return used
}

// sampleThreads passes over what it cannot read, since threads come and go.
func sampleThreads(root string, prefixes ...string) ThreadTimes {
	times := make(ThreadTimes)
	dirs, _ := filepath.Glob(filepath.Join(root, "[0-9]*"))
	for _, dir := range dirs {
		name, _ := os.ReadFile(filepath.Join(dir, "comm"))
		if !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(string(name), prefix) }) {
			continue
		}
		if ns, err := readColumn(filepath.Join(dir, "schedstat"), 0); err == nil {
			times[dir] = time.Duration(ns)
		}
	}
	return times
}
