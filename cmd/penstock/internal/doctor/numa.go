package doctor

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"

	"github.com/penstock-io/penstock/core/shard"
)

// maxDeviceDepth bounds the walk through layers of RAID, LVM and encryption.
const maxDeviceDepth = 8

// numa compares the shards' cores with the nodes of the drives under a device, which is MAJOR:MINOR.
func (e *exam) numa(subject, device string) Finding {
	f := about("numa", subject)
	if nodes, _ := fs.Glob(e.root, "sys/devices/system/node/node[0-9]*"); len(nodes) < 2 {
		return f.found("the machine has one node")
	}
	nodes := e.driveNodes(path.Join("sys/dev/block", device), maxDeviceDepth)
	if len(nodes) == 0 {
		return f.found("the kernel names no node for the drive")
	}
	isNear := func(cpu int) bool {
		return slices.ContainsFunc(nodes, func(node int) bool {
			_, err := fs.Lstat(e.root, fmt.Sprintf("sys/devices/system/node/node%d/cpu%d", node, cpu))
			return err == nil
		})
	}
	cpus := e.sizing.ShardCPUs
	if cpus[0] == shard.Unpinned {
		cpus = e.sizing.AllowedCPUs
	}
	near := slices.DeleteFunc(slices.Clone(cpus), func(cpu int) bool { return !isNear(cpu) })
	if f = f.found("the drive is on node %s, with %d of the shards' %d cores", cpuList(nodes), len(near), len(cpus)); len(near) == len(cpus) {
		return f
	}
	return f.advice("the others reach it across sockets: for the least latency, run a broker for each node, this drive's with shards.cpus: %s",
		e.read(fmt.Sprintf("/sys/devices/system/node/node%d/cpulist", nodes[0])))
}

// driveNodes follows a link to a block device: down to the devices that it is made of, or up to its bus, which has a node.
func (e *exam) driveNodes(link string, depth int) (nodes []int) {
	target, err := fs.ReadLink(e.root, link)
	if err != nil || depth == 0 {
		return nil
	}
	dir := path.Join(path.Dir(link), target)
	parts, _ := fs.ReadDir(e.root, path.Join(dir, "slaves"))
	for _, part := range parts {
		nodes = append(nodes, e.driveNodes(path.Join(dir, "slaves", part.Name()), depth-1)...)
	}
	for ; len(parts) == 0 && path.Dir(dir) != dir; dir = path.Dir(dir) {
		if node, err := strconv.Atoi(e.read(path.Join(dir, "numa_node"))); err == nil && node >= 0 {
			return []int{node}
		}
	}
	return nodes
}
