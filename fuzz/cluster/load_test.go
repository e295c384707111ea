package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/fuzz/cluster/history"
)

const (
	loadTopic      = "load"
	loadPartitions = 6

	idempotentProducers    = 2
	transactionalProducers = 3
	plainCommitters        = 3
)

// load is clients that keep one topic busy, at some 200 records a second, and record its history.
type load struct {
	*rig
	topicID kadm.TopicID

	ctx      context.Context // ends with the test
	stopping chan struct{}   // closed when writers should finish what they are doing
	writing  sync.WaitGroup
	reading  sync.WaitGroup
	writers  atomic.Int32 // how many ids are taken

	mu        sync.Mutex
	addrs     []string
	history   history.History
	surprises []error // that no fault should cause
	// progress has, for each activity, when the last piece of work that it finished was begun.
	progress    map[string]time.Time
	longestWait time.Duration // of an idempotent producer, since the last report
}

// newLoad has a topic, and no clients yet.
func (r *rig) newLoad(topicSettings settings) *load {
	r.t.Helper()
	ctx, cancel := context.WithCancel(r.t.Context())
	l := &load{
		rig: r, topicID: r.createTopic(loadTopic, loadPartitions, topicSettings), addrs: r.Addrs(),
		ctx: ctx, stopping: make(chan struct{}), progress: map[string]time.Time{},
	}
	r.t.Cleanup(func() {
		cancel()
		l.writing.Wait()
		l.reading.Wait()
	})
	return l
}

// startLoad returns once every client has made progress.
func (r *rig) startLoad(topicSettings settings) *load {
	r.t.Helper()
	l := r.newLoad(topicSettings)
	for partition := range int32(loadPartitions) {
		l.progress[readsOf(partition)] = time.Time{}
	}
	var clients []func()
	for range idempotentProducers {
		w := l.newWriter()
		for partition := range int32(loadPartitions) {
			l.progress[writesTo(partition, w.id)] = time.Time{}
		}
		clients = append(clients, w.produce)
	}
	for i := range transactionalProducers {
		name, w := fmt.Sprintf("transactor-%d", i), l.newWriter()
		l.progress[name], clients = time.Time{}, append(clients, func() { w.transact(name) })
	}
	for i := range plainCommitters {
		group := fmt.Sprintf("committer-%d", i)
		l.progress[group], clients = time.Time{}, append(clients, func() { l.commitPlainly(group) })
	}
	for _, client := range append(clients, l.desert) {
		l.writing.Go(client)
	}
	l.tail("a read_uncommitted consumer", false)
	l.tail("a read_committed consumer", true)
	l.awaitProgress()
	l.takeLongestWait()
	return l
}

func writesTo(partition, writer int32) string {
	return fmt.Sprintf("writer %d's writes to partition %d", writer, partition)
}

func readsOf(partition int32) string { return fmt.Sprintf("reads of partition %d", partition) }

// connect returns a client that is closed by release, or else by the end of the test.
func (l *load) connect(opts ...kgo.Opt) (client *kgo.Client, release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	client, err := newClient(l.addrs, opts...)
	if err != nil {
		panic(err) // only bad options fail
	}
	stop := context.AfterFunc(l.ctx, client.Close)
	return client, func() {
		if stop() {
			client.Close()
		}
	}
}

// addBroker also makes it known to new clients.
func (l *load) addBroker() {
	l.t.Helper()
	l.rig.addBroker()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.addrs = l.Addrs()
}

// pause reports whether a writer should go on.
func (l *load) pause(d time.Duration) bool {
	select {
	case <-l.stopping:
		return false
	case <-l.ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func (l *load) record(op history.Operation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.history.Operations = append(l.history.Operations, op)
}

func (l *load) surprise(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() == nil {
		l.surprises = append(l.surprises, err)
	}
}

func (l *load) advance(activity string, begun time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if begun.After(l.progress[activity]) {
		l.progress[activity] = begun
	}
}

// awaitProgress waits until every activity has begun and finished a piece of work.
func (l *load) awaitProgress() {
	l.t.Helper()
	since := time.Now()
	var surprises error
	l.await("the clients to make progress", func(context.Context) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		stuck := maps.Clone(l.progress)
		maps.DeleteFunc(stuck, func(_ string, begun time.Time) bool { return begun.After(since) })
		if surprises = l.firstSurprises(); surprises == nil && len(stuck) > 0 {
			return fmt.Errorf("these are stuck: %q", slices.Sorted(maps.Keys(stuck)))
		}
		return nil
	})
	l.must(surprises)
}

// firstSurprises needs mu.
func (l *load) firstSurprises() error { return errors.Join(l.surprises[:min(len(l.surprises), 10)]...) }

// resumes is awaitProgress after a fault, and says what the fault cost.
func (l *load) resumes(after string) {
	l.t.Helper()
	began := time.Now()
	l.awaitProgress()
	l.t.Logf("%s: the slowest write took %v; every client made progress within %v",
		after, l.takeLongestWait().Round(10*time.Millisecond), time.Since(began).Round(10*time.Millisecond))
}

func (l *load) takeLongestWait() (longest time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	longest, l.longestWait = l.longestWait, 0
	return longest
}

// awaitOperations lets the history grow. Five hundred operations fill a segment of each partition.
func (l *load) awaitOperations(count int) {
	l.t.Helper()
	recorded := func() int {
		l.mu.Lock()
		defer l.mu.Unlock()
		return len(l.history.Operations)
	}
	goal := recorded() + count
	l.await("more operations", func(context.Context) error {
		if missing := goal - recorded(); missing > 0 {
			return fmt.Errorf("%d of %d are missing", missing, count)
		}
		return nil
	})
}

func (l *load) newWriter() *writer {
	id := l.writers.Add(1)
	return &writer{load: l, id: id, random: rand.New(rand.NewPCG(*seed, uint64(id)))}
}
