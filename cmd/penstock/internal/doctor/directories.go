package doctor

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
	"github.com/penstock-io/penstock/core/config"
)

// leastFreeBytes is what a broker needs to start its journals and take a few records.
const leastFreeBytes = 256 << 20

func (e *exam) directories() (probes []probe) {
	if !e.isBroker() {
		return nil
	}
	plain := func(_ context.Context, f Finding) []Finding {
		access, _ := permissions(f)
		return []Finding{access}
	}
	if !e.config.Cluster.Enabled() {
		probes = append(probes, probe{about("permissions", e.config.DataDir), plain})
	}
	if e.config.Storage.Mode == config.ModeSharedFS {
		probes = append(probes, probe{about("permissions", e.config.Storage.Durable.Root), plain})
	}
	for _, root := range e.config.WALRoots() {
		probes = append(probes, probe{about("permissions", root), e.drive})
	}
	return probes
}

// drive judges a WAL directory that does not exist yet by the one in which it would be made.
func (e *exam) drive(ctx context.Context, f Finding) []Finding {
	access, dir := permissions(f)
	findings := []Finding{access}
	if dir == "" {
		return findings
	}
	mounts, _ := procfs.GetMounts() // without /proc, these two are left out
	if mount := mountOf(mounts, dir); mount != nil {
		findings = append(findings, fileSystem(f.Subject, mount), e.numa(f.Subject, mount.MajorMinorVer))
	}
	var space unix.Statfs_t
	if unix.Statfs(dir, &space) == nil {
		findings = append(findings, e.freeSpace(f.Subject, int64(space.Bavail)*space.Frsize, int64(space.Blocks)*space.Frsize))
	}
	if access.Level == Problem {
		return findings
	}
	return append(findings, measureWrites(ctx, f.Subject, dir)...)
}

// permissions also returns the directory, or its nearest parent that exists, without links; or nothing if it cannot.
func permissions(f Finding) (Finding, string) {
	wanted, err := filepath.Abs(f.Subject)
	if err != nil {
		return f.found("%v", err).problem("give an absolute path"), ""
	}
	dir := wanted
	info, err := os.Stat(dir)
	for errors.Is(err, fs.ErrNotExist) && dir != "/" {
		dir = filepath.Dir(dir)
		info, err = os.Stat(dir)
	}
	const create = "run this as the broker's user, or: sudo install -d -m 700 -o %d %s"
	switch {
	case errors.Is(err, syscall.ENOTDIR) || err == nil && !info.IsDir():
		return f.found("it is not a directory").problem("move the file that is in the way, or choose another path"), ""
	case err != nil:
		return f.found("%v", err).problem(create, os.Geteuid(), quoted(wanted)), ""
	}
	resolved, _ := filepath.EvalSymlinks(dir)
	owner, mode := int(info.Sys().(*syscall.Stat_t).Uid), info.Mode().Perm()
	switch err := unix.Access(dir, unix.R_OK|unix.W_OK|unix.X_OK); {
	case errors.Is(err, unix.EROFS):
		return f.found("%s is on a read-only file system", dir).problem("mount it for writing, or choose another path"), resolved
	case err != nil && dir == wanted:
		return f.found("user %d cannot write to it: its owner is %d and its mode %04o", os.Geteuid(), owner, mode).
			problem("run this as the broker's user, or: sudo chown -R %d %s && chmod u+rwx %[2]s", os.Geteuid(), quoted(dir)), resolved
	case err != nil:
		return f.found("user %d cannot create it in %s", os.Geteuid(), dir).problem(create, os.Geteuid(), quoted(wanted)), resolved
	case dir != wanted:
		return f.found("it does not exist yet; the broker will create it in %s", dir), resolved
	}
	switch f = f.found("its owner is %d and its mode %04o", owner, mode); {
	case mode&0o002 != 0:
		f = f.advice("anyone can replace its files: chmod o-w %s", quoted(dir))
	case os.Geteuid() == 0 && owner != 0:
		f = f.advice("root may write anywhere, so run this as the broker's user: sudo -u '#%d' penstock doctor", owner)
	}
	return f, resolved
}

// mountOf returns the last of the deepest mounts that hold dir, which hides the others.
func mountOf(mounts []*procfs.MountInfo, dir string) (deepest *procfs.MountInfo) {
	for _, mount := range mounts {
		point := strings.TrimSuffix(strings.ReplaceAll(mount.MountPoint, `\040`, " "), "/")
		if strings.HasPrefix(dir+"/", point+"/") && (deepest == nil || len(mount.MountPoint) >= len(deepest.MountPoint)) {
			deepest = mount
		}
	}
	return deepest
}

func fileSystem(subject string, mount *procfs.MountInfo) Finding {
	const local = "set storage.local_wal_root to a directory on a local XFS or ext4 drive"
	point, kind := quoted(mount.MountPoint), mount.FSType
	options := slices.Sorted(maps.Keys(mount.Options))
	for _, name := range []string{"barrier", "data", "discard", "fsync", "nobarrier", "sync", "volatile"} { // others may hold logins
		if value, set := mount.SuperOptions[name]; set {
			options = append(options, strings.TrimSuffix(name+"="+value, "="))
		}
	}
	f := about("file_system", subject).found("%s at %s (%s)", kind, mount.MountPoint, strings.Join(options, ","))
	has := func(option string) bool {
		_, own := mount.Options[option]
		_, shared := mount.SuperOptions[option]
		return own || shared
	}
	switch {
	case kind == "tmpfs" || kind == "ramfs":
		return f.problem("it is memory, so a reboot loses every record: %s", local)
	case has("nobarrier") || mount.SuperOptions["barrier"] == "0":
		return f.problem("without barriers a sync stops at the drive's cache, and a power loss takes acknowledged records: sudo mount -o remount,barrier %s", point)
	case has("volatile") || mount.SuperOptions["fsync"] == "volatile":
		return f.problem("this mount ignores syncs, so a power loss takes acknowledged records: %s", local)
	case kind == "overlay":
		return f.advice("a container's own layer goes when the container does: mount a volume there")
	case kind != "xfs" && kind != "ext4":
		return f.advice("the WAL is made for file systems that are local and overwrite in place: %s", local)
	case has("sync") || mount.SuperOptions["data"] == "journal":
		return f.advice("sync and data=journal make every write slower, and none safer: take them out of /etc/fstab, and mount %s again", point)
	case has("discard"):
		return f.advice("discard can stall syncs when segments are deleted: take it out of /etc/fstab, and run sudo systemctl enable --now fstrim.timer")
	case !has("noatime") && !has("relatime"):
		return f.advice("every read writes an access time: sudo mount -o remount,noatime %s", point)
	}
	return f
}

func (e *exam) freeSpace(subject string, freeBytes, totalBytes int64) Finding {
	const remedy = "free some, add a drive to storage.local_wal_root, or lower the topics' retention or storage.local_retention"
	f := about("free_space", subject).found("%s of %s", show.Size(freeBytes), show.Size(totalBytes))
	switch {
	case freeBytes < leastFreeBytes:
		return f.problem("a full drive takes its partitions offline: %s", remedy)
	case freeBytes < max(totalBytes/10, 4*e.config.RotationBytes()):
		return f.advice("that is under a tenth, or under four segments: %s", remedy)
	}
	return f
}
