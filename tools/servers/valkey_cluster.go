package servers

import (
	"context"
	"net"
	"strconv"
)

func (v *ValkeySet) formCluster(ctx context.Context) error {
	for shard, p := range v.primaries {
		first, end := shard*valkeySlots/len(v.primaries), (shard+1)*valkeySlots/len(v.primaries)
		if _, err := v.Do(ctx, p, "CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(first), strconv.Itoa(end-1)); err != nil {
			return err
		}
		if _, err := v.Do(ctx, p, "CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(shard+1)); err != nil {
			return err
		}
	}
	if err := v.introduceNodes(ctx); err != nil {
		return err
	}
	for _, p := range v.primaries {
		id, err := v.Text(ctx, p, "CLUSTER", "MYID")
		if err != nil {
			return err
		}
		_, replicas := v.shardOf(p)
		for _, replica := range replicas {
			if err := v.await(ctx, replica, "OK", "CLUSTER", "REPLICATE", id); err != nil {
				return err
			}
		}
		if err := v.awaitReplicas(ctx, p, replicas); err != nil {
			return err
		}
	}
	for _, p := range v.Processes {
		if err := v.await(ctx, p, "cluster_state:ok", "CLUSTER", "INFO"); err != nil {
			return err
		}
	}
	return nil
}

// introduceNodes has every pair meet, which is quicker than gossip.
func (v *ValkeySet) introduceNodes(ctx context.Context) error {
	for i, p := range v.Processes {
		reply, err := v.Do(ctx, p, "CONFIG", "GET", "cluster-port")
		if err != nil {
			return err
		}
		settings, err := reply.AsStrMap()
		if err != nil {
			return err
		}
		host, port, err := net.SplitHostPort(p.Addr)
		if err != nil {
			return err
		}
		for _, other := range v.Processes[:i] {
			if _, err := v.Do(ctx, other, "CLUSTER", "MEET", host, port, settings["cluster-port"]); err != nil {
				return err
			}
		}
	}
	return nil
}
