package main

import (
	"cmp"
	"fmt"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/meta"
)

// maxOfflineRows keeps the brokers on the screen when one that had thousands of partitions is lost.
const maxOfflineRows = 20

// clusterReport lays out what kind of cluster this is, its brokers, and then what is offline.
func clusterReport(s cluster.Status) string {
	kind, buffer := "a single broker", "without"
	if s.Clustered {
		kind = fmt.Sprintf("on etcd, as broker %d sees it", s.NodeID)
	}
	if s.Buffered {
		buffer = "with"
	}
	text := fmt.Sprintf("Cluster %s: %s, %s the write buffer.\n", show.Text(s.ClusterID), kind, buffer)
	if !s.Connected {
		text += "This broker cannot reach etcd, so what follows may be out of date.\n"
	}
	text += fmt.Sprintf("\n%s\nPartitions: %s in all, %s being opened or moved, %s offline.\n",
		brokerTable(s.Brokers), show.Count(s.Partitions), show.Count(s.Unsettled), show.Count(len(s.Offline)))
	if len(s.Offline) == 0 {
		return text
	}
	text += "\n" + offlineTable(s.Offline[:min(len(s.Offline), maxOfflineRows)])
	if rest := len(s.Offline) - maxOfflineRows; rest > 0 {
		text += fmt.Sprintf("and %s more, which --json lists\n", show.Count(rest))
	}
	return text + "\nStart each one's holder again, or see penstock cluster repair --help. If records are gone for good, see penstock cluster accept-loss --help.\n"
}

func brokerTable(brokers []cluster.BrokerStatus) string {
	rows := [][]string{{"BROKER", "STATE", "PARTITIONS", "KAFKA", "ADMIN"}}
	for _, b := range brokers {
		rows = append(rows, []string{fmt.Sprint(b.NodeID), brokerState(b), show.Count(b.Partitions), cmp.Or(b.KafkaAddr, "-"), cmp.Or(b.AdminAddr, "-")})
	}
	return show.Table(rows)
}

func brokerState(b cluster.BrokerStatus) string {
	if !b.Live {
		return "gone"
	}
	state := "live"
	if b.Draining {
		state = "draining"
	}
	if b.BufferDown {
		state += ", cut off from Valkey"
	}
	return state
}

func offlineTable(partitions []cluster.Offline) string {
	rows := [][]string{{"TOPIC", "PARTITION", "HOLDER", "WHY IT IS OFFLINE"}}
	for _, p := range partitions {
		holder := "-"
		if p.Holder != meta.NoNode {
			holder = fmt.Sprint(p.Holder)
		}
		rows = append(rows, []string{p.Topic, fmt.Sprint(p.Partition), holder, p.Reason})
	}
	return show.Table(rows)
}
