package compare

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/machine"
	"github.com/penstock-io/penstock/tools/servers"
)

// The kinds of process in a deployment.
const (
	brokersPart  = "brokers"
	poolsPart    = "pools"
	bridgePart   = "bridge"
	primaryPart  = "Valkey's primary"
	replicasPart = "Valkey's replicas"
	etcdPart     = "etcd"
	storePart    = "MinIO"
)

var partNames = []string{brokersPart, poolsPart, bridgePart, primaryPart, replicasPart, etcdPart, storePart}

const (
	// deploymentWindows is how many times longer than usual such a run is.
	deploymentWindows = 4
	catchUpLimit      = 2 * time.Minute
)

// deployment is brokers, the servers that they depend on, and a topic in the shape of `durable`.
type deployment struct {
	dir         string
	parts       map[string][]*servers.Process
	valkey      *servers.ValkeySet // nil for Kafka
	budgetBytes int64              // of each broker's write buffer; zero for Kafka and for the default

	cluster *load.Cluster
	topic   *load.Topic
}

// withDeployment gives use an empty deployment in a directory of its own, and removes all of it afterwards.
func (s *session) withDeployment(use func(*deployment) error) error {
	dir, err := os.MkdirTemp(s.dir, "deployment")
	if err != nil {
		return err
	}
	d := &deployment{dir: dir, parts: make(map[string][]*servers.Process)}
	err = use(d)
	if d.cluster != nil {
		d.cluster.Close()
	}
	for _, part := range partNames {
		for _, process := range d.parts[part] {
			err = errors.Join(err, process.Kill())
		}
	}
	if d.valkey != nil { // which has a relay too
		err = errors.Join(err, d.valkey.Stop())
	}
	return errors.Join(err, os.RemoveAll(dir))
}

func (d *deployment) brokers() []*servers.Process { return d.parts[brokersPart] }

// startValkey returns the brokers' settings for it. They name the primary itself, and not the relay that tests use.
func (d *deployment) startValkey(ctx context.Context, replicas int, cpus string) (config string, err error) {
	set, err := servers.StartValkey(ctx, servers.ValkeyOptions{Dir: d.dir, Replicas: replicas, CPUs: cpus})
	if err != nil {
		return "", err
	}
	d.valkey, d.parts[primaryPart], d.parts[replicasPart] = set, set.Processes[:1], set.Processes[1:]
	config = fmt.Sprintf("storage:\n  write_buffer:\n    backend: valkey\n    endpoints: [%q]\n    wait_replicas: 1\n", set.URLs(set.Primary().Addr)[0])
	if d.budgetBytes > 0 {
		config += fmt.Sprintf("    max_bytes: %d\n    max_cached_closed_segments: 0\n", d.budgetBytes)
	}
	return config, nil
}

// describeBudget is a sentence for the report.
func describeBudget(budgetBytes int64) string {
	return fmt.Sprintf(" A broker's `max_bytes` is %s and it keeps no cache in Valkey, so it seals and trims throughout a run, "+
		"which lasts until it has caught up.", formatMiB(float64(budgetBytes)))
}

func (d *deployment) createTopic(ctx context.Context) (err error) {
	var addrs []string
	for _, broker := range d.brokers() {
		addrs = append(addrs, broker.Addr)
	}
	if d.cluster, err = load.Connect(addrs...); err != nil {
		return err
	}
	d.topic, err = d.cluster.CreateTopic(ctx, "replicated", keyedShape, nil)
	return err
}

func (d *deployment) verify(ctx context.Context) error {
	if err := d.cluster.FindLeaders(ctx, d.topic); err != nil {
		return err
	}
	return d.cluster.Verify(ctx, d.topic)
}

// cpu is the time that each part has used so far.
func (d *deployment) cpu() (map[string]time.Duration, error) {
	used := make(map[string]time.Duration)
	for part, processes := range d.parts {
		for _, process := range processes {
			own, ownErr := machine.ProcessCPU(process.PID())
			children, err := machine.ChildrenCPU(process.PID())
			if err := errors.Join(ownErr, err); err != nil {
				return nil, err
			}
			if used[part] += own; part == brokersPart {
				used[poolsPart] += children
			} else {
				used[part] += children
			}
		}
	}
	return used, nil
}

func (d *deployment) anonymousBytes() (int64, error) {
	var all machine.Family
	for _, processes := range d.parts {
		for _, process := range processes {
			family, err := machine.FamilyOf(process.PID())
			if err != nil {
				return 0, err
			}
			all = append(all, family...)
		}
	}
	return all.AnonymousBytes()
}

