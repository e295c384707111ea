package broker

import (
	"errors"
	"log/slog"
	"math"

	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/core/config"
)

// Sizing is what a broker that started in this process would make of the machine.
type Sizing struct {
	ShardCPUs   []int // each shard's core, or shard.Unpinned
	AllowedCPUs []int
	UsableCores int // fewer than are allowed, under a quota

	MachineMemoryBytes int64         // or the cgroup's
	Limits             config.Limits // with the values in force
	// The connections are the fewer of these two. The first is what the configuration or the memory budget asks for.
	WantedConnections, ConnectionDescriptors int
}

// Size takes the first steps of a start, which only read. Like a start, it sets this process's soft memory limit.
func Size(cfg config.Config) (Sizing, error) {
	p := parts{Broker: &Broker{config: cfg, logger: slog.New(slog.DiscardHandler)}}
	budgetErr := p.planBudget()
	shards, shardsErr := chooseCPUs(cfg.Shards)
	allowed, allowedErr := allowedCPUs()
	machine, machineErr := machineMemoryBytes()
	descriptors, descriptorsErr := connectionDescriptors()
	cfg.Limits.MemoryBytes = p.budget.MemoryBytes
	secured := false
	for _, listener := range cfg.KafkaListeners() {
		secured = secured || listener.TLS.Enabled()
	}
	return Sizing{
		ShardCPUs: shards, AllowedCPUs: allowed, UsableCores: usableCores(), MachineMemoryBytes: machine, Limits: p.budget.Limits,
		WantedConnections: divide(cfg.Limits, math.MaxInt32, secured).Connections, ConnectionDescriptors: descriptors,
	}, errors.Join(budgetErr, shardsErr, allowedErr, machineErr, descriptorsErr)
}

// OpenStore returns the store that a broker would use. Only a write creates anything in it.
func OpenStore(cfg *config.Config) (objstore.Store, error) { return openStore(cfg) }
