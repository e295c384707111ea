package compare

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/penstock-io/penstock/bench/floor"
	"github.com/penstock-io/penstock/bench/load"
)

// FloorCommand is the argument with which Run starts its own executable as the
// floor. The program must then pass the arguments after it to ServeFloor.
const FloorCommand = "serve-floor"

// ServeFloor is the floor's process. It inherits its listener as descriptor 3.
func ServeFloor(ctx context.Context, args []string) error {
	if len(args) != 2 && len(args) != 4 {
		return fmt.Errorf("%s takes a kind of work, a directory, and for TLS a certificate and its key, not %q", FloorCommand, args)
	}
	work, err := strconv.ParseUint(args[0], 10, 8)
	if err != nil {
		return fmt.Errorf("%s: the kind of work: %w", FloorCommand, err)
	}
	var config *tls.Config
	if len(args) == 4 {
		certificate, err := tls.LoadX509KeyPair(args[2], args[3])
		if err != nil {
			return err
		}
		config = &tls.Config{Certificates: []tls.Certificate{certificate}, DynamicRecordSizingDisabled: true}
	}
	inherited := os.NewFile(3, "listener")
	listener, err := net.FileListener(inherited)
	if err := errors.Join(err, inherited.Close()); err != nil {
		return err
	}
	return floor.ServeTLS(ctx, listener.(*net.TCPListener), floor.Work(work), args[1], config)
}

// floorTarget runs the floor in a new process for each run, pinned as the brokers are.
type floorTarget struct {
	dir, cpus string
	tls       *tlsListeners // nil unless a workload needs it
	child     *exec.Cmd
}

func (f *floorTarget) describe() Server { return Server{Name: floorName} }

func (f *floorTarget) pid() int { return f.child.Process.Pid }

func (f *floorTarget) open(_ context.Context, w *Workload) (_ *load.Topic, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(f.dir, 0o750); err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	leader := load.Leader{Addr: listener.Addr().String()}
	for partition := range int32(w.Shape.Partitions) {
		leader.Partitions = append(leader.Partitions, partition)
	}
	inherited, err := listener.File()
	if err := errors.Join(err, listener.Close()); err != nil {
		return nil, err
	}
	f.child = exec.Command("taskset", "-c", f.cpus, self, FloorCommand, strconv.Itoa(int(w.Floor)), f.dir)
	topic := load.NewTopic("bench-floor-000", w.Shape, leader)
	topic.Gateway = leader.Addr
	if w.TLS {
		f.child.Args = append(f.child.Args, f.tls.CertFile, f.tls.KeyFile)
		topic.UseTLS(leader.Addr, f.tls.client)
	}
	f.child.ExtraFiles, f.child.Stderr = []*os.File{inherited}, os.Stderr
	f.child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return topic, errors.Join(f.child.Start(), inherited.Close())
}

func (f *floorTarget) release(context.Context, *load.Topic) error {
	if err := f.child.Process.Kill(); err != nil {
		return err
	}
	_, err := f.child.Process.Wait()
	return errors.Join(err, os.RemoveAll(f.dir))
}

func (f *floorTarget) stop() error { return nil }
