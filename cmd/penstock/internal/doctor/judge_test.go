package doctor

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/prometheus/procfs"

	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/shard"
)

// twoSockets is a machine whose RAID device 9:0 is made of a drive on node 1.
func twoSockets() *exam {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text + "\n")} }
	link := func(target string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
	}
	return &exam{
		config: new(config.Default()),
		sizing: broker.Sizing{
			ShardCPUs: []int{0, 1, 2, 3}, AllowedCPUs: []int{0, 1, 2, 3}, UsableCores: 4, MachineMemoryBytes: 8 << 30,
			Limits: config.Limits{MemoryBytes: 4 << 30, Connections: 329}, WantedConnections: 131_072, ConnectionDescriptors: 329,
		},
		root: fstest.MapFS{
			"sys/kernel/mm/transparent_hugepage/enabled": file("[always] madvise never"),
			"proc/meminfo":                                 file("MemTotal: 8388608 kB\nSwapTotal:       2097152 kB\nSwapFree: 1 kB"),
			"proc/sys/vm/swappiness":                       file("60"),
			"proc/sys/vm/max_map_count":                    file("1000"),
			"sys/devices/system/node/node0/cpu0":           file(""),
			"sys/devices/system/node/node1/cpu2":           file(""),
			"sys/devices/system/node/node1/cpu3":           file(""),
			"sys/devices/system/node/node1/cpulist":        file("2-3"),
			"sys/dev/block/9:0":                            link("../../devices/virtual/block/md0"),
			"sys/devices/virtual/block/md0/slaves/nvme0n1": link("../../../../pci0/slot/nvme/nvme0n1"),
			"sys/devices/pci0/slot/nvme/nvme0n1/size":      file("1"),
			"sys/devices/pci0/slot/numa_node":              file("1"),
		},
	}
}

func TestJudgements(t *testing.T) {
	with := func(change func(*exam)) *exam {
		e := twoSockets()
		change(e)
		return e
	}
	mount := func(kind string, options map[string]string) Finding {
		return fileSystem("", &procfs.MountInfo{FSType: kind, MountPoint: "/mnt/it's", Options: map[string]string{"relatime": ""}, SuperOptions: options})
	}
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	valid := func(fromDays, toDays int) Finding {
		return certificate(config.TLSFile{NotBefore: now.AddDate(0, 0, fromDays), NotAfter: now.AddDate(0, 0, toDays)}, now)
	}
	for i, c := range []struct {
		got   Finding
		level Level
		text  string
	}{
		{twoSockets().cores(), OK, "4 shards, pinned to 0-3"},
		{with(func(e *exam) { e.sizing.ShardCPUs = []int{0, 2, 7} }).cores(), Advice, "CPU 7 is outside"},
		{with(func(e *exam) { e.sizing.ShardCPUs = []int{0, 1, 2, 3, 0} }).cores(), Advice, "shards.count to 4"},
		{with(func(e *exam) { e.sizing.ShardCPUs, e.sizing.UsableCores = []int{shard.Unpinned}, 1 }).cores(), Advice, "the time of 1; 1 shard, unpinned"},
		{twoSockets().memory(), OK, "4.0 GiB of 8.0 GiB"},
		{with(func(e *exam) { e.config.Limits.MemoryBytes, e.sizing.Limits.MemoryBytes = 9<<30, 9<<30 }).memory(), Problem, "memory_bytes to 4294967296"},
		{twoSockets().hugePages(), Advice, "echo madvise"},
		{twoSockets().swap(), Advice, "2.0 GiB, with vm.swappiness 60"},
		{twoSockets().openFiles(1024), Advice, "room for 131,072"},
		{with(func(e *exam) { e.config.Limits.Connections = 5000 }).openFiles(1024), Problem, "limits.connections is 5,000"},
		{twoSockets().mappings(500), Advice, "500 partitions"},
		{twoSockets().numa("", "9:0"), Advice, "node 1, with 2 of the shards' 4 cores"},
		{with(func(e *exam) { e.sizing.ShardCPUs = []int{2, 3} }).numa("", "9:0"), OK, "2 of the shards' 2"},
		{twoSockets().numa("", "0:41"), OK, "names no node"},
		{mount("xfs", nil), OK, "xfs at /mnt/it's (relatime)"},
		{mount("tmpfs", nil), Problem, "a reboot"},
		{mount("ext4", map[string]string{"barrier": "0"}), Problem, `remount,barrier '/mnt/it'\''s'`},
		{mount("nfs4", nil), Advice, "local XFS or ext4"},
		{twoSockets().freeSpace("", 100<<20, 1<<40), Problem, "100 MiB of 1.0 TiB"},
		{twoSockets().freeSpace("", 50<<30, 1<<40), Advice, "under a tenth"},
		{judgeSyncs(about("", ""), []time.Duration{time.Millisecond, 8 * time.Millisecond, time.Second}), Advice, "8.00 ms, and at worst 1000.00 ms"},
		{valid(-80, 10), Advice, "until 2030-01-11"},
		{valid(-1, 2), OK, "until 2030-01-03"},
		{valid(-80, -1), Problem, "expired at 2029-12-31"},
		{valid(1, 80), Problem, "clock"},
	} {
		if f := c.got; f.Level != c.level || !strings.Contains(f.Found+f.Remedy, c.text) || (f.Remedy == "") != (f.Level == OK) {
			t.Errorf("case %d: got %+v, want %s with %q", i, f, c.level, c.text)
		}
	}
}
