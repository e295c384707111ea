package cluster

// Status is the cluster as one broker sees it.
type Status struct {
	ClusterID string `json:"cluster_id"`
	NodeID    int32  `json:"node_id"`
	// Clustered is false for a single broker.
	Clustered bool `json:"clustered"`
	// Connected is false while etcd does not answer this broker, whose view may then be old.
	Connected bool           `json:"connected"`
	Buffered  bool           `json:"buffered"`
	Brokers   []BrokerStatus `json:"brokers"`
	// Partitions counts them all, and Unsettled those that are being opened or handed over.
	Partitions int       `json:"partitions"`
	Unsettled  int       `json:"unsettled"`
	Offline    []Offline `json:"offline"`
}

// BrokerStatus describes a live broker, or one that is gone and still owns or holds partitions.
type BrokerStatus struct {
	NodeID     int32  `json:"node_id"`
	KafkaAddr  string `json:"kafka_addr,omitempty"`
	AdminAddr  string `json:"admin_addr,omitempty"`
	Live       bool   `json:"live"`
	Draining   bool   `json:"draining"`
	BufferDown bool   `json:"buffer_down"`
	Partitions int    `json:"partitions"` // that it owns
}

// Offline is a partition that nobody serves.
type Offline struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Holder is the broker whose disk had its newest records.
	Holder int32  `json:"holder"`
	Reason string `json:"reason"`
	// TailMissing says that it waits for its holder, or for an operator to accept the loss.
	TailMissing bool `json:"tail_missing"`
}
