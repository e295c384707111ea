package compare

import (
	"context"
	"errors"
	"time"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/machine"
)

// Sample is one run's figures. Zero means that one could not be measured.
// Processor time is given in cores: seconds per second of the window.
type Sample struct {
	WindowSeconds       float64 `json:"window_seconds"`
	RecordsPerSecond    float64 `json:"records_per_second"`
	RecordsPerCPUSecond float64 `json:"records_per_cpu_second,omitzero"`

	P50Micros  float64 `json:"p50_micros"`
	P99Micros  float64 `json:"p99_micros"`
	P999Micros float64 `json:"p999_micros"`

	BrokerCores    float64 `json:"broker_cores,omitzero"`
	WriteBackCores float64 `json:"write_back_cores,omitzero"`
	LoadCores      float64 `json:"load_cores"`

	AnonymousBytes          int64   `json:"anonymous_bytes,omitzero"`
	DiskBytesPerPayloadByte float64 `json:"disk_bytes_per_payload_byte,omitzero"`
}

// measure makes one run, on a topic of its own.
func (s *session) measure(ctx context.Context, t target, w *Workload, plan load.Plan, profileName string) (sample Sample, err error) {
	topic, err := t.open(ctx, w)
	if err != nil {
		return Sample{}, err
	}
	defer func() { err = errors.Join(err, t.release(context.WithoutCancel(ctx), topic)) }()
	// A quarter more than the payload covers the batches' own bytes and a short drain.
	if err := errors.Join(machine.Sync(s.dir), machine.WarmMemory(plan.MaxBytes+plan.MaxBytes/4)); err != nil {
		return Sample{}, err
	}
	b, isBroker := t.(*broker)
	if !isBroker {
		return timeLoad(ctx, t.pid(), topic, plan)
	}
	awaitProfile := func() error { return nil }
	if s.ProfileDir != "" && b.label == penstockName {
		plan.OnOpen, awaitProfile = profiler(ctx, b.process.AdminAddr, plan.Window, s.profilePath(profileName))
	}
	if b.process != nil {
		sample, err = s.timeLoadAndDisk(ctx, b.pid(), w, topic, plan)
	} else {
		sample, err = timeLoad(ctx, b.pid(), topic, plan)
	}
	if err := errors.Join(err, awaitProfile()); err != nil {
		return Sample{}, err
	}
	return sample, b.cluster.Verify(ctx, topic)
}

// timeLoadAndDisk adds what it cost the machine to put the run's records on the
// disk. The count starts and ends with nothing dirty, so it does not matter
// whether a broker writes during the run or leaves that for later.
func (s *session) timeLoadAndDisk(ctx context.Context, pid int, w *Workload, topic *load.Topic, plan load.Plan) (Sample, error) {
	workersBefore := machine.KernelWorkers()
	diskBefore, err := machine.DiskBytesWritten(s.dir)
	if err != nil {
		return Sample{}, err
	}
	sample, err := timeLoad(ctx, pid, topic, plan)
	if err != nil {
		return Sample{}, err
	}
	if err := machine.Sync(s.dir); err != nil {
		return Sample{}, err
	}
	writeBackPerRecord := machine.KernelWorkers().Since(workersBefore).Seconds() / float64(topic.Written())
	sample.WriteBackCores = writeBackPerRecord * sample.RecordsPerSecond / float64(max(1, w.Shape.Consumers))
	diskAfter, err := machine.DiskBytesWritten(s.dir)
	sample.DiskBytesPerPayloadByte = float64(diskAfter-diskBefore) / float64(topic.WrittenBytes())
	return sample, err
}

// timeLoad runs the plan and, unless pid is zero, watches that process.
func timeLoad(ctx context.Context, pid int, topic *load.Topic, plan load.Plan) (Sample, error) {
	var cpuAtOpen, cpuAtClose time.Duration
	var openErr, closeErr error
	if onOpen := plan.OnOpen; pid != 0 {
		plan.OnOpen = func() {
			if onOpen != nil {
				onOpen()
			}
			cpuAtOpen, openErr = machine.ProcessCPU(pid)
		}
		plan.OnClose = func() { cpuAtClose, closeErr = machine.ProcessCPU(pid) }
	}
	result, err := load.Run(ctx, topic, plan)
	if err := errors.Join(err, openErr, closeErr); err != nil {
		return Sample{}, err
	}
	micros := func(percentile float64) float64 { return float64(result.Latency.ValueAtPercentile(percentile)) / 1e3 }
	window := result.Window.Seconds()
	sample := Sample{
		WindowSeconds:    window,
		RecordsPerSecond: float64(result.Records) / window,
		P50Micros:        micros(50),
		P99Micros:        micros(99),
		P999Micros:       micros(99.9),
		LoadCores:        result.Busy.Seconds() / window,
	}
	if cpu := (cpuAtClose - cpuAtOpen).Seconds(); cpu > 0 {
		sample.RecordsPerCPUSecond, sample.BrokerCores = float64(result.Records)/cpu, cpu/window
		sample.AnonymousBytes, err = machine.AnonymousBytes(pid)
	}
	return sample, err
}
