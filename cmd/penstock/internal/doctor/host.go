package doctor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/wal/vfs"
)

const (
	// Below these the limits are the first thing that a busy broker meets.
	comfortableOpenFiles = 65_536
	linuxMaxMapCount     = 65_530

	raiseOpenFiles = "set LimitNOFILE=524288 in the systemd unit, or run ulimit -n 524288 before serve"
	hugePagesFile  = "/sys/kernel/mm/transparent_hugepage/enabled"
)

func (e *exam) host() []Finding {
	if !e.isBroker() {
		return []Finding{e.memory(), e.swap()}
	}
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // the sizing has just read it
	return []Finding{
		e.cores(), e.memory(), e.hugePages(), e.swap(), e.openFiles(int64(limit.Cur)), e.mappings(vfs.MappedFileBudget()),
	}
}

func (e *exam) cores() Finding {
	s := &e.sizing
	shards, pinned := len(s.ShardCPUs), s.ShardCPUs[0] != shard.Unpinned
	text := fmt.Sprintf("may run on CPUs %s", cpuList(s.AllowedCPUs))
	if s.UsableCores < len(s.AllowedCPUs) {
		text += fmt.Sprintf(", but a cgroup's quota or GOMAXPROCS allows the time of %d", s.UsableCores)
	}
	text += "; " + english.Plural(shards, "shard", "")
	f := about("cores", "").found("%s, unpinned", text)
	if pinned {
		f = f.found("%s, pinned to %s", text, cpuList(s.ShardCPUs))
	}
	switch foreign := slices.IndexFunc(s.ShardCPUs, func(cpu int) bool { return pinned && !slices.Contains(s.AllowedCPUs, cpu) }); {
	case foreign >= 0:
		return f.advice("CPU %d is outside this process's affinity, so its shard may run unpinned: choose shards.cpus from %s, or widen the affinity",
			s.ShardCPUs[foreign], cpuList(s.AllowedCPUs))
	case shards > s.UsableCores:
		return f.advice("shards that share a core wait for each other: set shards.count to %d or fewer", s.UsableCores)
	case pinned && len(slices.Compact(slices.Sorted(slices.Values(s.ShardCPUs)))) < shards:
		return f.advice("shards that share a core wait for each other: list as many shards.cpus as shards.count")
	case s.UsableCores < len(s.AllowedCPUs):
		return f.advice("a quota pauses every shard when it is spent: give the broker whole cores instead (AllowedCPUs= in systemd, --cpuset-cpus in Docker)")
	}
	return f
}

// cpuList writes CPUs as the kernel and shards.cpus do: 0-3,8.
func cpuList(cpus []int) string {
	cpus = slices.Compact(slices.Sorted(slices.Values(cpus)))
	var runs []string
	for len(cpus) > 0 {
		count := 1
		for count < len(cpus) && cpus[count] == cpus[0]+count {
			count++
		}
		run := strconv.Itoa(cpus[0])
		if count > 1 {
			run += "-" + strconv.Itoa(cpus[count-1])
		}
		runs, cpus = append(runs, run), cpus[count:]
	}
	return strings.Join(runs, ",")
}

func (e *exam) memory() Finding {
	machine, limits := e.sizing.MachineMemoryBytes, e.sizing.Limits
	f := about("memory", "").found("the budget is %s of %s", show.Size(limits.MemoryBytes), show.Size(machine))
	if e.isBroker() {
		f = f.found("%s; it allows %s partitions and %s groups", f.Found, show.Count(limits.Partitions), show.Count(limits.Groups))
	}
	remedy := fmt.Sprintf("set limits.memory_bytes to %d, or leave it out", machine/2)
	if e.config.Limits.MemoryBytes == 0 { // it is the least that there can be
		remedy = "give the broker " + show.Size(2*limits.MemoryBytes)
	}
	switch {
	case limits.MemoryBytes > machine:
		return f.problem("the kernel would kill the broker before it reached that: %s", remedy)
	case limits.MemoryBytes > machine/4*3 && e.isBroker():
		return f.advice("recent records are served from the page cache, which gets only the rest: %s", remedy)
	}
	return f
}

func (e *exam) hugePages() Finding {
	_, rest, _ := strings.Cut(e.read(hugePagesFile), "[")
	mode, _, known := strings.Cut(rest, "]")
	f := about("huge_pages", "").found("transparent huge pages: %s", mode)
	switch {
	case !known:
		return f.found("no transparent huge pages")
	case mode == "always":
		return f.advice("making them can stall a shard: echo madvise | sudo tee %s", hugePagesFile)
	}
	return f
}

func (e *exam) swap() Finding {
	var totalKiB int64
	for line := range strings.Lines(e.read("/proc/meminfo")) {
		_, _ = fmt.Sscanf(line, "SwapTotal: %d", &totalKiB) // only that line matches
	}
	swappiness, _ := strconv.Atoi(e.read("/proc/sys/vm/swappiness"))
	f := about("swap", "").found("%s, with vm.swappiness %d", show.Size(totalKiB<<10), swappiness)
	switch {
	case totalKiB == 0:
		return f.found("none")
	case swappiness > 10:
		return f.advice("the page cache would push the broker's own memory out: sudo sysctl -w vm.swappiness=1, and keep it in /etc/sysctl.d")
	}
	return f
}

func (e *exam) openFiles(limit int64) Finding {
	s := &e.sizing
	f := about("open_files", "").found("the limit is %s; the broker takes %s Kafka connections", show.Count(limit), show.Count(s.Limits.Connections))
	switch {
	case s.ConnectionDescriptors < e.config.Limits.Connections:
		return f.problem("limits.connections is %s: %s", show.Count(e.config.Limits.Connections), raiseOpenFiles)
	case limit < comfortableOpenFiles:
		return f.advice("the configuration has room for %s: %s", show.Count(s.WantedConnections), raiseOpenFiles)
	}
	return f
}

func (e *exam) mappings(segments int) Finding {
	count, err := strconv.Atoi(e.read("/proc/sys/vm/max_map_count"))
	f := about("mappings", "").found("up to %s partitions keep their segments open at once", show.Count(segments))
	if err != nil {
		return f
	}
	if f = f.found("vm.max_map_count is %s; with the open-file limit, %s", show.Count(count), f.Found); count < linuxMaxMapCount {
		return f.advice("sudo sysctl -w vm.max_map_count=262144, and keep it in /etc/sysctl.d")
	}
	return f
}