// time measures every process, from the start of work until the brokers have caught up with it.
func (d *deployment) time(ctx context.Context, work func() (records int64, err error)) (Sample, error) {
	compilersBefore := compilersOf(d.brokers())
	before, err := d.cpu()
	if err != nil {
		return Sample{}, err
	}
	began := time.Now()
	records, err := work()
	if err == nil {
		err = d.catchUp(ctx)
	}
	if err != nil {
		return Sample{}, err
	}
	seconds := time.Since(began).Seconds()
	after, cpuErr := d.cpu()
	memoryBytes, err := d.anonymousBytes()
	if err := errors.Join(cpuErr, err); err != nil {
		return Sample{}, err
	}
	before[brokersPart] += compilersOf(d.brokers()).Since(compilersBefore)

	var cpuSeconds float64
	partMicros := make(map[string]float64)
	for part := range after {
		used := (after[part] - before[part]).Seconds()
		cpuSeconds, partMicros[part] = cpuSeconds+used, 1e6*used/float64(records)
	}
	sample := newSample(records, seconds, cpuSeconds, memoryBytes)
	sample.PartMicros = partMicros
	return sample, nil
}

// catchUp waits until no broker holds much more in Valkey than the third of its budget at which it seals segments.
// What a run leaves there is then as much as it found, and its own records' exports and trims are part of its cost.
func (d *deployment) catchUp(ctx context.Context) error {
	if d.budgetBytes == 0 {
		return nil
	}
	for _, broker := range d.brokers() {
		err := waitFor(ctx, catchUpLimit, func() (bool, error) {
			held, err := readMetric(ctx, broker, "penstock_write_buffer_bytes")
			return held < 0.35*float64(d.budgetBytes), err
		})
		if err != nil {
			return fmt.Errorf("wait for the write buffer to be trimmed: %w\n%s", err, broker.LogTail())
		}
	}
	return nil
}

// timeLoad runs the plan, and returns all of its figures but the disk's.
func (s *session) timeLoad(ctx context.Context, d *deployment, plan load.Plan) (Sample, error) {
	// The load shares its core with servers.
	plan.Sleep, plan.Resend = true, true
	return s.timeWhole(ctx, d, d.topic, plan)
}

// timeWhole runs the plan without its ramp, and measures every process for all of it.
func (s *session) timeWhole(ctx context.Context, d *deployment, topic *load.Topic, plan load.Plan) (Sample, error) {
	if err := s.reserve.Fill(); err != nil {
		return Sample{}, err
	}
	plan.Ramp = 0
	plan.Watcher = &watcher{reserve: s.reserve, copies: len(d.brokers())}
	var result load.Result
	sample, err := d.time(ctx, func() (records int64, err error) {
		result, err = load.Run(ctx, topic, plan)
		return result.Acknowledged, err
	})
	if err == nil {
		sample.addLoad(result)
	}
	return sample, err
}

// measureDeployment makes one run, after an untimed one that opens connections and files and, with a budget, writes half of it.
func (s *session) measureDeployment(ctx context.Context, d *deployment, profile *profile) (Sample, error) {
	first := load.Plan{Window: time.Second, MaxBytes: s.MaxBytes}
	if d.budgetBytes > 0 {
		first = load.Plan{Window: catchUpLimit, MaxBytes: d.budgetBytes / 2 * int64(len(d.brokers()))}
	}
	if _, err := s.timeLoad(ctx, d, first); err != nil {
		return Sample{}, err
	}
	before, err := s.syncDisk()
	if err != nil {
		return Sample{}, err
	}
	bytesBefore := d.topic.WrittenBytes()
	profile.start("")
	sample, err := s.timeLoad(ctx, d, load.Plan{Window: deploymentWindows * s.Window, MaxBytes: s.MaxBytes})
	if err := errors.Join(err, profile.wait()); err != nil {
		return Sample{}, err
	}
	after, err := s.syncDisk()
	sample.WriteBackCores = after.workers.Since(before.workers).Seconds() / sample.WindowSeconds
	sample.DiskBytesPerPayloadByte = float64(after.bytes-before.bytes) / float64(d.topic.WrittenBytes()-bytesBefore)
	return sample, err
}

// runPenstock measures a deployment of Penstock once, and reads back what it wrote. Its first broker is the one to profile.
func (s *session) runPenstock(ctx context.Context, result *Result, d *deployment, run int) error {
	if err := d.createTopic(ctx); err != nil {
		return err
	}
	var profile *profile
	if s.ProfileDir != "" {
		profile = s.newProfile(ctx, &broker{process: d.brokers()[0]}, result.Workload, deploymentWindows*s.Window, run)
	}
	sample, err := s.measureDeployment(ctx, d, profile)
	if err != nil {
		return err
	}
	s.record(result, penstockName, sample)
	return d.verify(ctx)
}

// describeRuns is a sentence for the report.
func (s *session) describeRuns() string {
	return fmt.Sprintf(" Runs: %d, each of %v.", s.Runs, deploymentWindows*s.Window)
}
