package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/stored"
	"github.com/penstock-io/penstock/core/config"
)

// The series of the archive workloads.
const (
	toParquet = "Penstock to Parquet"
	toIceberg = "Penstock to Iceberg"
	toSink    = "Iceberg's Connect sink"
	archiving = "While archiving"
	quiet     = "With no archive"
)

const (
	tableNamespace = "bench"
	// warmUpBytes are archived before a run, to start the pool and create the table.
	warmUpBytes = 8 << 20
	// latencyTries is how often a window is shortened so that an archive outlasts it.
	latencyTries = 3
	typedRuns    = 3
)

var (
	penstockColumns = stored.Columns{Partition: "kafka.partition", Offset: "kafka.offset", Value: "val.__raw__"}
	penstockFields  = stored.Columns{Partition: "kafka.partition", Offset: "kafka.offset", Value: "val", Typed: true}
)

// archiveJob is a backlog to archive.
type archiveJob struct {
	kind       config.ArchiveKind
	partitions int
	bytes      int64
	typed      bool // the topic has the events' schema
}

// withArchive gives use a keeper that has some records to archive, and then checks the archive, which use must flush.
func (s *session) withArchive(ctx context.Context, job archiveJob, use func(k *keeper, records int64) error) error {
	settings := map[string]string{kindSetting: string(job.kind)}
	if job.kind == config.Iceberg {
		settings["bufstream.archive.iceberg.catalog"] = config.LocalCatalog
		settings["bufstream.archive.iceberg.table"] = tableNamespace + "." + backlogName
	}
	return s.withKeeper(ctx, "", job.partitions, settings, func(k *keeper) error {
		if job.typed {
			if err := k.registerSchema(ctx); err != nil {
				return err
			}
		}
		if _, err := k.extend(ctx, warmUpBytes); err != nil {
			return err
		}
		if err := k.flush(ctx); err != nil {
			return err
		}
		records, err := k.extend(ctx, job.bytes)
		if err == nil {
			err = use(k, records)
		}
		if err == nil && job.kind == config.Iceberg {
			err = k.checkTable(ctx)
		}
		if err == nil && job.typed {
			err = checkFiles(k.archiveDir(), penstockFields, k.backlog)
		}
		if err != nil {
			return err
		}
		return checkFiles(k.archiveDir(), penstockColumns, k.backlog)
	})
}

// checkFiles fails unless the Parquet files below dir hold exactly the backlog.
func checkFiles(dir string, columns stored.Columns, backlog *load.Backlog) error {
	copied := backlog.NewCopy()
	if err := stored.EachRow(dir, columns, copied.Add); err != nil {
		return err
	}
	return copied.Complete()
}

// tableMetadata is what is needed of an Iceberg table's.
type tableMetadata struct {
	Current   int64 `json:"current-snapshot-id"`
	Snapshots []struct {
		ID      int64             `json:"snapshot-id"`
		Summary map[string]string `json:"summary"`
	} `json:"snapshots"`
}

func (m tableMetadata) rows() (int64, error) {
	for _, snapshot := range m.Snapshots {
		if snapshot.ID == m.Current {
			return strconv.ParseInt(snapshot.Summary["total-records"], 10, 64)
		}
	}
	return 0, nil
}

func (k *keeper) checkTable(ctx context.Context) error {
	var table struct {
		Metadata tableMetadata `json:"metadata"`
	}
	if err := k.ask(ctx, http.MethodGet, "/iceberg/v1/namespaces/"+tableNamespace+"/tables/"+backlogName, &table); err != nil {
		return err
	}
	rows, err := table.Metadata.rows()
	if err == nil && rows != k.backlog.Written() {
		err = fmt.Errorf("the table has %d rows, but %d records were written", rows, k.backlog.Written())
	}
	return err
}

