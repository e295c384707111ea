package shard

import (
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/penstock-io/penstock/core/limit"
	"github.com/penstock-io/penstock/core/metrics"
	"github.com/penstock-io/penstock/netpoll"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/valkey"
)

// Options says how many shards run, and where.
type Options struct {
	// CPUs has one entry per shard: the core to pin it to, or Unpinned.
	CPUs []int
	// RetentionInterval is how often each shard applies retention.
	RetentionInterval time.Duration
	// RotationBytes seals a segment whatever its topic allows.
	RotationBytes int64
	// Producers is how many the partitions of all shards may remember together.
	Producers int
	// Buffer, unless it is nil, gets every append too.
	Buffer *valkey.Buffer
	Logger *slog.Logger
}

// Unpinned leaves a shard's thread to the kernel's scheduler.
const Unpinned = -1

// Pool is all the shards of a broker. Its methods are for other goroutines.
type Pool struct {
	Shards []*Shard
}

// Start runs the shards, with no partitions yet.
func Start(opts Options) (*Pool, error) {
	pool := new(Pool)
	var warnOnce sync.Once
	producers := shardProducers{
		maxProducers:   opts.Producers / len(opts.CPUs),
		partitionAlarm: limit.NewAlarm("limits.producers_per_partition", opts.Logger),
		shardAlarm:     limit.NewAlarm("limits.memory_bytes", opts.Logger),
	}
	for index, core := range opts.CPUs {
		poller, err := netpoll.NewPoller()
		if err != nil {
			return nil, errors.Join(err, pool.Stop())
		}
		s := &Shard{
			Metrics:        new(metrics.Shard),
			index:          index,
			logger:         opts.Logger.With("shard", index),
			poller:         poller,
			now:            time.Now(),
			outboxes:       make([]chain, len(opts.CPUs)),
			partitions:     make(map[wal.ID]*Partition),
			rotationBytes:  opts.RotationBytes,
			shardProducers: producers,
			stopped:        make(chan struct{}),
		}
		if opts.Buffer != nil {
			s.sink = opts.Buffer.NewSink(s)
		}
		s.Every(opts.RetentionInterval, s.applyRetention)
		s.Every(metrics.SampleInterval, s.sample)
		pool.Shards = append(pool.Shards, s)
		go func() {
			// Never unlocked: the pinned thread ends with the shard.
			runtime.LockOSThread()
			label(index)
			shortenSlice()
			if err := pin(core); err != nil {
				warnOnce.Do(func() { opts.Logger.Warn("shards run unpinned", "cause", err) })
			}
			s.run()
		}()
	}
	growDescriptorTable(pool.Shards[0].WakeFD())
	return pool, nil
}

// Writer returns a new writer on drive, whose commit groups s drives from then
// on. It blocks, so it is for other goroutines.
func (s *Shard) Writer(drive *wal.Drive) (*wal.Writer, error) {
	writer, err := drive.NewWriter(s)
	if err != nil {
		return nil, err
	}
	s.Call(func() { s.writers = append(s.writers, writer) })
	return writer, nil
}

// Stop makes every log durable, closes it, and ends the shards.
func (p *Pool) Stop() error {
	var (
		closing sync.WaitGroup
		errs    = make([]error, len(p.Shards))
	)
	for i, s := range p.Shards {
		closing.Go(func() { errs[i] = s.closeWriters() })
	}
	closing.Wait()
	for _, s := range p.Shards {
		s.Post(func() { s.stopping = true })
	}
	for _, s := range p.Shards {
		<-s.stopped
	}
	// Until here a shard or its background work could still wake another.
	for _, s := range p.Shards {
		s.background.Wait()
	}
	for _, s := range p.Shards {
		errs = append(errs, s.poller.Close())
	}
	return errors.Join(errs...)
}

func (s *Shard) closeWriters() error {
	var writers []*wal.Writer
	s.Call(func() {
		for _, p := range s.partitions {
			p.stopServing(errShuttingDown)
		}
		writers = s.writers
	})
	var errs error
	for _, w := range writers {
		s.Await(func(done func()) {
			w.Close(func(err error) {
				errs = errors.Join(errs, err)
				done()
			})
		})
	}
	return errs
}
