package fuzz

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
	"github.com/penstock-io/penstock/tools/tiers"
)

// A victim is what dies at a write to the store.
type victim int

const (
	nobody victim = iota
	theBroker
	thePool
)

// A landing is when the write reaches the store. Its sender never gets the answer.
type landing int

const (
	neverLands landing = iota
	landsFirst
	landsAfterRecovery
)

// An archiveRun is a broker whose writes to the store meet one kind of fault.
type archiveRun struct {
	*testing.T
	broker     *tiers.Broker
	proxy      *servers.Proxy
	kind       config.ArchiveKind
	partitions int32
	victim     victim
	landing    landing
}

func TestAFaultAtEachWriteOfAnArchiveLeavesEveryRecordOnce(t *testing.T) {
	minio := servers.MinIO(t)
	// They mostly wait, so they all run at once, however few cores there are.
	var runs sync.WaitGroup
	// An Iceberg archive takes every step that the other kinds take.
	for name, run := range map[string]archiveRun{
		"BrokerDiesBefore":         {kind: config.Iceberg, partitions: 1, victim: theBroker, landing: neverLands},
		"BrokerDiesAfter":          {kind: config.Iceberg, partitions: 2, victim: theBroker, landing: landsFirst},
		"PoolDiesBefore":           {kind: config.Iceberg, partitions: 1, victim: thePool, landing: neverLands},
		"PoolDiesAfter":            {kind: config.Iceberg, partitions: 1, victim: thePool, landing: landsFirst},
		"AnswerIsLost":             {kind: config.Iceberg, partitions: 1, victim: nobody, landing: landsFirst},
		"WriteOutlivesBroker":      {kind: config.Iceberg, partitions: 1, victim: theBroker, landing: landsAfterRecovery},
		"BrokerDiesAfterInParquet": {kind: config.Parquet, partitions: 1, victim: theBroker, landing: landsFirst},
		"BrokerDiesAfterInFlat":    {kind: config.Flat, partitions: 1, victim: theBroker, landing: landsFirst},
	} {
		runs.Go(func() {
			t.Run(name, func(t *testing.T) {
				store := minio
				store.Durable.Root += "/" + name
				route, proxy := store.Proxied(t)
				broker, err := tiers.Start(t.Context(), t.TempDir(), tiers.Options{Store: &store, Route: &route})
				must(t, err)
				defer func() { must(t, broker.Close()) }()
				run.T, run.broker, run.proxy = t, broker, proxy
				run.atEachWrite()
			})
		})
	}
	runs.Wait()
}

// atEachWrite archives a new topic with the fault at its first write, another with it at the second, and so on.
func (r *archiveRun) atEachWrite() {
	leastWrites := map[config.ArchiveKind]int64{config.Flat: 2, config.Parquet: 7, config.Iceberg: 15}[r.kind]
	for write := int64(1); ; write++ {
		topic := r.broker.Create(r, fmt.Sprintf("write_%02d", write), r.partitions, r.kind)
		producer := topic.Transactor("only")
		topic.Produce(5)
		producer.Produce(3).Abort()
		producer.Produce(3).Commit()
		if !r.archiveWithFault(topic, write) {
			if write <= leastWrites {
				r.Fatalf("an archive of kind %s took only %d writes", r.kind, write-1)
			}
			return
		}
	}
}

