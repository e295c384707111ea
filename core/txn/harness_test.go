package txn

import (
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/partition"
)

// TestMain fixes the property tests' seed. -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const (
	timeout = time.Minute

	// The versions of EndTxn for the two generations of the protocol.
	v1, v2 = 4, 5

	commit, abort = true, false
)

var (
	a0, a1, b0 = Partition{"a", 0}, Partition{"a", 1}, Partition{"b", 0}

	errUnavailable = errcode.New(kerr.CoordinatorNotAvailable, "the disk is full")
)

// tester is what *testing.T and *rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// dataLog is a partition that producers write to. Whatever it accepts is durable.
type dataLog struct {
	*partition.State
	endOffset int64
	markers   []batch.Marker
	offline   bool
}

func (d *dataLog) append(b batch.Batch) {
	b.SetBaseOffset(d.endOffset)
	d.Apply(b, 0)
	d.endOffset = b.NextOffset()
}

// world is a Coordinator's Log and Env. Nothing happens in it until the test takes a step.
type world struct {
	t      tester
	c      *Coordinator
	config Config
	now    time.Time

	batches     []batch.Batch
	safeBatches int
	safeWaiters []func(error)
	commits     int
	appendErr   error

	data      map[Partition]*dataLog
	envWork   []func()
	attempts  []time.Time // of WriteMarkers
	nextID    int64
	nextIDErr error
	starts    int32
}

func newWorld(t tester) *world {
	w := &world{t: t, config: DefaultConfig(), now: time.UnixMilli(1e12), nextID: 100, data: map[Partition]*dataLog{}}
	for _, p := range []Partition{a0, a1, b0} {
		w.data[p] = &dataLog{State: partition.New()}
	}
	w.crash()
	return w
}

func (w *world) Append(records []batch.Record) error {
	if w.appendErr == nil {
		w.batches = append(w.batches, batch.Append(nil, batch.NoProducer, batch.None, records))
	}
	return w.appendErr
}

func (w *world) AfterSafe(done func(error)) {
	if w.safeBatches == len(w.batches) && len(w.safeWaiters) == 0 {
		done(nil)
		return
	}
	w.safeWaiters = append(w.safeWaiters, done)
}

func (w *world) Exists(p Partition) bool { return w.data[p] != nil }

func (w *world) NewProducerID(done func(time.Time, int64, error)) {
	w.envWork = append(w.envWork, func() {
		w.nextID++
		done(w.now, w.nextID-1, w.nextIDErr)
	})
}

// WriteMarkers takes a step for each partition, and one to report.
func (w *world) WriteMarkers(m batch.Marker, v2 bool, to []Partition, done func(time.Time, []Partition)) {
	w.attempts = append(w.attempts, w.now)
	var failed []Partition
	for _, p := range to {
		w.envWork = append(w.envWork, func() {
			switch d := w.data[p]; {
			case d == nil:
			case d.offline:
				failed = append(failed, p)
			default:
				if err := d.CheckMarker(m, v2); err != nil {
					w.t.Fatalf("%v refuses the marker: %v", p, err)
				}
				d.append(batch.AppendMarker(nil, m, w.now.UnixMilli()))
				d.markers = append(d.markers, m)
			}
		})
	}
	w.envWork = append(w.envWork, func() { done(w.now, failed) })
}

func (w *world) tick() bool {
	if deadline := w.c.Deadline(); deadline.IsZero() || deadline.After(w.now) {
		return false
	}
	w.c.Tick(w.now)
	return true
}

// sync makes the Coordinator's log durable, or loses it.
func (w *world) sync(err error) bool {
	if w.safeBatches == len(w.batches) {
		return false
	}
	waiters := w.safeWaiters
	w.safeBatches, w.safeWaiters = len(w.batches), nil
	w.commits++
	for _, done := range waiters {
		done(err)
	}
	return true
}

func (w *world) stepEnv() bool {
	if len(w.envWork) == 0 {
		return false
	}
	work := w.envWork[0]
	w.envWork = w.envWork[1:]
	work()
	return true
}

// step does one thing that needs no time to pass. The log goes last, to expose whatever does not wait for it.
func (w *world) step() bool { return w.tick() || w.stepEnv() || w.sync(nil) }

func (w *world) settle() {
	for steps := 0; w.step(); steps++ {
		if steps > 100_000 {
			w.t.Fatalf("the coordinator never comes to rest")
		}
	}
}

func (w *world) advance(d time.Duration) {
	end := w.now.Add(d)
	for w.settle(); !w.c.Deadline().IsZero() && !w.c.Deadline().After(end); w.settle() {
		w.now = w.c.Deadline()
	}
	w.now = end
}

// crash loses all that is not durable, and starts a new Coordinator.
func (w *world) crash() {
	w.batches, w.safeWaiters, w.envWork = w.batches[:w.safeBatches], nil, nil
	w.c = w.load(w.batches)
	w.starts++
	w.c.Start(w.now)
}

func (w *world) load(batches []batch.Batch) *Coordinator {
	c := New(w.config, w, w, w.starts)
	for _, b := range batches {
		if err := c.Replay(b); err != nil {
			w.t.Fatalf("replay: %v", err)
		}
	}
	return c
}

func (w *world) records() (records []batch.Record) {
	var reader batch.Reader
	for _, b := range w.batches {
		err := reader.Each(b, func(r *batch.Record) bool {
			records = append(records, batch.Record{Key: slices.Clone(r.Key), Value: slices.Clone(r.Value)})
			return true
		})
		if err != nil {
			w.t.Fatalf("reading the log: %v", err)
		}
	}
	return records
}

