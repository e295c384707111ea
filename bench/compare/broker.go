package compare

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/machine"
	"github.com/penstock-io/penstock/tools/servers"
)

const (
	pollInterval = 50 * time.Millisecond
	// A broker has settled when it uses under a tenth of a core.
	settledCPU  = pollInterval / 10
	settleLimit = 2 * time.Second
	deleteLimit = time.Minute
)

// broker is a target that speaks the whole Kafka protocol.
//
// One that was started here is held with SIGSTOP whenever it has no topic, so
// that its compiler, collector and timers take nothing from the other's run.
type broker struct {
	label     string
	cluster   *load.Cluster
	tls       *tlsEndpoint     // nil unless it has such a listener
	processID int              // zero if unknown
	process   *servers.Process // nil if somebody else started it
	idleBytes int64
	topics    int    // created so far
	syncing   string // Kafka's internal topic that has flush.messages=1 for now, if any
}

// connectBroker uses a broker that is already running.
func connectBroker(addr string, pid int) (*broker, error) {
	cluster, err := load.Connect(addr)
	if err != nil {
		return nil, err
	}
	return &broker{label: addr, cluster: cluster, processID: pid}, nil
}

func (s *session) startPenstock(ctx context.Context) (*broker, error) {
	options := servers.PenstockOptions{Dir: filepath.Join(s.dir, Penstock), Shards: s.Shards, CPUs: s.serverCPUList()}
	tlsAddr := ""
	if s.tls != nil {
		options.Config, tlsAddr = s.tls.penstockConfig(), s.tls.penstockAddr
	}
	process, err := servers.StartPenstock(ctx, options)
	if err != nil {
		return nil, err
	}
	return s.adoptBroker(ctx, penstockName, process, tlsAddr)
}

func (s *session) startKafka(ctx context.Context) (*broker, error) {
	s.progress("starting Apache Kafka %s", servers.KafkaVersion)
	options := kafkaOptions(filepath.Join(s.dir, Kafka), s.serverCPUList())
	if s.tls != nil {
		if err := s.tls.configureKafka(&options); err != nil {
			return nil, err
		}
	}
	process, err := servers.StartKafka(ctx, options)
	if err != nil {
		return nil, err
	}
	return s.adoptBroker(ctx, kafkaName, process, options.TLSAddr)
}

// connectProcess takes over a broker that was started here, and kills it if that fails.
func connectProcess(label string, process *servers.Process) (*broker, error) {
	b, err := connectBroker(process.Addr, process.PID())
	if err != nil {
		return nil, errors.Join(err, process.Kill())
	}
	b.label, b.process = label, process
	return b, nil
}

// adoptBroker makes a target of a broker that has just started. tlsAddr may be empty.
func (s *session) adoptBroker(ctx context.Context, label string, process *servers.Process, tlsAddr string) (*broker, error) {
	b, err := connectProcess(label, process)
	if err != nil {
		return nil, err
	}
	if tlsAddr != "" {
		b.tls, err = s.tls.probe(ctx, tlsAddr)
	}
	if err == nil {
		err = b.rest(ctx)
	}
	if err == nil {
		b.idleBytes, err = machine.AnonymousBytes(b.processID)
	}
	if err != nil {
		return nil, errors.Join(err, b.stop())
	}
	return b, nil
}

func (b *broker) describe() Server { return Server{Name: b.label, IdleAnonymousBytes: b.idleBytes} }

func (b *broker) pid() int { return b.processID }

func (b *broker) open(ctx context.Context, w *Workload) (*load.Topic, error) {
	if b.process != nil {
		if err := b.process.Resume(); err != nil {
			return nil, fmt.Errorf("resume the broker: %w", err)
		}
	}
	var settings map[string]string
	if w.KafkaSyncs && b.label != penstockName {
		settings = map[string]string{flushMessages: "1"}
	}
	b.topics++
	topic, err := b.cluster.CreateTopic(ctx, fmt.Sprintf("bench-%d-%03d", os.Getpid(), b.topics), w.Shape, settings)
	// Only now is the internal topic sure to exist. Those of somebody else's broker are left as they are.
	if internal := internalTopics[w.Shape.Activity]; err == nil && internal != "" && w.KafkaSyncs && b.label == kafkaName {
		b.syncing = internal
		err = configure(ctx, b.cluster.Admin(), internal, kadm.AlterConfig{Name: flushMessages, Value: new("1")})
	}
	return topic, err
}

func (b *broker) release(ctx context.Context, topic *load.Topic) error {
	if b.syncing != "" {
		if err := configure(ctx, b.cluster.Admin(), b.syncing, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: flushMessages}); err != nil {
			return fmt.Errorf("restore the settings of %s: %w", b.syncing, err)
		}
		b.syncing = ""
	}
	if err := b.cluster.DeleteTopic(ctx, topic); err != nil || b.process == nil {
		return err
	}
	err := waitFor(ctx, deleteLimit, func() (bool, error) {
		found, err := holdsTopic(b.process.DataDir, topic)
		return !found, err
	})
	if err != nil {
		return fmt.Errorf("wait for the files of %s to go: %w", topic.Name, err)
	}
	return b.rest(ctx)
}

// rest lets the broker finish what it is doing, within reason, and stops it.
func (b *broker) rest(ctx context.Context) error {
	var before time.Duration
	err := waitFor(ctx, settleLimit, func() (bool, error) {
		now, err := machine.ProcessCPU(b.processID)
		used := now - before
		before = now
		return used < settledCPU, err
	})
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return os.NewSyscallError("kill", unix.Kill(b.processID, unix.SIGSTOP))
}

// awake lets a broker that was started here run during work, and holds it afterwards.
func (b *broker) awake(ctx context.Context, work func() error) error {
	err := b.process.Resume()
	if err == nil {
		err = work()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", b.label, err)
	}
	return b.rest(ctx)
}

// restart returns once every partition of the topics is served again.
func (b *broker) restart(ctx context.Context, topics ...*load.Topic) error {
	if err := b.process.Restart(ctx); err != nil {
		return err
	}
	b.processID = b.process.PID()
	for _, topic := range topics {
		if err := b.cluster.FindLeaders(ctx, topic); err != nil {
			return err
		}
	}
	return nil
}

func (b *broker) verify(ctx context.Context, topics ...*load.Topic) (err error) {
	for _, topic := range topics {
		err = errors.Join(err, b.cluster.Verify(ctx, topic))
	}
	return err
}

func (b *broker) stop() error {
	b.cluster.Close()
	if b.process == nil {
		return nil
	}
	return b.process.Kill()
}

// holdsTopic looks below dir for the topic's files. Kafka names them after the
// topic, and Penstock after its id.
func holdsTopic(dir string, topic *load.Topic) (found bool, err error) {
	id := hex.EncodeToString(topic.ID[:])
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) { // deleted under the walk
			return nil
		}
		if err != nil {
			return err
		}
		if strings.Contains(entry.Name(), topic.Name) || strings.Contains(entry.Name(), id) {
			found = true
			return fs.SkipAll
		}
		return nil
	})
	return found, err
}

// waitFor polls until done says so. At the limit it returns context.DeadlineExceeded.
func waitFor(ctx context.Context, limit time.Duration, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}
