package config

import "math"

// Limits bounds what clients can make the broker hold. The broker works out the fields that are zero when it starts.
type Limits struct {
	MemoryBytes           int64 // zero: from the machine
	Connections           int   // zero: from the open-file limit and the memory budget
	ConnectionsPerAddress int   // zero: no limit of its own
	RequestBytes          int

	// Each of these is taken from the memory budget if it is zero.
	DecompressedBytes     int
	Partitions            int
	Groups                int
	TransactionalIDs      int
	ProducersPerPartition int
	FetchSessions         int
}

const (
	limitsPrefix = "limits."

	leastMemoryBytes = 256 << 20
	leastSizeBytes   = 1 << 20
	mostRequestBytes = 1 << 30
	// mostDecompressedBytes is what readers of stored batches allow, so a batch above it could be written but not read.
	mostDecompressedBytes = 64 << 20
)

// keys returns the keys under limits, bound to m's fields.
func (m *Limits) keys() []key {
	count := func(field *int) value { return numberValue(field, 0, math.MaxInt32) }
	return within(limitsPrefix, []key{
		{path: "memory_bytes", value: numberValue(&m.MemoryBytes, 0, 1<<50)},
		{path: "connections", value: count(&m.Connections)},
		{path: "connections_per_address", value: count(&m.ConnectionsPerAddress)},
		{path: "request_bytes", value: numberValue(&m.RequestBytes, leastSizeBytes, mostRequestBytes)},
		{path: "decompressed_bytes", value: numberValue(&m.DecompressedBytes, 0, mostDecompressedBytes)},
		{path: "partitions", value: count(&m.Partitions)},
		{path: "groups", value: count(&m.Groups)},
		{path: "transactional_ids", value: count(&m.TransactionalIDs)},
		{path: "producers_per_partition", value: count(&m.ProducersPerPartition)},
		{path: "fetch_sessions", value: count(&m.FetchSessions)},
	})
}

func (l *loader) checkLimits() {
	const memory = limitsPrefix + "memory_bytes"
	m := l.cfg.Limits
	switch at := l.origins[memory]; {
	case m.MemoryBytes == 0:
	case m.MemoryBytes < leastMemoryBytes:
		l.fail(at, "%s must be at least %d, which is 256 MiB, or 0 to take it from the machine", memory, leastMemoryBytes)
	case m.MemoryBytes <= int64(m.RequestBytes):
		l.fail(at, "%s must exceed %srequest_bytes", memory, limitsPrefix)
	}
	if key := limitsPrefix + "decompressed_bytes"; m.DecompressedBytes > 0 && m.DecompressedBytes < leastSizeBytes {
		l.fail(l.origins[key], "%s must be at least %d, or 0 to take it from the memory budget", key, leastSizeBytes)
	}
	defaults := Default().Limits
	for i, k := range m.keys() {
		if l.cfg.Bus.Type != BusLocal && k.path != memory && k.value.show() != defaults.keys()[i].value.show() {
			l.ignore(k.path, l.cfg.Bus.Type)
		}
	}
	if m.Connections > 0 && m.ConnectionsPerAddress > m.Connections {
		l.notice(limitsPrefix + "connections_per_address has nothing to do, since " + limitsPrefix + "connections is lower.")
	}
}