// plant restarts with a transactional id whose producer has reached epoch.
func (w *world) plant(id string, epoch int16) producer {
	s := w.c.transactions[id].status
	s.producer.epoch = epoch
	if err := w.c.write(w.now, id, s); err != nil {
		w.t.Fatalf("planting: %v", err)
	}
	w.settle()
	w.crash()
	return s.producer
}

// result is a reply, which may not have come yet.
type result struct {
	w        *world
	replies  int
	code     int16
	producer producer
}

func (r *result) set(code int16, p producer) {
	if r.replies++; r.replies > 1 {
		r.w.t.Fatalf("a second reply")
	}
	r.code, r.producer = code, p
}

// want lets the world settle, and returns the producer in the reply. A nil code is success.
func (r *result) want(code *kerr.Error) producer {
	r.w.t.Helper()
	r.w.settle()
	if got := kerr.TypedErrorForCode(r.code); r.replies != 1 || got != code {
		r.w.t.Fatalf("%d replies with error %v, want one with %v", r.replies, got, code)
	}
	return r.producer
}

func (r *result) wantProducer(want producer) producer {
	r.w.t.Helper()
	if got := r.want(nil); got != want {
		r.w.t.Fatalf("the producer is %+v, want %+v", got, want)
	}
	return want
}

func (r *result) wantNoReply() {
	r.w.t.Helper()
	if r.replies != 0 {
		r.w.t.Fatalf("an early reply, with code %d", r.code)
	}
}

func (w *world) initWith(version int16, id string, claimed producer, timeoutMs int32) *result {
	r := &result{w: w}
	req := &kmsg.InitProducerIDRequest{
		Version: version, TransactionalID: &id, TransactionTimeoutMillis: timeoutMs, ProducerID: claimed.id, ProducerEpoch: claimed.epoch,
	}
	w.c.InitProducerID(w.now, req, func(resp *kmsg.InitProducerIDResponse) {
		r.set(resp.ErrorCode, producer{resp.ProducerID, resp.ProducerEpoch})
	})
	return r
}

func (w *world) init(id string, claimed producer) *result {
	return w.initWith(5, id, claimed, int32(timeout.Milliseconds()))
}

func (w *world) enrol(id string, p producer, to Partition, v2 bool) *result {
	r := &result{w: w}
	e := Enrolment{TransactionalID: id, ProducerID: p.id, Epoch: p.epoch, Partition: to, V2: v2}
	w.c.Enrol(w.now, e, func(err error) { r.set(errcode.Of(err), p) })
	return r
}

func (w *world) add(version int16, id string, p producer, to Partition) *result {
	r := &result{w: w}
	req := &kmsg.AddPartitionsToTxnRequest{
		Version: version, TransactionalID: id, ProducerID: p.id, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: to.Topic, Partitions: []int32{to.Index}}},
	}
	w.c.AddPartitionsToTxn(w.now, req, func(resp *kmsg.AddPartitionsToTxnResponse) {
		r.set(resp.Topics[0].Partitions[0].ErrorCode, p)
	})
	return r
}

func (w *world) end(version int16, id string, p producer, commit bool) *result {
	r := &result{w: w}
	req := &kmsg.EndTxnRequest{Version: version, TransactionalID: id, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit}
	w.c.EndTxn(w.now, req, func(resp *kmsg.EndTxnResponse) {
		r.set(resp.ErrorCode, producer{resp.ProducerID, resp.ProducerEpoch})
	})
	return r
}

// join enrols a partition as a client does whose EndTxn has that version.
func (w *world) join(version int16, id string, p producer, to Partition) *result {
	if version == v2 {
		return w.enrol(id, p, to, true)
	}
	return w.add(3, id, p, to)
}

func (w *world) write(p producer, to Partition) {
	header := batch.Producer{ID: p.id, Epoch: p.epoch, BaseSequence: -1, Transactional: true}
	w.data[to].append(batch.Append(nil, header, batch.None, make([]batch.Record, 1)))
}

// open starts a producer, and a transaction with one record in each partition.
func (w *world) open(version int16, id string, partitions ...Partition) producer {
	w.t.Helper()
	p := w.init(id, noProducer).want(nil)
	for _, to := range partitions {
		w.join(version, id, p, to).want(nil)
		w.write(p, to)
	}
	return p
}

func (w *world) describe(id string) (described kmsg.DescribeTransactionsResponseTransactionState) {
	w.c.Describe(w.now, id, func(d kmsg.DescribeTransactionsResponseTransactionState) { described = d })
	w.settle()
	return described
}

func (w *world) wantState(id, want string) {
	w.t.Helper()
	if got := w.describe(id); got.State != want {
		w.t.Fatalf("%s is %+v, want state %q", id, got, want)
	}
}

func (w *world) wantMarkers(p Partition, want ...batch.Marker) {
	w.t.Helper()
	if got := w.data[p].markers; !slices.Equal(got, want) {
		w.t.Fatalf("%v has the markers %+v, want %+v", p, got, want)
	}
}

// marker is one from the first Coordinator.
func (p producer) marker(commit bool) batch.Marker {
	return batch.Marker{ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit}
}

func (p producer) bumped() producer { return producer{p.id, p.epoch + 1} }
