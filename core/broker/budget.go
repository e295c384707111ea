package broker

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"slices"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/partition"
	"github.com/penstock-io/penstock/wal/vfs"
)

const minMemoryBytes = 256 << 20

// The shares of the memory budget, in 32nds. They add up to 31, with the fetch sets. The last, and whatever a share
// leaves unused, is for garbage and passing work.
const (
	networkShare     = 8 // Kafka's requests and answers. Fetch sets take 2 more, a quarter of this.
	partitionShare   = 5
	httpShare        = 4
	cacheShare       = 3
	connectionShare  = 3 // Kafka's connections, beside their buffers
	groupShare       = 3
	producerShare    = 2
	transactionShare = 1

	allShares = 32
)

// What one of each takes of its share.
const (
	partitionBytes       = 7 << 10
	connectionBytes      = 3 << 10
	tlsConnectionBytes   = 9 << 10 // a record buffer that has grown counts with the requests
	groupBytes           = 8 << 10 // a small one, with its headroom
	transactionalIDBytes = 2 << 10 // leaves a quarter for large transactions
)

// budget divides the broker's memory.
type budget struct {
	config.Limits
	NetworkBytes     int
	HTTPBytes        int64 // publishes that are being read, or wait
	CacheBytes       int64 // what was read from the store
	GroupBytes       int64
	TransactionBytes int64
	Producers        int // that all partitions remember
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
	if descriptors < limits.Connections {
		p.logger.Warn("the open-file limit allows fewer connections than limits.connections", "connections", descriptors)
	}
	secured := slices.ContainsFunc(p.config.KafkaListeners(), func(l config.Listener) bool { return l.TLS.Enabled() })
	p.budget = divide(limits, descriptors, secured)
	if p.budget.CacheBytes < p.config.Storage.CacheBytes {
		p.logger.Info("the cache is cut to its share of limits.memory_bytes", "cache_bytes", p.budget.CacheBytes)
	}
	p.budget.CacheBytes = min(p.budget.CacheBytes, p.config.Storage.CacheBytes)
	if b := &p.budget; p.config.Bus.Type == config.BusLocal {
		p.logger.Info("limits", "memory_bytes", b.MemoryBytes, "connections", b.Connections, "partitions", b.Partitions,
			"groups", b.Groups, "transactional_ids", b.TransactionalIDs, "producers_per_partition", b.ProducersPerPartition)
	}
	return nil
}

// divide shares out limits.MemoryBytes.
func divide(limits config.Limits, descriptors int, secured bool) budget {
	bytes := func(share int64) int64 { return limits.MemoryBytes / allShares * share }
	count := func(share, eachBytes int64) int { return int(min(bytes(share)/eachBytes, math.MaxInt32)) }
	connections := count(connectionShare, connectionBytes)
	if secured {
		connections = count(connectionShare, tlsConnectionBytes)
	}
	limits.Connections = min(cmp.Or(limits.Connections, connections), descriptors)
	limits.FetchSessions = cmp.Or(limits.FetchSessions, limits.Connections)
	limits.Partitions = cmp.Or(limits.Partitions, min(count(partitionShare, partitionBytes), cluster.MaxPartitions))
	limits.Groups = cmp.Or(limits.Groups, count(groupShare, groupBytes))
	limits.TransactionalIDs = cmp.Or(limits.TransactionalIDs, count(transactionShare, transactionalIDBytes))
	producers := count(producerShare, partition.ProducerBytes)
	limits.ProducersPerPartition = cmp.Or(limits.ProducersPerPartition, min(producers, partition.MaxProducers))
	if most := limits.MemoryBytes / 16; most < batch.MaxDecompressedBytes { // else zero leaves it to the batch package
		limits.DecompressedBytes = cmp.Or(limits.DecompressedBytes, int(most))
	}
	return budget{
		Limits: limits, NetworkBytes: int(bytes(networkShare)), HTTPBytes: bytes(httpShare), CacheBytes: bytes(cacheShare),
		GroupBytes: bytes(groupShare), TransactionBytes: bytes(transactionShare), Producers: producers,
	}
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
