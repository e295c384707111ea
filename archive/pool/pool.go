// Package pool does the archiver's heavy work: uploading segments, writing Parquet and committing to tables.
//
// The work runs in a child process at low priority, so its garbage, its CPU use and its crashes never reach a
// shard. A worker keeps no state and changes no manifest, and every job may be repeated. Calls wait for their job, so a
// shard must never make one.
package pool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/rpc"
	"sync"
	"sync/atomic"
	"time"
)

const (
	cancelInterval = 100 * time.Millisecond
	cancelGrace    = 5 * time.Second
)

var errClosed = errors.New("the archive pool is closed")

// Launch starts a worker, and returns the connection to it. Closing that ends the worker.
type Launch func() (io.ReadWriteCloser, error)

// Pool is the broker's side of a worker, which it starts when there is a job and none is running.
type Pool struct {
	// Landmark, if it is set before the first job, is the key of a small object that a new worker must find before it does
	// anything. Without one it would take the mount point of a share that has gone for an empty store.
	Landmark string

	launch  Launch
	lastID  atomic.Uint64
	starts  atomic.Uint64
	running atomic.Int64

	mu     sync.Mutex
	client *rpc.Client // nil while there is no worker
	closed bool
}

// New returns a pool that has not started its worker yet.
func New(launch Launch) *Pool { return &Pool{launch: launch} }

// Starts counts the workers that were started.
func (p *Pool) Starts() uint64 { return p.starts.Load() }

// Jobs counts the jobs that workers were given.
func (p *Pool) Jobs() uint64 { return p.lastID.Load() }

// Running counts the jobs that have not ended.
func (p *Pool) Running() int64 { return p.running.Load() }

// Close ends the worker, and fails the jobs that it has.
func (p *Pool) Close() {
	p.mu.Lock()
	client := p.client
	p.closed = true
	p.mu.Unlock()
	p.disconnect(client)
}

func (p *Pool) connect() (client *rpc.Client, fresh bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, false, errClosed
	}
	if fresh = p.client == nil; fresh {
		conn, err := p.launch()
		if err != nil {
			return nil, false, fmt.Errorf("start the archive pool: %w", err)
		}
		p.client = rpc.NewClient(conn)
		p.starts.Add(1)
	}
	return p.client, fresh, nil
}

func (p *Pool) disconnect(client *rpc.Client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if client != nil && p.client == client {
		_ = client.Close() // the worker is gone either way
		p.client = nil
	}
}

// cancel asks again and again, since a request may overtake its job. A worker that does not comply is ended.
func (p *Pool) cancel(client *rpc.Client, id uint64, ended <-chan struct{}) {
	defer time.AfterFunc(cancelGrace, func() { p.disconnect(client) }).Stop()
	for {
		client.Go(serviceName+".Cancel", id, new(bool), nil)
		select {
		case <-ended:
			return
		case <-time.After(cancelInterval):
		}
	}
}

// run returns only when the job has ended, even if ctx ends first, so that its caller may clean up after it.
func run[Result, Job any](ctx context.Context, p *Pool, method string, job Job) (result Result, err error) {
	if err := ctx.Err(); err != nil {
		return result, err
	}
	client, fresh, err := p.connect()
	if err != nil {
		return result, err
	}
	id := p.lastID.Add(1)
	ended := make(chan struct{})
	stop := context.AfterFunc(ctx, func() { p.cancel(client, id, ended) })
	p.running.Add(1)
	call := <-client.Go(serviceName+"."+method, Request[Job]{ID: id, Landmark: p.Landmark, Job: job}, &result, nil).Done
	p.running.Add(-1)
	stop()
	close(ended)
	if _, fromJob := errors.AsType[rpc.ServerError](call.Error); fromJob || call.Error == nil {
		return result, call.Error
	}
	p.disconnect(client)
	if errors.Is(call.Error, rpc.ErrShutdown) && !fresh { // it died while idle, and never saw this job
		return run[Result](ctx, p, method, job)
	}
	return result, fmt.Errorf("the archive pool has died: %w", call.Error)
}
