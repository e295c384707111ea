package compare

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/machine"
	"github.com/penstock-io/penstock/tools/servers"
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

	// PartMicros divides the CPU time of a record among the kinds of server process, where there are several.
	PartMicros map[string]float64 `json:"part_micros,omitzero"`
	// ResentShare is the requests that were sent again after a refusal, for each one that was acknowledged.
	ResentShare float64 `json:"resent_share,omitzero"`
	// PauseMicros is the longest that any partition went without an acknowledgement, around a fault.
	PauseMicros float64 `json:"pause_micros,omitzero"`

	// BytesPerSecond is the payload that a consumer read from a backlog.
	BytesPerSecond float64 `json:"bytes_per_second,omitzero"`
	// StallMicros is the upper edge of the histogram's bucket that holds a shard's longest turn.
	StallMicros float64 `json:"stall_micros,omitzero"`
	// StartMicros and RestartMicros run from the start of a broker's process to its first acknowledgement.
	StartMicros        float64 `json:"start_micros,omitzero"`
	RestartMicros      float64 `json:"restart_micros,omitzero"`
	IdleAnonymousBytes int64   `json:"idle_anonymous_bytes,omitzero"`

	// Consuming is the second part of a stock client's run.
	Consuming *Sample `json:"consuming,omitzero"`

	windowsWritten float64 // all that the run wrote, as a multiple of what its window did
}

// measure makes one run, and reads the topic back.
func (s *session) measure(ctx context.Context, t target, w *Workload, topic *load.Topic, plan load.Plan, run int) (sample Sample, err error) {
	writtenBefore := topic.WrittenBytes()
	before, err := s.syncDisk()
	if err != nil {
		return Sample{}, err
	}
	watcher := s.watch(t)
	b, isBroker := t.(*broker)
	if isBroker && b.label == penstockName && s.ProfileDir != "" {
		watcher.profile = s.newProfile(ctx, b, w.Name, plan.Window, run)
	}
	timeRun := func() (err error) {
		sample, err = watcher.time(ctx, w, topic, plan)
		return err
	}
	if isBroker && b.label == penstockName {
		var stallMicros float64
		stallMicros, err = stallDuring(ctx, b.process, timeRun)
		sample.StallMicros = stallMicros
	} else {
		err = timeRun()
	}
	if err != nil || !isBroker {
		return sample, err
	}

	var verify errgroup.Group // beside the sync, which mostly waits
	verify.Go(func() error { return b.cluster.Verify(ctx, topic) })
	after, err := s.syncDisk()
	if b.process != nil { // otherwise its disk is unknown
		sample.WriteBackCores = after.workers.Since(before.workers).Seconds() / (sample.windowsWritten * sample.WindowSeconds)
		if written := topic.WrittenBytes() - writtenBefore; written > 0 {
			sample.DiskBytesPerPayloadByte = float64(after.bytes-before.bytes) / float64(written)
		}
	}
	return sample, errors.Join(err, verify.Wait())
}

// stallDuring returns what Sample.StallMicros is for work.
func stallDuring(ctx context.Context, penstock *servers.Process, work func() error) (float64, error) {
	growth, err := growthDuring(ctx, penstock, work)
	if err != nil {
		return 0, err
	}
	seconds, err := growth.ceiling("penstock_shard_stall_seconds")
	return 1e6 * seconds, err
}

// diskWork is what the machine has spent on writing to the disk. It is read
// with nothing dirty, so it does not matter whether a broker writes during a
// run or leaves that for later.
type diskWork struct {
	workers machine.ThreadTimes
	bytes   int64
}

func (s *session) syncDisk() (diskWork, error) {
	if err := machine.Sync(s.dir); err != nil {
		return diskWork{}, err
	}
	bytes, err := machine.DiskBytesWritten(s.dir)
	return diskWork{workers: machine.KernelWorkers(), bytes: bytes}, err
}

// watcher is the load.Watcher of one run.
type watcher struct {
	pid     int          // zero if there is no process to measure
	dir     string       // for a stock client's files
	tls     *tlsEndpoint // for a stock client with TLS
	reserve *machine.Reserve
	copies  int      // that the servers keep of each byte sent; zero means one
	profile *profile // nil unless one is wanted
	opened  func()   // if set, it runs as the window opens

	cpuAtOpen, cpuAtClose time.Duration
}

func (s *session) watch(t target) *watcher {
	return &watcher{pid: t.pid(), dir: s.dir, tls: tlsOf(t), reserve: s.reserve}
}

func (w *watcher) WindowOpened() error {
	w.profile.start("")
	if w.opened != nil {
		w.opened()
	}
	return w.readCPU(&w.cpuAtOpen)
}

func (w *watcher) WindowClosed() error { return w.readCPU(&w.cpuAtClose) }

func (w *watcher) Sent(bytes int64) error { return w.reserve.Supply(bytes * int64(max(1, w.copies))) }

func (w *watcher) readCPU(into *time.Duration) (err error) {
	if w.pid != 0 {
		*into, err = machine.ProcessCPU(w.pid)
	}
	return err
}

// time runs the plan and returns all of its figures but the disk's.
func (w *watcher) time(ctx context.Context, workload *Workload, topic *load.Topic, plan load.Plan) (Sample, error) {
	if err := w.reserve.Fill(); err != nil {
		return Sample{}, err
	}
	if workload.Stock != nil {
		return w.timeStock(ctx, workload, topic, plan)
	}
	if workload.replaying {
		return w.timeReplay(ctx, workload, topic, plan)
	}
	return w.timeLoad(ctx, workload, topic, plan)
}

func (w *watcher) timeLoad(ctx context.Context, workload *Workload, topic *load.Topic, plan load.Plan) (Sample, error) {
	plan.Watcher = w
	result, err := load.Run(ctx, topic, plan)
	if err := errors.Join(err, w.profile.wait()); err != nil {
		return Sample{}, err
	}
	sample, err := w.sample(result.Records, result.Window)
	sample.addLoad(result)
	sample.windowsWritten = float64(result.Acknowledged) * float64(max(1, workload.Shape.Consumers)) / float64(result.Records)
	return sample, err
}

// addLoad fills in what the load generator measured itself.
func (s *Sample) addLoad(result load.Result) {
	micros := func(percentile float64) float64 { return float64(result.Latency.ValueAtPercentile(percentile)) / 1e3 }
	s.P50Micros, s.P99Micros, s.P999Micros = micros(50), micros(99), micros(99.9)
	s.LoadCores = result.Busy.Seconds() / result.Window.Seconds()
	s.ResentShare = float64(result.Resent) / float64(result.Acknowledged)
}

// sample gives the broker's figures for the window that has just closed.
func (w *watcher) sample(records int64, window time.Duration) (sample Sample, err error) {
	sample = Sample{WindowSeconds: window.Seconds(), RecordsPerSecond: float64(records) / window.Seconds(), windowsWritten: 1}
	if cpu := (w.cpuAtClose - w.cpuAtOpen).Seconds(); cpu > 0 {
		sample.RecordsPerCPUSecond, sample.BrokerCores = float64(records)/cpu, cpu/sample.WindowSeconds
		sample.AnonymousBytes, err = machine.AnonymousBytes(w.pid)
	}
	return sample, err
}
