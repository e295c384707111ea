package compare

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/penstock-io/penstock/archive/objstore/s3"
	"github.com/penstock-io/penstock/bench/machine"
	"github.com/penstock-io/penstock/bench/stored"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
)

// The series of the cold reads.
const (
	fromStore    = "Penstock"
	bareDownload = "Bare download"
	bareScan     = "Bare download and scan"
)

const (
	storeLatency = 20 * time.Millisecond
	// coldFileBytes gives a partition several files, so that a read crosses from one to the next.
	coldFileBytes = 64 << 20
	pruneLimit    = time.Minute
	pruneAtOnce   = "  local_retention:\n    time_minutes: 0\n    check_interval_minutes: 0.01\n"
)

// coldRead returns the workload for one kind of archive.
func coldRead(kind config.ArchiveKind, partitions int) func(context.Context, *session, *Result) error {
	return func(ctx context.Context, s *session, result *Result) error {
		size := s.MaxBytes / 2
		result.Description += fmt.Sprintf(" A run reads %s of values.", formatMiB(float64(size)))
		settings := map[string]string{kindSetting: string(kind), maxBytesSetting: fmt.Sprint(coldFileBytes), "segment.bytes": fmt.Sprint(coldFileBytes)}
		return s.withStore(ctx, func(store servers.ObjectStore, proxy *servers.Proxy) error {
			return s.withKeeper(ctx, "storage:\n"+store.YAML()+pruneAtOnce, partitions, settings, func(k *keeper) error {
				job, err := k.moveToStore(ctx, size, store, kind)
				if err != nil {
					return err
				}
				proxy.Intercept(func(*http.Request, func() int) servers.Outcome {
					time.Sleep(storeLatency)
					return servers.Deliver
				})
				return s.alternateColdReads(ctx, result, k, job)
			})
		})
	}
}

// withStore runs MinIO and a proxy before it. Both share the load's core.
func (s *session) withStore(ctx context.Context, use func(servers.ObjectStore, *servers.Proxy) error) (err error) {
	dir := filepath.Join(s.dir, "minio")
	minio, store, err := servers.StartMinIO(ctx, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, minio.Kill(), os.RemoveAll(dir)) }()
	proxy, err := servers.StartProxy(store.Durable.Endpoint)
	if err != nil {
		return err
	}
	defer proxy.Close()
	store.Durable.Endpoint = proxy.URL
	return use(store, proxy)
}

// moveToStore fills the backlog, waits until only the store has it, and returns the floor's job.
func (k *keeper) moveToStore(ctx context.Context, size int64, store servers.ObjectStore, kind config.ArchiveKind) (job downloadJob, err error) {
	if _, err := k.backlog.Extend(ctx, size); err != nil {
		return job, err
	}
	if err := k.flush(ctx); err != nil {
		return job, err
	}
	err = waitFor(ctx, pruneLimit, func() (bool, error) {
		var topics []struct {
			LocalBytes int64 `json:"local_bytes"`
		}
		err := k.ask(ctx, http.MethodGet, "/archive/status", &topics)
		return len(topics) == 1 && topics[0].LocalBytes == 0, err
	})
	if err != nil {
		return job, fmt.Errorf("wait for the local segments to go: %w", err)
	}
	bucket, err := s3.Open(store.Durable)
	if err != nil {
		return job, err
	}
	job = downloadJob{Durable: store.Durable, Records: k.backlog.Written(), Scan: kind == config.Parquet}
	extension := ".segment"
	if job.Scan {
		extension = ".parquet"
	}
	job.Objects, err = stored.List(ctx, bucket, extension)
	if err == nil && len(job.Objects) == 0 {
		err = fmt.Errorf("the store has no %s files", extension)
	}
	return job, errors.Join(err, machine.Sync(k.process.Dir))
}

// alternateColdReads restarts the broker before each run, to empty its cache.
func (s *session) alternateColdReads(ctx context.Context, result *Result, k *keeper, job downloadJob) error {
	copied := k.backlog.NewCopy()
	if err := k.backlog.Consume(ctx, copied); err != nil {
		return err
	}
	if err := copied.Complete(); err != nil {
		return err
	}
	for run := 1; run <= s.Runs; run++ {
		if err := k.process.Restart(ctx); err != nil {
			return err
		}
		if err := k.cluster.Verify(ctx, k.backlog.Topic); err != nil { // which waits until the partitions are served
			return err
		}
		var profile *profile
		if s.ProfileDir != "" {
			profile = s.newProfile(ctx, k.broker, result.Workload, s.Window, run)
		}
		sample, err := s.timeFamily(k.process.PID(), job.Records, func() error {
			profile.start("")
			return k.backlog.Consume(ctx, nil)
		})
		if err := errors.Join(err, profile.wait()); err != nil {
			return err
		}
		s.record(result, fromStore, sample)
		if s.starts(Floor) {
			if sample, err = s.timeDownload(ctx, job); err != nil {
				return err
			}
			s.record(result, job.series(), sample)
		}
	}
	return nil
}

// DownloadCommand is the argument with which Run starts its own executable as the floor of a cold read. The program must
// then call Download.
const DownloadCommand = "download-floor"

type downloadJob struct {
	Durable config.Durable
	Objects []stored.Range
	Records int64
	Scan    bool
}

func (j downloadJob) series() string {
	if j.Scan {
		return bareScan
	}
	return bareDownload
}

// timeDownload runs the floor on the servers' cores.
func (s *session) timeDownload(ctx context.Context, job downloadJob) (sample Sample, err error) {
	self, err := os.Executable()
	var in, out bytes.Buffer
	if err := errors.Join(err, gob.NewEncoder(&in).Encode(job), s.freeWarmMemory()); err != nil {
		return Sample{}, err
	}
	child := exec.CommandContext(ctx, "taskset", "-c", s.serverCPUList(), self, DownloadCommand)
	child.Stdin, child.Stdout, child.Stderr = &in, &out, os.Stderr
	if err := servers.Run(child); err != nil {
		return Sample{}, fmt.Errorf("%s: %w", job.series(), err)
	}
	err = gob.NewDecoder(&out).Decode(&sample)
	return sample, err
}

// Download is the floor's process. It takes its job from in, and times itself.
func Download(ctx context.Context, in io.Reader, out io.Writer) error {
	var job downloadJob
	if err := gob.NewDecoder(in).Decode(&job); err != nil {
		return err
	}
	store, err := s3.Open(job.Durable)
	if err != nil {
		return err
	}
	sample, err := timeFamily(os.Getpid(), job.Records, func() error {
		if !job.Scan {
			return stored.Download(ctx, store, job.Objects)
		}
		rows, err := stored.Scan(ctx, store, job.Objects)
		if err == nil && rows != job.Records {
			err = fmt.Errorf("the files have %d rows, but %d records were written", rows, job.Records)
		}
		return err
	})
	if err != nil {
		return err
	}
	return gob.NewEncoder(out).Encode(sample)
}
