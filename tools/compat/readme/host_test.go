package readme

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/tools/servers"
)

const (
	nobody    = 65534
	adminAddr = "127.0.0.1:9644"
)

// host is the machine as one test sees it. Namespaces and filters belong to a thread, and pass to the processes that
// it starts, so only the test's own goroutine may use a host. The thread ends with the test, and they with it.
type host struct {
	t        *testing.T
	isolated bool
	home     string
	env      []string
}

func newHost(t *testing.T) *host {
	t.Helper()
	runtime.LockOSThread()
	h := &host{t: t, isolated: os.Geteuid() == 0}
	var err error
	h.home, err = os.MkdirTemp(built.dir, "home-")
	check(t, err)
	h.env = []string{"HOME=" + h.home, "LANG=C.UTF-8", "PATH=" + built.duckDBDir + ":/usr/bin:/bin"}
	check(t, os.Chmod(h.home, 0o755)) // the service's account starts here too
	if h.isolated {
		h.isolate()
	}
	for _, addr := range []string{"127.0.0.1:9092", "127.0.0.1:8080", adminAddr} {
		listener, err := net.Listen("tcp", addr)
		servers.Need(t, err, "free the default ports, or run the test as root")
		check(t, listener.Close())
	}
	return h
}

func (h *host) isolate() {
	servers.Need(h.t, unix.Unshare(unix.CLONE_NEWNS|unix.CLONE_NEWNET), "let root make namespaces, or run the test as another user")
	check(h.t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	check(h.t, unix.Mount("tmpfs", built.checkout, "tmpfs", 0, "mode=755")) // first, since it may be below /run
	// An empty /run holds the overlays, and keeps the package's scripts from the machine's systemd.
	check(h.t, unix.Mount("tmpfs", "/run", "tmpfs", 0, "mode=755"))
	check(h.t, os.Chown(h.home, nobody, nobody))

	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	check(h.t, err)
	loopback, err := unix.NewIfreq("lo")
	check(h.t, err)
	loopback.SetUint16(unix.IFF_UP)
	check(h.t, errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback), unix.Close(socket)))
}

// overlay sends all changes below dir to memory.
func (h *host) overlay(dir string) {
	layer, err := os.MkdirTemp("/run", "overlay-")
	check(h.t, err)
	upper, work := filepath.Join(layer, "upper"), filepath.Join(layer, "work")
	check(h.t, errors.Join(os.Mkdir(upper, 0o700), os.Chmod(upper, 0o755), os.Mkdir(work, 0o700)))
	err = unix.Mount("overlay", dir, "overlay", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", dir, upper, work))
	servers.Need(h.t, err, "use a kernel with overlayfs, or run the test as a user other than root")
}

// lendGo gives the user this machine's Go and its caches, and returns where to build clone. What Go has cached goes
// by path, so an isolated host shows the caches where they are, and the clone in the hidden checkout's place.
func (h *host) lendGo(clone string) (dir string) {
	values := strings.Split(h.run("go", "env", "GOROOT", "GOMODCACHE", "GOCACHE"), "\n")
	root, modules, cache := values[0], values[1], values[2]
	h.env = append(h.env, "PATH="+root+"/bin:"+built.duckDBDir+":/usr/bin:/bin", "GOMODCACHE="+modules, "GOCACHE="+cache, "GOPROXY=off")
	if !h.isolated {
		return clone
	}

	h.overlay(cache)
	check(h.t, os.WriteFile(filepath.Join(cache, "trim.txt"), []byte(strconv.FormatInt(time.Now().Unix(), 10)), 0o600))
	entries, err := filepath.Glob(filepath.Join(cache, "*"))
	check(h.t, err)
	for _, entry := range append(entries, cache) {
		check(h.t, os.Chown(entry, nobody, nobody))
	}
	h.run("chown", "-R", fmt.Sprintf("%d:%[1]d", nobody), clone)
	h.reveal(map[string]string{root: root, modules: modules, cache: cache, built.checkout: clone})
	return built.checkout
}

// reveal shows, at each path, the directory that it maps to. A parent that is closed to the user, such as /root, gives
// way to an empty one, so the user sees nothing else of it.
func (h *host) reveal(sources map[string]string) {
	aside := map[string]string{}
	for path, source := range sources {
		dir, err := os.MkdirTemp("/run", "aside-")
		check(h.t, err)
		check(h.t, unix.Mount(source, dir, "", unix.MS_BIND, ""))
		aside[path] = dir
	}
	for path, dir := range aside {
		for parent := filepath.Dir(path); parent != "/"; parent = filepath.Dir(parent) {
			if info, err := os.Stat(parent); err == nil && info.Mode()&0o001 == 0 {
				check(h.t, unix.Mount("tmpfs", parent, "tmpfs", 0, "mode=755"))
			}
		}
		check(h.t, os.MkdirAll(path, 0o755))
		check(h.t, unix.Mount(dir, path, "", unix.MS_BIND, ""))
	}
}

// refusePinning makes sched_setaffinity fail, as some containers' filters do.
func (h *host) refusePinning() {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_SCHED_SETAFFINITY, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	check(h.t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		h.t.Fatal(errno)
	}
}

// download puts the file of make dist that matches pattern into the user's home.
func (h *host) download(pattern string) {
	h.run("sh", "-c", `install -m 644 "$0"/`+pattern+" .", built.distDir)
}

// run runs a program in the user's home, but with the test's own rights, and returns what it prints.
func (h *host) run(program string, args ...string) string {
	h.t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = h.home
	printed, err := cmd.CombinedOutput()
	if err != nil {
		h.t.Fatalf("%s: %v\n%s", cmd, err, printed)
	}
	return strings.TrimSpace(string(printed))
}
