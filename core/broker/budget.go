package broker

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/wal/vfs"
)

const minMemoryBytes = 256 << 20

// budget divides the broker's memory. What it leaves, a quarter, is for the state that Limits counts, and for garbage.
type budget struct {
	config.Limits
	NetworkBytes int   // Kafka's requests and answers; fetch sets may take as much again
	HTTPBytes    int64 // publishes that are being read, or wait
	CacheBytes   int64 // what was read from the store
}

// planBudget gives a value to each limit that was left to the machine.
func (p *parts) planBudget() error {
	limits := p.config.Limits
	if limits.MemoryBytes == 0 {
		machine, err := machineMemoryBytes()
		if err != nil {
			return err
		}
		limits.MemoryBytes = max(machine/2, minMemoryBytes) // the page cache, which serves the logs, needs the rest
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limits.MemoryBytes)
	}
	descriptors, err := connectionDescriptors()
	if err != nil {
		return err
	}
	onePer := func(bytes int64) int { return int(min(limits.MemoryBytes/bytes, math.MaxInt32)) }
	limits.Connections = min(cmp.Or(limits.Connections, onePer(32<<10)), descriptors)
	limits.FetchSessions = cmp.Or(limits.FetchSessions, limits.Connections)
	p.budget = budget{
		Limits: limits, NetworkBytes: int(limits.MemoryBytes / 4), HTTPBytes: limits.MemoryBytes / 8,
		CacheBytes: min(p.config.Storage.CacheBytes, limits.MemoryBytes/4),
	}
	if p.budget.CacheBytes < p.config.Storage.CacheBytes {
		p.logger.Info("the cache is cut to a quarter of limits.memory_bytes", "cache_bytes", p.budget.CacheBytes)
	}
	if descriptors < p.config.Limits.Connections {
		p.logger.Warn("the open-file limit allows fewer connections than limits.connections", "connections", descriptors)
	}
	return nil
}

// machineMemoryBytes is the machine's memory, or the cgroup's limit if that is less.
func machineMemoryBytes() (int64, error) {
	machine, err := memlimit.FromSystem()
	if err != nil {
		return 0, errors.Join(errors.New("cannot tell the machine's memory; set limits.memory_bytes"), err)
	}
	if limit, err := memlimit.FromCgroup(); err == nil { // else there is none
		machine = min(machine, limit)
	}
	return int64(machine), nil
}

// connectionDescriptors is most of those that open segments leave. The rest
// are for journals, syncs and the HTTP listeners.
func connectionDescriptors() (int, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 0, fmt.Errorf("read the open-file limit: %w", err)
	}
	return (int(min(limit.Cur, math.MaxInt32)) - vfs.MappedFileBudget()) * 4 / 5, nil
}
