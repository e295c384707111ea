package config

// Limits bounds what clients can make the broker hold. The broker works out the fields that are zero when it starts.
type Limits struct {
	MemoryBytes           int64 // zero: from the machine
	Connections           int   // zero: from the open-file limit and the memory budget
	ConnectionsPerAddress int   // zero: no limit of its own
	RequestBytes          int
	DecompressedBytes     int

	// Each of these is taken from the memory budget if it is zero.
	Partitions            int
	Groups                int
	TransactionalIDs      int
	ProducersPerPartition int
	FetchSessions         int
}
