package doctor

import (
	"context"

	"github.com/dustin/go-humanize/english"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
	"github.com/penstock-io/penstock/wal/valkey"
)

const bufferKeys = "storage.write_buffer"

func (e *exam) writeBuffer(ctx context.Context, f Finding) (findings []Finding) {
	nodes, err := valkey.Probe(ctx, valkey.Options{Config: e.config.Storage.WriteBuffer, Prefix: e.config.Storage.MetadataPrefix})
	if err != nil {
		return []Finding{unusable(f, err, bufferKeys)}
	}
	replicas := 0
	for _, node := range nodes {
		if findings = append(findings, e.valkeyNode(about(f.Check, node.Addr), node)); node.Err == nil && !node.Primary {
			replicas++
		}
	}
	if replicas == len(nodes) {
		findings = append(findings, f.found("none of the nodes is a primary").problem("add the primary to %s.endpoints", bufferKeys))
	}
	return findings
}

func (e *exam) valkeyNode(f Finding, node valkey.NodeReport) Finding {
	switch {
	case node.Err != nil:
		return unusable(f, node.Err, bufferKeys)
	case !node.Primary:
		return f.found("a replica, with the eviction policy %s", node.EvictionPolicy)
	}
	settings := &e.config.Storage.WriteBuffer
	wanted := int64(settings.WaitReplicas)
	f = f.found("a primary with %s and the eviction policy %s, using %s",
		english.Plural(int(node.Replicas), "replica", ""), node.EvictionPolicy, show.Size(node.UsedBytes))
	if node.ClusterID != "" {
		f = e.stamped(f.found("%s, for cluster %s", f.Found, node.ClusterID), node.ClusterID, "storage.metadata_prefix")
	}
	switch {
	case f.Level == Problem:
		return f
	case node.Replicas < wanted:
		return f.problem("no write could be confirmed by the %d of %s.wait_replicas: add replicas, or lower that", wanted, bufferKeys)
	case node.Replicas == 0:
		return f.advice("its restart empties the buffer: add a replica, and set %s.wait_replicas to 1", bufferKeys)
	case wanted < node.Replicas || settings.AckOnWaitTimeout:
		return f.advice("a failover may drop confirmed writes: set %s.wait_replicas to %d, with on_wait_timeout: fail", bufferKeys, node.Replicas)
	case node.MaxBytes > 0 && node.MaxBytes < settings.MaxBytes:
		return f.advice("its maxmemory is %s, so producers are refused before %s.max_bytes: raise the one, or lower the other", show.Size(node.MaxBytes), bufferKeys)
	}
	return f
}
