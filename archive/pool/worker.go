package pool

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/rpc"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/penstock-io/penstock/archive/iceberg"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/wal/vfs"
)

const (
	serviceName = "pool"
	// maxTranscodes bounds the worker's memory, since each holds a row group and the parts of an upload.
	maxTranscodes = 8
)

// Worker is what jobs work with.
type Worker struct {
	FS       vfs.FS
	Store    objstore.Store
	Catalogs *iceberg.Catalogs
}

// Request carries a job to the worker.
type Request[Job any] struct {
	ID       uint64
	Landmark string
	Job      Job
}

// service has a method for each kind of job, in the form that net/rpc calls.
type service struct {
	Worker
	ctx        context.Context
	transcodes *semaphore.Weighted
	bundles    bundleCache
	running    sync.Map    // a job's id to its context.CancelFunc
	oriented   atomic.Bool // it has found the landmark
}

// Serve runs the jobs that come over conn until it is closed.
func (w Worker) Serve(conn io.ReadWriteCloser) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	s := &service{Worker: w, ctx: ctx, transcodes: semaphore.NewWeighted(int64(min(runtime.GOMAXPROCS(0), maxTranscodes)))}
	server := rpc.NewServer()
	if err := server.RegisterName(serviceName, s); err != nil {
		return err
	}
	server.ServeConn(watchedConn{conn, cancel})
	return nil
}

// watchedConn cancels the jobs when their caller has gone, since net/rpc would wait for them.
type watchedConn struct {
	io.ReadWriteCloser
	gone func()
}

func (c watchedConn) Read(p []byte) (int, error) {
	n, err := c.ReadWriteCloser.Read(p)
	if err != nil {
		c.gone()
	}
	return n, err
}

// InProcess launches w on goroutines, for a broker that is part of another program.
func (w Worker) InProcess() (io.ReadWriteCloser, error) {
	ours, theirs := net.Pipe()
	var serving sync.WaitGroup
	serving.Go(func() { _ = w.Serve(theirs) }) // its caller sees the connection end
	return workerConn{ours, serving.Wait}, nil
}

// workerConn is a connection whose Close returns once the worker has ended.
type workerConn struct {
	io.ReadWriteCloser
	end func()
}

func (c workerConn) Close() error {
	defer c.end()
	return c.ReadWriteCloser.Close()
}

func serve[Job, Result any](s *service, r Request[Job], result *Result, do func(context.Context, Job) (Result, error)) (err error) {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	s.running.Store(r.ID, cancel)
	defer s.running.Delete(r.ID)
	if r.Landmark != "" && !s.oriented.Load() {
		if _, _, err := s.Store.Get(ctx, r.Landmark); err != nil {
			return fmt.Errorf("the archive pool does not find the broker's store: %w", err)
		}
		s.oriented.Store(true)
	}
	*result, err = do(ctx, r.Job)
	return err
}

// Cancel ends a job early. It does nothing to one that has not begun yet.
func (s *service) Cancel(id uint64, _ *bool) error {
	if cancel, ok := s.running.Load(id); ok {
		cancel.(context.CancelFunc)()
	}
	return nil
}