// timeArchive adds the sample of one archive to the series of its kind.
func (s *session) timeArchive(ctx context.Context, result *Result, job archiveJob) error {
	series := toParquet
	if job.kind == config.Iceberg {
		series = toIceberg
	}
	var sample Sample
	err := s.withArchive(ctx, job, func(k *keeper, records int64) (err error) {
		sample, err = s.timeFamily(k.process.PID(), records, func() error { return k.flush(ctx) })
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", series, err)
	}
	s.record(result, series, sample)
	return nil
}

func archiveRows(ctx context.Context, s *session, result *Result) error {
	return s.besideSink(ctx, result, s.Runs, archiveJob{partitions: backlogPartitions, bytes: s.MaxBytes / 4}, config.Parquet, config.Iceberg)
}

// archiveTyped has fewer and smaller runs, since a row costs several times as much.
func archiveTyped(ctx context.Context, s *session, result *Result) error {
	job := archiveJob{partitions: backlogPartitions, bytes: s.MaxBytes / 16, typed: true}
	return s.besideSink(ctx, result, min(s.Runs, typedRuns), job, config.Iceberg)
}

// besideSink gives the job in turn to Penstock, once for each kind, and to the sink.
func (s *session) besideSink(ctx context.Context, result *Result, runs int, job archiveJob, kinds ...config.ArchiveKind) error {
	result.Description += fmt.Sprintf(" Runs: %d, each with %s of values.", runs, formatMiB(float64(job.bytes)))
	alternate := func(peer func() error) error {
		for range runs {
			for _, job.kind = range kinds {
				if err := s.timeArchive(ctx, result, job); err != nil {
					return err
				}
			}
			if err := peer(); err != nil {
				return err
			}
		}
		return nil
	}
	if !s.starts(Kafka) {
		return alternate(func() error { return nil })
	}
	return s.withSink(ctx, job.typed, func(peer *sink) error {
		if err := peer.warmUp(ctx, result, job.bytes); err != nil {
			return err
		}
		return alternate(func() error {
			sample, err := peer.time(ctx, job.bytes)
			if err == nil {
				s.record(result, toSink, sample)
			}
			return err
		})
	})
}

func archiveMemory(ctx context.Context, s *session, result *Result) error {
	bytes := 2 * s.MaxBytes
	result.Description += fmt.Sprintf(" It has %s of values.", formatMiB(float64(bytes)))
	return s.timeArchive(ctx, result, archiveJob{kind: config.Iceberg, partitions: 1, bytes: bytes})
}

var producersShape = load.Shape{
	Partitions: 4, Producers: 8, InFlight: 5, Acks: load.AcksAll, BatchesPerRequest: 1, RecordsPerBatch: 1, ValueBytes: 1024,
}

func archiveLatency(ctx context.Context, s *session, result *Result) error {
	plan := s.plan()
	plan.RecordsPerSecond, plan.Sleep = cmp.Or(s.PacedRate, rateWithoutKafka), true
	result.PacedRecordsPerSecond = plan.RecordsPerSecond
	for tries := 0; len(result.Samples[archiving]) < s.Runs; {
		var before, during Sample
		var took time.Duration
		job := archiveJob{kind: config.Parquet, partitions: backlogPartitions, bytes: s.MaxBytes / 2}
		err := s.withArchive(ctx, job, func(k *keeper, _ int64) (err error) {
			before, during, took, err = s.timeProducers(ctx, k, plan)
			return err
		})
		switch {
		case err != nil:
			return err
		case took >= plan.Window:
			s.record(result, quiet, before)
			s.record(result, archiving, during)
		case tries == latencyTries:
			return fmt.Errorf("the archive took only %v, so producers cannot be timed beside it", took)
		default:
			tries, plan.Window = tries+1, took*3/4
		}
	}
	result.Description += fmt.Sprintf(" The last window was %v.", plan.Window.Round(10*time.Millisecond))
	return nil
}

// timeProducers runs the plan twice. The second window opens with a flush, and it returns how long that took.
func (s *session) timeProducers(ctx context.Context, k *keeper, plan load.Plan) (before, during Sample, took time.Duration, err error) {
	topic, err := k.cluster.CreateTopic(ctx, "producers", producersShape, nil)
	if err != nil {
		return Sample{}, Sample{}, 0, err
	}
	workload, watcher := &Workload{Shape: producersShape}, &watcher{pid: k.process.PID(), reserve: s.reserve}
	if before, err = watcher.time(ctx, workload, topic, plan); err != nil {
		return Sample{}, Sample{}, 0, err
	}
	var flushing errgroup.Group
	watcher.opened = func() {
		flushing.Go(func() error {
			defer func(start time.Time) { took = time.Since(start) }(time.Now())
			return k.flush(ctx)
		})
	}
	during, err = watcher.time(ctx, workload, topic, plan)
	err = errors.Join(err, flushing.Wait(), k.cluster.Verify(ctx, topic))
	return before, during, took, err
}