// archiveWithFault reports whether there were enough writes for the fault to happen.
func (r *archiveRun) archiveWithFault(topic *tiers.Topic, write int64) bool {
	f := r.arm(topic, write)
	defer f.landLate()
	defer f.resume()
	flushed := make(chan error, 1)
	go func() { flushed <- topic.Flush() }()
	select {
	case <-f.met:
	case err := <-flushed:
		if flushed <- err; f.disarm() {
			topic.Must(err)
			r.checkArchived(topic)
			return false
		}
		<-f.met
	}
	r.Log("the fault is at", f.request)
	topic.Must(f.err)
	r.strike(topic)
	topic.Must(atMostOnce(topic.Rows(topic.ParquetFiles()), topic.Committed()))
	f.resume()
	r.Log("the flush ends with", <-flushed)
	if r.victim == theBroker {
		topic.Must(r.broker.Restart(r.Context()))
	}

	topic.Produce(5) // so that an archive that was planned anew would have another name
	topic.Await(topic.Flush)
	r.checkArchived(topic)
	if r.landing == landsAfterRecovery {
		f.landLate()
		topic.Must(r.broker.Restart(r.Context())) // which sweeps
		topic.Produce(5)
		topic.Must(topic.Flush())
		r.checkArchived(topic)
	}
	return true
}

// strike returns once the victim is dead.
func (r *archiveRun) strike(topic *tiers.Topic) {
	if r.victim == nobody {
		return
	}
	pid, err := r.broker.PoolPID()
	topic.Must(err)
	if r.victim == thePool {
		topic.Must(syscall.Kill(pid, syscall.SIGKILL))
	} else {
		topic.Must(r.broker.Kill())
	}
	topic.Await(func() error {
		if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil && !bytes.Contains(stat, []byte(") Z ")) {
			return fmt.Errorf("the pool lives on: %s", stat)
		}
		return nil
	})
}

func atMostOnce(rows, committed []string) error {
	return tiers.Compare("rows at the moment of the fault", rows, slices.DeleteFunc(committed, func(record string) bool {
		return !slices.Contains(rows, record)
	}))
}

func (r *archiveRun) checkArchived(topic *tiers.Topic) {
	topic.AwaitArchived()
	topic.AwaitPruned()
	topic.Verify()
	topic.Await(topic.CheckNoOrphan)
	if r.kind == config.Flat {
		return
	}
	files := topic.ParquetFiles()
	topic.Must(tiers.Compare("rows under the path pattern", topic.Rows(files), topic.Committed()))
	if r.kind == config.Iceberg {
		topic.Must(tiers.Compare("the table's files", topic.TableFiles(), files))
	}
}

// A writeFault holds one of a topic's writes until it is resumed.
type writeFault struct {
	left atomic.Int64 // writes up to the fault
	met  chan struct{}
	// Readable once met is closed.
	request string
	err     error

	resume   func()
	landLate func() // returns when the store has answered
}

func (f *writeFault) disarm() (inTime bool) { return f.left.Swap(-1) > 0 }

func (r *archiveRun) arm(topic *tiers.Topic, write int64) *writeFault {
	resumed, late := make(chan struct{}), make(chan struct{})
	var landed sync.WaitGroup
	f := &writeFault{met: make(chan struct{}), resume: sync.OnceFunc(func() { close(resumed) })}
	f.landLate = sync.OnceFunc(func() { close(late); landed.Wait() })
	f.left.Store(write)
	r.proxy.Intercept(func(request *http.Request, forward func() int) servers.Outcome {
		path := request.URL.Path
		reads := request.Method == http.MethodGet || request.Method == http.MethodHead
		if reads || !strings.Contains(path, topic.ID) && !strings.Contains(path, topic.Name) || f.left.Add(-1) != 0 {
			return servers.Deliver
		}
		// The request must be able to go on without its sender.
		if request.Body != nil {
			var body []byte
			body, f.err = io.ReadAll(request.Body)
			request.Body = io.NopCloser(bytes.NewReader(body))
		}
		*request = *request.WithContext(context.WithoutCancel(request.Context()))
		f.request = request.Method + " " + path
		if r.landing == landsFirst {
			// Partitions race to make their table, and one loses.
			if status := forward(); status/100 != 2 && status != http.StatusPreconditionFailed {
				f.err = fmt.Errorf("the store answers the write with status %d", status)
			}
		}
		landed.Add(1)
		defer landed.Done()
		close(f.met)
		if <-resumed; r.landing == landsAfterRecovery {
			<-late
			forward()
		}
		return servers.Drop
	})
	return f
}
