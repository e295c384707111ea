package valkey

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/valkey-io/valkey-go"
)

// clusterView is what a node in cluster mode knows.
type clusterView struct {
	epoch int64       // of its claim to slots; the higher of two claims is the later
	slots []slotRange // those that it serves, if this is the address that it advertises
	addrs []string    // of all the cluster's nodes
}

// viewCluster credits slots only to the address that the node advertises, since a configured one may lead to any node.
func (c *conn) viewCluster() (*clusterView, error) {
	replies, err := c.send(0, command("CLUSTER", "MYID"), command("CLUSTER", "INFO"), command("CLUSTER", "SLOTS"))
	if err != nil {
		return nil, err
	}
	self, selfErr := replies[0].ToString()
	about, aboutErr := replies[1].ToString()
	ranges, rangesErr := replies[2].ToArray()
	if err := cmp.Or(selfErr, aboutErr, rangesErr); err != nil {
		return nil, c.fail(err)
	}
	view := &clusterView{epoch: info(about).number("cluster_my_epoch")}
	for _, item := range ranges {
		// The first slot, the last, the primary, and then its replicas.
		fields, _ := item.ToArray()
		if len(fields) < 3 {
			continue
		}
		first, _ := fields[0].AsInt64()
		last, _ := fields[1].AsInt64()
		for i, member := range fields[2:] {
			addr, id := c.parseMember(member)
			if addr != "" && !slices.Contains(view.addrs, addr) {
				view.addrs = append(view.addrs, addr)
			}
			if i == 0 && id == self && addr == c.node.addr && first >= 0 && last < slotCount {
				view.slots = append(view.slots, slotRange{uint16(first), uint16(last)})
			}
		}
	}
	return view, nil
}

// parseMember reads a host, a port and an id. An empty host means the one that was asked, and "?" an unknown one.
func (c *conn) parseMember(member valkey.ValkeyMessage) (addr, id string) {
	fields, _ := member.ToArray()
	if len(fields) < 3 {
		return "", ""
	}
	host, _ := fields[0].ToString()
	port, _ := fields[1].AsInt64()
	id, _ = fields[2].ToString()
	if host == "?" {
		return "", id
	}
	asked, _, _ := net.SplitHostPort(c.node.addr)
	return net.JoinHostPort(cmp.Or(host, asked), decimal(port)), id
}

// clusterTable gives each slot to the latest claim.
func clusterTable(statuses map[*node]*status) []route {
	claimants := slices.DeleteFunc(slices.Collect(maps.Keys(statuses)), func(n *node) bool {
		return !statuses[n].primary || statuses[n].cluster == nil
	})
	slices.SortFunc(claimants, func(a, b *node) int {
		return cmp.Or(cmp.Compare(statuses[a].cluster.epoch, statuses[b].cluster.epoch), strings.Compare(a.addr, b.addr))
	})
	var owners [slotCount]uint16 // an index into claimants, plus 1
	for i, n := range claimants {
		for _, slots := range statuses[n].cluster.slots {
			for slot := slots.first; slot <= slots.last; slot++ {
				owners[slot] = uint16(i + 1)
			}
		}
	}
	var table []route
	for slot, owner := range &owners {
		switch {
		case owner == 0:
		case slot > 0 && owners[slot-1] == owner:
			table[len(table)-1].last++
		default:
			table = append(table, route{slotRange{uint16(slot), uint16(slot)}, claimants[owner-1]})
		}
	}
	return table
}
