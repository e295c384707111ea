package doctor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"

	"github.com/penstock-io/penstock/core/config"
)

const tcpListening = 10 // a socket's state in /proc/net/tcp

func (e *exam) ports() (findings []Finding) {
	check := func(key, addr string) {
		if addr != "" {
			findings = append(findings, e.port(key, addr))
		}
	}
	if e.isBroker() {
		for _, listener := range e.config.KafkaListeners() {
			if listener.Name == config.DefaultListener {
				check("kafka.listen_addr", listener.ListenAddr)
			} else {
				check("the Kafka listener "+listener.Name, listener.ListenAddr)
			}
		}
		check("cluster.listen_addr", e.config.Cluster.ListenAddr)
	}
	check("listen_addr", e.config.HTTPAddr)
	check("admin.listen_addr", e.config.Admin.ListenAddr)
	return findings
}

// port binds an address without listening, so that no client is let in, and a broker that starts meanwhile gets it.
func (e *exam) port(key, addr string) Finding {
	f := about("port", addr)
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err == nil {
		err = bind(resolved)
	}
	switch {
	case err == nil:
		return f.found("free, for %s", key)
	case errors.Is(err, syscall.EADDRINUSE):
		return e.takenPort(f, key, resolved)
	case errors.Is(err, syscall.EACCES):
		return f.found("it needs a privilege").problem("give %s a port from 1024, or the service AmbientCapabilities=CAP_NET_BIND_SERVICE", key)
	default:
		return f.found("%v", err).problem("give %s an address of this machine", key)
	}
}

func bind(addr *net.TCPAddr) error {
	family, name := syscall.AF_INET, syscall.Sockaddr(&syscall.SockaddrInet4{Port: addr.Port})
	if v4 := addr.IP.To4(); v4 != nil {
		name = &syscall.SockaddrInet4{Port: addr.Port, Addr: [4]byte(v4)}
	} else if addr.IP != nil {
		family, name = syscall.AF_INET6, &syscall.SockaddrInet6{Port: addr.Port, Addr: [16]byte(addr.IP)}
	}
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return errors.Join(syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1), syscall.Bind(fd, name), syscall.Close(fd))
}

func (e *exam) takenPort(f Finding, key string, addr *net.TCPAddr) Finding {
	process, files := listenerOn(addr)
	if files == nil {
		return f.found("held by another user's process").
			problem("if that is this broker, run the doctor as its user; or else change %s, or see: sudo ss -ltnp sport = :%d", key, addr.Port)
	}
	program, _ := process.Executable()
	program = strings.TrimSuffix(program, " (deleted)") // as after an upgrade
	self, _ := os.Executable()
	switch {
	case slices.ContainsFunc(e.config.WALRoots(), func(root string) bool { return holds(files, root) }):
		return f.found("held by this broker, process %d", process.PID)
	case program != self && filepath.Base(program) != "penstock":
		return f.found("held by %s, process %d", program, process.PID).problem("stop that, or change %s", key)
	case e.isBroker():
		return f.found("held by a Penstock with other directories, process %d", process.PID).
			advice("to check that broker, give its --config or --data-dir; to run a second one, change %s", key)
	}
	return f.found("held by a running Penstock, process %d", process.PID)
}

// holds reports whether a process with these open files has a directory's lock.
func holds(files []string, dir string) bool {
	dir, _ = filepath.Abs(dir)
	dir, err := filepath.EvalSymlinks(dir)
	return err == nil && slices.Contains(files, dir)
}

// listenerOn finds the process that listens on an address, with its open files. Those are nil if this user may not see it.
func listenerOn(addr *net.TCPAddr) (procfs.Proc, []string) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return procfs.Proc{}, nil
	}
	v4, _ := proc.NetTCP()  //nolint:staticcheck // netlink is quicker, but this is read once
	v6, _ := proc.NetTCP6() //nolint:staticcheck // likewise; there is none without IPv6
	var sockets []string
	for _, s := range slices.Concat(v4, v6) {
		overlaps := addr.IP == nil || addr.IP.IsUnspecified() || s.LocalAddr.IsUnspecified() || s.LocalAddr.Equal(addr.IP)
		if s.St == tcpListening && int(s.LocalPort) == addr.Port && overlaps {
			sockets = append(sockets, fmt.Sprintf("socket:[%d]", s.Inode))
		}
	}
	processes, _ := proc.AllProcs()
	for _, process := range processes {
		files, _ := process.FileDescriptorTargets()
		if slices.ContainsFunc(files, func(file string) bool { return slices.Contains(sockets, file) }) {
			return process, files
		}
	}
	return procfs.Proc{}, nil
}
