// Package servers runs real brokers, Penstock and Apache Kafka, Kafka's Java
// programs and object stores as child processes on loopback, for tests and
// benchmarks. The product never imports it, and nothing that it starts outlives
// the calling process.
package servers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/wire"
)

const (
	startTimeout = 5 * time.Minute
	stopTimeout  = 2 * time.Minute
	// Short, because benchmarks time a start.
	probeInterval = 2 * time.Millisecond
	logTailBytes  = 8 << 10
)

// Process is a server, or a long-running client, in a child process. Calls that
// start or end it must not overlap one another.
type Process struct {
	Addr      string // the Kafka listener, or that of another server; empty for a client
	AdminAddr string // Penstock's admin listener; empty for Kafka
	HTTPAddr  string // Penstock's listener for publishing and the schema registry; empty for Kafka
	Dir       string // holds the configuration, server.log and DataDir
	DataDir   string // everything that the broker stores

	Started time.Time // when the process was last started

	argv    []string
	ready   func(addr string) bool // whether the server at Addr takes requests
	current *run
	config  config.Config // Penstock's, as of its last start
}

// run is one life of a Process.
type run struct {
	process *os.Process
	exited  chan struct{}
	err     error // readable once exited is closed
	ended   bool  // by Stop or Kill, so the exit has been reported
}

// Run is cmd.Run for a child that is killed if this process dies first.
func Run(cmd *exec.Cmd) error {
	child, err := spawn(cmd)
	if err != nil {
		return err
	}
	<-child.exited
	return child.err
}

// spawn starts cmd so that it dies with this process. The kernel sends
// Pdeathsig when the forking thread ends, and Go may end any thread that it is
// free to reuse, so one goroutine holds that thread for the child's whole life.
func spawn(cmd *exec.Cmd) (*run, error) {
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	child := &run{exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		child.process = cmd.Process
		started <- err
		if err == nil {
			child.err = cmd.Wait()
			close(child.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return child, nil
}

func newProcess(dir string) (*Process, error) {
	if dir == "" {
		return nil, errors.New("a server needs a Dir")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	return &Process{Dir: dir, ready: answers}, nil
}

// newBroker lays out dir and reserves the Kafka listener's port.
func newBroker(dir string) (*Process, error) {
	p, err := newProcess(dir)
	if err != nil {
		return nil, err
	}
	p.DataDir = filepath.Join(p.Dir, "data")
	if p.Addr, err = ReserveAddr(); err != nil {
		return nil, err
	}
	return p, nil
}

// pinned confines argv to cpus, if there are any. taskset sets the mask and
// then execs, so the process id is the broker's and every thread inherits it.
func pinned(cpus string, argv []string) []string {
	if cpus == "" {
		return argv
	}
	return append([]string{"taskset", "-c", cpus}, argv...)
}

// start runs the process and, if it is a broker, waits until it answers. ctx
// bounds only the wait.
func (p *Process) start(ctx context.Context) error {
	log, err := os.OpenFile(p.LogPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.Command(p.argv[0], p.argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.Dir, log, log
	// Ctrl-C reaches only the caller, which can then stop its servers in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = withoutSettings(cmd.Environ())
	p.Started = time.Now()
	child, err := spawn(cmd)
	if err != nil {
		return err
	}
	p.current = child
	if p.AdminAddr != "" {
		p.config = p.configInForce()
	}
	if p.Addr == "" {
		return nil
	}
	if err := p.awaitAnswer(ctx); err != nil {
		return errors.Join(fmt.Errorf("starting the server in %s: %w\n%s", p.Dir, err, p.LogTail()), p.Kill())
	}
	return nil
}

// withoutSettings keeps the caller's own settings from pointing a test at real data.
func withoutSettings(environ []string) []string {
	return slices.DeleteFunc(environ, func(entry string) bool { return strings.HasPrefix(entry, "PENSTOCK_") })
}

func (p *Process) awaitAnswer(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for !p.ready(p.Addr) {
		select {
		case <-p.current.exited:
			p.current.ended = true
			return errors.Join(errors.New("it exited"), p.current.err)
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(probeInterval):
		}
	}
	return nil
}

func answers(addr string) bool { return askVersions(wire.Dial(addr)) == nil }

// askVersions takes the outcome of a dial.
func askVersions(conn *wire.Conn, err error) error {
	if err != nil {
		return err
	}
	defer conn.Close()
	conn.Timeout = time.Second
	_, err = conn.Do(kmsg.NewPtrApiVersionsRequest())
	return err
}

// PID is the broker's process id. It changes with Restart.
func (p *Process) PID() int { return p.current.process.Pid }

// Command is the command line that starts the process, in Dir.
func (p *Process) Command() []string { return slices.Clone(p.argv) }

// Pause freezes the process with SIGSTOP, until Resume or Kill. It returns once every thread has stopped.
func (p *Process) Pause() error {
	if err := p.current.signal(syscall.SIGSTOP); err != nil {
		return err
	}
	for {
		err := unix.Waitid(unix.P_PID, p.PID(), new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// Resume lets a paused process go on.
func (p *Process) Resume() error { return p.current.signal(syscall.SIGCONT) }

// Running returns an error, with the end of the log, if the process has exited.
func (p *Process) Running() error {
	select {
	case <-p.current.exited:
		return errors.Join(fmt.Errorf("the server has exited\n%s", p.LogTail()), p.current.err)
	default:
		return nil
	}
}

// Stop asks the broker to shut down and waits until it has. An unclean exit,
// now or earlier, is an error. After Stop or Kill it does nothing.
func (p *Process) Stop() error {
	child := p.current
	if child.ended {
		return nil
	}
	if err := child.signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-child.exited:
	case <-time.After(stopTimeout):
		return errors.Join(fmt.Errorf("the server was still running %v after SIGTERM\n%s", stopTimeout, p.LogTail()), p.Kill())
	}
	child.ended = true

	// A JVM reports an orderly shutdown as 128 plus the signal.
	exit, _ := errors.AsType[*exec.ExitError](child.err)
	if child.err == nil || exit != nil && exit.ExitCode() == 128+int(syscall.SIGTERM) {
		return nil
	}
	return fmt.Errorf("the server stopped uncleanly: %w\n%s", child.err, p.LogTail())
}

// Kill ends the broker with SIGKILL and waits until it is gone. It is an error
// if the broker had already exited by itself. After Stop or Kill it does nothing.
func (p *Process) Kill() error {
	child := p.current
	if child.ended {
		return nil
	}
	if err := child.signal(syscall.SIGKILL); err != nil {
		return err
	}
	<-child.exited
	child.ended = true

	if exit, ok := errors.AsType[*exec.ExitError](child.err); ok {
		if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signal() == syscall.SIGKILL {
			return nil
		}
	}
	return errors.Join(fmt.Errorf("the server had already exited\n%s", p.LogTail()), child.err)
}

func (r *run) signal(signal syscall.Signal) error {
	if err := r.process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// Restart starts the process again on the same ports and data, stopping it
// first if it still runs. For a broker it returns once that answers.
func (p *Process) Restart(ctx context.Context) error {
	if err := p.Stop(); err != nil {
		return err
	}
	return p.start(ctx)
}

// LogTail is the end of what the broker has printed, for a failure's message.
func (p *Process) LogTail() string {
	log, err := os.ReadFile(p.LogPath())
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-logTailBytes):])
}

// LogPath is the file that the process prints to.
func (p *Process) LogPath() string { return filepath.Join(p.Dir, "server.log") }
