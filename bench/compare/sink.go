package compare

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/bench/machine"
	"github.com/penstock-io/penstock/bench/stored"
	"github.com/penstock-io/penstock/tools/servers"
)

const (
	sinkLimit        = 3 * time.Minute
	sinkControlTopic = "control-iceberg"
)

// The sessions outlast the time for which the worker is held. It looks for a request to commit only between polls, which
// the flush interval ends.
const sinkWorker = `bootstrap.servers=%s
key.converter=org.apache.kafka.connect.converters.ByteArrayConverter
value.converter=org.apache.kafka.connect.converters.ByteArrayConverter
plugin.discovery=service_load
offset.flush.interval.ms=500
consumer.session.timeout.ms=300000
consumer.max.poll.records=5000
`

// The sink takes only structs, so the value is wrapped in one, which also gets the partition, the offset and the time.
const sinkConnector = `name=sink
connector.class=org.apache.iceberg.connect.IcebergSinkConnector
tasks.max=1
topics=` + backlogName + `
transforms=wrap,locate
transforms.wrap.type=org.apache.kafka.connect.transforms.HoistField$Value
transforms.wrap.field=val
transforms.locate.type=org.apache.kafka.connect.transforms.InsertField$Value
transforms.locate.partition.field=partition
transforms.locate.offset.field=offset
transforms.locate.timestamp.field=event_timestamp
iceberg.tables=` + tableNamespace + `.` + backlogName + `
iceberg.tables.auto-create-enabled=true
iceberg.tables.auto-create-props.write.parquet.compression-codec=snappy
iceberg.catalog.type=hadoop
iceberg.catalog.warehouse=file://%s
iceberg.hadoop.fs.file.impl=org.apache.hadoop.fs.RawLocalFileSystem
iceberg.control.topic=` + sinkControlTopic + `
iceberg.control.commit.interval-ms=3000
iceberg.kafka.bootstrap.servers=%s
iceberg.kafka.session.timeout.ms=300000
`

// The first event may have an empty list, whose columns only a later one shows.
const sinkTyped = `value.converter=org.apache.kafka.connect.json.JsonConverter
value.converter.schemas.enable=false
iceberg.tables.evolve-schema-enabled=true
`

// sink is Iceberg's Kafka Connect sink, and the broker that it reads from. It is held with SIGSTOP between its runs.
type sink struct {
	session  *session
	source   *keeper
	process  *servers.Process
	tableDir string
}

// withSink starts a sink for use, and then checks its table.
func (s *session) withSink(ctx context.Context, typed bool, use func(*sink) error) error {
	return s.withKeeper(ctx, "", backlogPartitions, nil, func(source *keeper) (err error) {
		if _, err := source.cluster.Admin().CreateTopic(ctx, 1, -1, nil, sinkControlTopic); err != nil {
			return err
		}
		dir, addr := filepath.Join(source.process.Dir, "sink"), source.process.Addr
		s.progress("starting Iceberg %s's sink", servers.SinkVersion)
		connector := fmt.Sprintf(sinkConnector, dir, addr)
		if typed {
			connector += sinkTyped
		}
		process, err := servers.StartSink(ctx, servers.SinkOptions{Dir: dir, CPUs: s.serverCPUList(), Worker: fmt.Sprintf(sinkWorker, addr), Connector: connector})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, process.Kill()) }()
		peer := &sink{session: s, source: source, process: process, tableDir: filepath.Join(dir, tableNamespace, backlogName)}
		if err := use(peer); err != nil {
			return err
		}
		return checkFiles(peer.tableDir, stored.Columns{Partition: "partition", Offset: "offset", Value: "val", Typed: typed}, source.backlog)
	})
}

// warmUp makes untimed runs until the rate per CPU-second stops rising and the compiler is quiet, as for Kafka.
func (k *sink) warmUp(ctx context.Context, result *Result, bytes int64) error {
	start := time.Now()
	for rates := []float64(nil); time.Since(start) < k.session.WarmUpLimit; {
		compiler := compilerTimes(k.process.PID())
		sample, err := k.time(ctx, bytes)
		if err != nil {
			return err
		}
		k.session.progress("%s: warming up: %s", result.Workload, sample.summary())
		rates = append(rates, sample.RecordsPerCPUSecond)
		if plateaued(rates) && compilerTimes(k.process.PID()).Since(compiler).Seconds() < quietCompilerCores*sample.WindowSeconds {
			result.Description += fmt.Sprintf(" The sink warmed up for %.0f s.", time.Since(start).Seconds())
			return nil
		}
	}
	result.Description += " **The sink's warm-up was cut short.**"
	return nil
}

// time adds to the backlog, and measures the sink until it has committed that. The sample has no rate by the clock,
// which would show only the commit interval.
func (k *sink) time(ctx context.Context, bytes int64) (Sample, error) {
	records, err := k.source.extend(ctx, bytes)
	if err != nil {
		return Sample{}, err
	}
	pid := k.process.PID()
	compiler := compilerTimes(pid)
	sample, err := k.session.timeFamily(pid, records, func() error {
		return errors.Join(unix.Kill(pid, unix.SIGCONT), waitFor(ctx, sinkLimit, k.hasCommitted), unix.Kill(pid, unix.SIGSTOP))
	})
	if err != nil {
		return Sample{}, fmt.Errorf("%s: %w\n%s", toSink, err, k.process.LogTail())
	}
	cpuSeconds := sample.BrokerCores*sample.WindowSeconds - compilerTimes(pid).Since(compiler).Seconds()
	sample = newSample(records, sample.WindowSeconds, cpuSeconds, sample.AnonymousBytes)
	sample.RecordsPerSecond = 0
	return sample, machine.Sync(k.tableDir)
}

func (k *sink) hasCommitted() (bool, error) {
	dir := filepath.Join(k.tableDir, "metadata")
	text, err := os.ReadFile(filepath.Join(dir, "version-hint.text"))
	if err == nil {
		text, err = os.ReadFile(filepath.Join(dir, "v"+strings.TrimSpace(string(text))+".metadata.json"))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return false, k.process.Running()
	}
	var table tableMetadata
	if err := errors.Join(err, json.Unmarshal(text, &table)); err != nil {
		return false, err
	}
	rows, err := table.rows()
	return rows >= k.source.backlog.Written(), errors.Join(err, k.process.Running())
}
