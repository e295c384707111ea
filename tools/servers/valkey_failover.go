package servers

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// shardOf returns the index of p's shard, and the other nodes in it.
func (v *ValkeySet) shardOf(p *Process) (shard int, others []*Process) {
	perShard := 1 + v.options.Replicas
	shard = slices.Index(v.Processes, p) / perShard
	others = slices.Clone(v.Processes[shard*perShard:][:perShard])
	return shard, slices.DeleteFunc(others, func(other *Process) bool { return other == p })
}

// Promote makes p its shard's primary, whatever it lacks, and the running nodes of the shard its replicas.
func (v *ValkeySet) Promote(ctx context.Context, p *Process) error {
	shard, others := v.shardOf(p)
	clustered := v.options.ClusterShards > 0
	command := []string{"REPLICAOF", "NO", "ONE"}
	if clustered {
		command = []string{"CLUSTER", "FAILOVER", "TAKEOVER"}
	}
	if v.primaries[shard] != p {
		if _, err := v.Do(ctx, p, command...); err != nil {
			return err
		}
		v.primaries[shard] = p
		if v.relay != nil {
			v.relay.Retarget(p.Addr)
		}
	}
	others = slices.DeleteFunc(others, func(other *Process) bool { return other.Running() != nil })
	for _, other := range others {
		if clustered {
			break // its nodes follow by themselves
		}
		if _, err := v.Do(ctx, other, "REPLICAOF", "127.0.0.1", portOf(p.Addr)); err != nil {
			return err
		}
	}
	return v.awaitReplicas(ctx, p, others)
}

// awaitReplicas returns once WAIT on primary would count each of replicas.
func (v *ValkeySet) awaitReplicas(ctx context.Context, primary *Process, replicas []*Process) error {
	for _, replica := range replicas {
		if err := v.await(ctx, primary, "port="+portOf(replica.Addr)+",state=online", "INFO", "replication"); err != nil {
			return err
		}
		if err := v.await(ctx, replica, "master_link_status:up", "INFO", "replication"); err != nil {
			return err
		}
	}
	return nil
}

// Failover kills the primary, or that of a cluster's first shard, and promotes the replica that has
// the most, as Sentinel would. The old primary then comes back empty, as a replica.
func (v *ValkeySet) Failover(ctx context.Context) error {
	old := v.Primary()
	_, replicas := v.shardOf(old)
	if err := old.Kill(); err != nil {
		return err
	}
	var best *Process
	bestOffset := int64(-1)
	for _, replica := range replicas {
		info, err := v.Text(ctx, replica, "INFO", "replication")
		if err != nil {
			continue
		}
		_, rest, _ := strings.Cut(info, "master_repl_offset:")
		digits, _, _ := strings.Cut(rest, "\r")
		if offset, err := strconv.ParseInt(digits, 10, 64); err == nil && offset > bestOffset {
			best, bestOffset = replica, offset
		}
	}
	if best == nil {
		return errors.New("no replica answers")
	}
	if err := v.Promote(ctx, best); err != nil {
		return err
	}
	if err := v.startEmpty(ctx, old); err != nil {
		return err
	}
	return v.Promote(ctx, best)
}

// RestartEmpty kills the primary, or that of a cluster's first shard, and starts it again with
// no data. Its replicas copy that.
func (v *ValkeySet) RestartEmpty(ctx context.Context) error {
	if err := v.startEmpty(ctx, v.Primary()); err != nil {
		return err
	}
	return v.Promote(ctx, v.Primary())
}

func (v *ValkeySet) startEmpty(ctx context.Context, p *Process) error {
	err := errors.Join(p.Kill(), os.RemoveAll(filepath.Join(p.Dir, "dump.rdb")), os.RemoveAll(filepath.Join(p.Dir, "appendonlydir")))
	if err != nil {
		return err
	}
	return p.start(ctx)
}
