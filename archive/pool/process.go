package pool

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// jobsFD is the child's end of the connection. Its standard input has the settings, which hold secrets and so can be
// neither arguments nor variables.
const jobsFD = 3

// Child launches command, which must call Inherited, as a process that cannot outlive this one.
func Child[Settings any](command []string, settings Settings, logger *slog.Logger) Launch {
	return func() (io.ReadWriteCloser, error) {
		var input bytes.Buffer
		if err := gob.NewEncoder(&input).Encode(settings); err != nil {
			return nil, err
		}
		ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
		if err != nil {
			return nil, err
		}
		ours, theirs := os.NewFile(uintptr(ends[0]), "pool"), os.NewFile(uintptr(ends[1]), "broker")
		defer theirs.Close()

		cmd := exec.Command(command[0], command[1:]...)
		cmd.Args[0] = os.Args[0]
		cmd.Stdin, cmd.Stderr, cmd.ExtraFiles = &input, os.Stderr, []*os.File{theirs}
		// A group of its own keeps a terminal's Ctrl-C for the broker.
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL, Setpgid: true}
		end, err := supervise(cmd, logger)
		if err != nil {
			return nil, errors.Join(err, ours.Close())
		}
		return workerConn{ours, end}, nil
	}
}

// supervise starts cmd, and returns a function that kills it and waits.
func supervise(cmd *exec.Cmd, logger *slog.Logger) (end func(), err error) {
	started, unwanted, exited := make(chan error), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(exited)
		// The kernel kills the child when the thread that started it ends, so that thread stays here.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err != nil {
			return
		}
		logger.Info("archive pool started", "pid", cmd.Process.Pid)
		err = cmd.Wait()
		select {
		case <-unwanted:
		default:
			logger.Warn("the archive pool has died, and starts again with its next job", "cause", err)
		}
	}()
	return func() {
		close(unwanted)
		_ = cmd.Process.Kill() // it may have exited already
		<-exited
	}, <-started
}

// Inherited returns, in the child, what Child gave it.
func Inherited[Settings any]() (settings Settings, conn io.ReadWriteCloser, err error) {
	if _, err := unix.GetsockoptInt(jobsFD, unix.SOL_SOCKET, unix.SO_TYPE); err != nil {
		return settings, nil, errors.New("the broker starts the archive pool by itself")
	}
	if err := gob.NewDecoder(os.Stdin).Decode(&settings); err != nil {
		return settings, nil, fmt.Errorf("read the archive pool's settings: %w", err)
	}
	return settings, os.NewFile(jobsFD, "broker"), nil
}

// A shard that wakes preempts a task with a longer slice. SCHED_IDLE would do that too, but on a host with no idle time
// nothing would be exported, and the disk would fill. This leaves the pool about a quarter of a contested core.
const (
	niceness = 5
	slice    = 10 * time.Millisecond
)

// StandBack makes this process give way to the shards, and keeps it to cpus unless there are none.
func StandBack(cpus []int) error {
	var set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	// Both are settings of a thread, which new threads inherit. A pass that finds no new one has them all.
	for done, before := map[int]bool{}, -1; len(done) > before; {
		before = len(done)
		threads, err := os.ReadDir("/proc/self/task")
		if err != nil {
			return err
		}
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name()) // the kernel's names are numbers
			done[id] = true
			err := unix.SchedSetAttr(id, &unix.SchedAttr{Policy: unix.SCHED_BATCH, Nice: niceness, Runtime: uint64(slice)}, 0)
			if err == nil && len(cpus) > 0 {
				err = unix.SchedSetaffinity(id, &set)
			}
			if err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
	}
	runtime.SetDefaultGOMAXPROCS()
	return nil
}
