package group

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

const (
	testGroup        = "g"
	sessionTimeout   = 10 * time.Second
	rebalanceTimeout = 60 * time.Second
)

var (
	testClient = Client{ID: "app", Host: "/127.0.0.1"}
	orders     = Topic{ID: [16]byte{1}, Name: "orders", Partitions: 4}
	payments   = Topic{ID: [16]byte{2}, Name: "payments", Partitions: 2}
)

// memoryLog is a Log whose appends are safe at once, unless it is held.
type memoryLog struct {
	batches   []batch.Batch
	appendErr error
	refuse    func() bool // fails single appends
	held      bool
	waiting   []func(error)
}

func (l *memoryLog) Append(records []batch.Record) error { return l.append(batch.NoProducer, records) }

func (l *memoryLog) AppendInTransaction(producerID int64, epoch int16, records []batch.Record) error {
	return l.append(batch.Producer{ID: producerID, Epoch: epoch, BaseSequence: -1, Transactional: true}, records)
}

func (l *memoryLog) append(producer batch.Producer, records []batch.Record) error {
	if l.refuse != nil && l.refuse() {
		return kerr.CoordinatorNotAvailable
	}
	if l.appendErr == nil {
		l.batches = append(l.batches, batch.Append(nil, producer, batch.None, records))
	}
	return l.appendErr
}

func (l *memoryLog) AfterSafe(done func(error)) {
	if l.held {
		l.waiting = append(l.waiting, done)
		return
	}
	done(nil)
}

func (l *memoryLog) release(err error) {
	waiting := l.waiting
	l.held, l.waiting = false, nil
	for _, done := range waiting {
		done(err)
	}
}

type topicTable map[string]Topic

func (t topicTable) ByName(name string) (Topic, bool) {
	topic, found := t[name]
	return topic, found
}

func (t topicTable) ByID(id [16]byte) (Topic, bool) {
	for _, topic := range t {
		if topic.ID == id {
			return topic, true
		}
	}
	return Topic{}, false
}

func (t topicTable) All() iter.Seq[Topic] { return maps.Values(t) }

// world is a Coordinator with its log, its topics and a clock.
type world struct {
	t      testing.TB
	now    time.Time
	config Config
	log    *memoryLog
	topics topicTable
	c      *Coordinator
}

func newWorld(t testing.TB) *world { return newWorldWith(t, func(*Config) {}) }

func newWorldWith(t testing.TB, configure func(*Config)) *world {
	uuid.SetRand(rand.NewChaCha8([32]byte{})) // member ids decide the order of members
	w := &world{
		t:      t,
		now:    time.UnixMilli(1_700_000_000_000),
		config: DefaultConfig(),
		log:    &memoryLog{},
		topics: topicTable{orders.Name: orders, payments.Name: payments},
	}
	configure(&w.config)
	w.restart()
	return w
}

func (w *world) load(batches []batch.Batch) *Coordinator {
	w.t.Helper()
	c := New(w.config, w.log, w.topics)
	for _, b := range batches {
		scratch := slices.Clone(b)
		if err := c.Replay(scratch); err != nil {
			w.t.Fatal(err)
		}
		clear(scratch) // the Coordinator must have copied what it keeps
	}
	return c
}

func (w *world) restart() {
	w.c = w.load(w.log.batches)
	w.c.Start(w.now)
}

// advance moves the clock, and ticks at each deadline on the way as the runtime does.
func (w *world) advance(d time.Duration) {
	end := w.now.Add(d)
	for next := w.c.Deadline(); !next.IsZero() && !next.After(end); next = w.c.Deadline() {
		if next.After(w.now) {
			w.now = next
		}
		w.c.Tick(w.now)
	}
	w.now = end
}

// wantIdle checks that no timer runs but the one for expiry.
func (w *world) wantIdle() {
	w.t.Helper()
	if w.c.timers.Len() != 1 || !w.c.expiry.timer.Running() {
		w.t.Fatalf("%d timers are running", w.c.timers.Len())
	}
}

// advanceAlive moves the clock while the consumers send heartbeats.
func (w *world) advanceAlive(d time.Duration, consumers ...*consumer) {
	for ; d > 0; d -= time.Second {
		w.advance(min(d, time.Second))
		for _, m := range consumers {
			m.heartbeat()
		}
	}
}

// records returns the whole log.
func (w *world) records() []batch.Record { return w.recordsOf(w.log.batches...) }

func (w *world) recordsOf(batches ...batch.Batch) []batch.Record {
	var all []batch.Record
	var reader batch.Reader
	for _, b := range batches {
		err := reader.Each(b, func(r *batch.Record) bool {
			all = append(all, batch.Record{Key: slices.Clone(r.Key), Value: slices.Clone(r.Value)})
			return true
		})
		if err != nil {
			w.t.Fatal(err)
		}
	}
	return all
}

// answer is the reply to one request, which may not have come yet.
type answer[R kmsg.Response] struct {
	t       testing.TB
	version int16
	resp    R
	arrived bool
}

// call sends req through its wire form, and returns a reply that has been through it too.
func call[Q kmsg.Request, R kmsg.Response](w *world, serve func(time.Time, Client, Q, func(R)), req Q) *answer[R] {
	w.t.Helper()
	decoded := kmsg.RequestForKey(req.Key())
	decoded.SetVersion(req.GetVersion())
	wire := req.AppendTo(nil)
	if err := decoded.ReadFrom(wire); err != nil {
		w.t.Fatal(err)
	}
	a := &answer[R]{t: w.t, version: req.GetVersion()}
	serve(w.now, testClient, decoded.(Q), func(resp R) {
		if a.arrived || resp.GetVersion() != a.version {
			w.t.Fatalf("reply of version %d to version %d; a second reply: %t", resp.GetVersion(), a.version, a.arrived)
		}
		a.resp, a.arrived = req.ResponseKind().(R), true
		if err := a.resp.ReadFrom(resp.AppendTo(nil)); err != nil {
			w.t.Fatal(err)
		}
	})
	clear(wire) // the runtime reuses its buffers
	return a
}

func (a *answer[R]) get() R {
	a.t.Helper()
	if !a.arrived {
		a.t.Fatal("the request is still waiting")
	}
	return a.resp
}

func (a *answer[R]) wantWaiting() {
	a.t.Helper()
	if a.arrived {
		a.t.Fatalf("want the request to wait, got %+v", a.resp)
	}
}

type (
	joinAnswer = answer[*kmsg.JoinGroupResponse]
	syncAnswer = answer[*kmsg.SyncGroupResponse]
)

// consumer is a client of testGroup. It offers the metadata "<name>/<protocol>", and as the leader
// it assigns each member "for <member id>".
type consumer struct {
	w           *world
	name        string
	joinVersion int16
	protocols   []string
	instanceID  *string
	id          string
	joined      *joinAnswer
}

func (w *world) consumer(name string, protocols ...string) *consumer {
	if len(protocols) == 0 {
		protocols = []string{"range"}
	}
	return &consumer{w: w, name: name, joinVersion: 9, protocols: protocols}
}

func (w *world) static(name string, protocols ...string) *consumer {
	m := w.consumer(name, protocols...)
	m.instanceID = &name
	return m
}

func (m *consumer) joinRequest() *kmsg.JoinGroupRequest {
	req := &kmsg.JoinGroupRequest{
		Version: m.joinVersion, Group: testGroup, MemberID: m.id, InstanceID: m.instanceID, ProtocolType: "consumer",
		SessionTimeoutMillis: int32(sessionTimeout.Milliseconds()), RebalanceTimeoutMillis: int32(rebalanceTimeout.Milliseconds()),
	}
	for _, name := range m.protocols {
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: []byte(m.name + "/" + name)})
	}
	return req
}

// join sends JoinGroup, twice if the coordinator first hands out a member id.
func (m *consumer) join() *joinAnswer {
	m.joined = call(m.w, m.w.c.JoinGroup, m.joinRequest())
	if m.joined.arrived && m.joined.resp.ErrorCode == kerr.MemberIDRequired.Code {
		m.id = m.joined.resp.MemberID
		return m.join()
	}
	return m.joined
}

// generation takes in the answer to the last join, which must have succeeded.
func (m *consumer) generation() int32 {
	m.w.t.Helper()
	resp := m.joined.get()
	wantCode(m.w.t, resp.ErrorCode, nil)
	m.id = resp.MemberID
	return resp.Generation
}

func (m *consumer) syncRequest() *kmsg.SyncGroupRequest {
	m.w.t.Helper()
	generation, joined := m.generation(), m.joined.get()
	req := &kmsg.SyncGroupRequest{
		Version: 5, Group: testGroup, Generation: generation, MemberID: m.id, InstanceID: m.instanceID,
		ProtocolType: new("consumer"), Protocol: joined.Protocol,
	}
	for _, each := range joined.Members {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: each.MemberID, MemberAssignment: []byte("for " + each.MemberID)})
	}
	return req
}

func (m *consumer) sync() *syncAnswer {
	m.w.t.Helper()
	return call(m.w, m.w.c.SyncGroup, m.syncRequest())
}

func (m *consumer) heartbeat() int16 {
	m.w.t.Helper()
	generation := m.generation()
	req := &kmsg.HeartbeatRequest{Version: 4, Group: testGroup, Generation: generation, MemberID: m.id, InstanceID: m.instanceID}
	return call(m.w, m.w.c.Heartbeat, req).get().ErrorCode
}

func (m *consumer) leave() int16 {
	m.w.t.Helper()
	return call(m.w, m.w.c.LeaveGroup, &kmsg.LeaveGroupRequest{Version: 2, Group: testGroup, MemberID: m.id}).get().ErrorCode
}

// gather takes the consumers through the join phase. The first leads a new group.
func (w *world) gather(consumers ...*consumer) {
	for _, m := range consumers {
		m.join()
	}
	w.advance(0)
}

// settle takes the consumers through a whole rebalance.
func (w *world) settle(consumers ...*consumer) {
	w.t.Helper()
	w.gather(consumers...)
	w.syncAll(consumers...)
}

func (w *world) syncAll(consumers ...*consumer) {
	w.t.Helper()
	answers := make([]*syncAnswer, len(consumers))
	for i, m := range consumers {
		answers[i] = m.sync()
	}
	for i, m := range consumers {
		wantEqual(w.t, string(answers[i].get().MemberAssignment), "for "+m.id)
	}
}

func commitRequest(topic Topic, partition int32, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{
		Version: 9, Group: testGroup, Generation: -1, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic: topic.Name, TopicID: topic.ID,
			Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset, LeaderEpoch: -1}},
		}},
	}
}

// commit returns the first partition's error code.
func (w *world) commit(req *kmsg.OffsetCommitRequest) int16 {
	w.t.Helper()
	return call(w, w.c.OffsetCommit, req).get().Topics[0].Partitions[0].ErrorCode
}

func (m *consumer) commit(generation int32, offset int64) int16 {
	m.w.t.Helper()
	req := commitRequest(orders, 0, offset)
	req.Generation, req.MemberID, req.InstanceID = generation, m.id, m.instanceID
	return m.w.commit(req)
}

// fetch describes each partition of the answer as "<topic>-<partition> <offset> <epoch> <metadata> <code>".
func (w *world) fetch(version int16, topics []kmsg.OffsetFetchRequestGroupTopic) []string {
	var lines []string
	w.c.OffsetFetch(w.now, version, true, &kmsg.OffsetFetchRequestGroup{Group: testGroup, MemberEpoch: -1, Topics: topics}, func(resp kmsg.OffsetFetchResponseGroup) {
		wantEqual(w.t, resp.Group, testGroup)
		wantCode(w.t, resp.ErrorCode, nil)
		for _, topic := range resp.Topics {
			name := topic.Topic
			if version >= 10 {
				name = fmt.Sprintf("id%d", topic.TopicID[0])
			}
			for _, p := range topic.Partitions {
				lines = append(lines, fmt.Sprintf("%s-%d %d %d %q %d", name, p.Partition, p.Offset, p.LeaderEpoch, *p.Metadata, p.ErrorCode))
			}
		}
	})
	return lines
}

func (w *world) wantOffsets(want ...string) {
	w.t.Helper()
	wantEqual(w.t, w.fetch(9, nil), want)
}

// describe gives what a record would say of the group, with the members in order of id.
func describe(g *classicGroup) kmsg.GroupMetadataValue {
	value := g.recordValue(time.UnixMilli(g.recordedMs))
	slices.SortFunc(value.Members, func(a, b kmsg.GroupMetadataValueMember) int { return strings.Compare(a.MemberID, b.MemberID) })
	return value
}

// compacted returns the log as compaction would leave it: before the first open transaction, only
// the last record of each key that was not aborted, and no tombstones.
func (w *world) compacted() []batch.Batch {
	batches := w.log.batches
	stable, aborted, open := len(batches), make(map[int]bool), make(map[int64][]int)
	for i, b := range batches {
		if marker, ok := b.Marker(); ok {
			for _, j := range open[marker.ProducerID] {
				aborted[j] = !marker.Commit
			}
			delete(open, marker.ProducerID)
		} else if b.IsTransactional() {
			open[b.ProducerID()] = append(open[b.ProducerID()], i)
		}
	}
	for _, indexes := range open {
		stable = min(stable, indexes[0])
	}

	clean, seen := slices.Clone(batches[stable:]), make(map[string]bool)
	slices.Reverse(clean)
	for i, b := range slices.Backward(batches[:stable]) {
		if b.IsControl() {
			clean = append(clean, b)
		}
		if b.IsControl() || aborted[i] {
			continue
		}
		producer := batch.Producer{ID: b.ProducerID(), BaseSequence: -1, Transactional: b.IsTransactional()}
		for _, r := range slices.Backward(w.recordsOf(b)) {
			if !seen[string(r.Key)] && r.Value != nil {
				clean = append(clean, batch.Append(nil, producer, batch.None, []batch.Record{r}))
			}
			seen[string(r.Key)] = true
		}
	}
	slices.Reverse(clean)
	return clean
}

func wantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

func wantCode(t testing.TB, got int16, want *kerr.Error) {
	t.Helper()
	if (want == nil && got != 0) || (want != nil && got != want.Code) {
		t.Fatalf("got %v, want %v", kerr.ErrorForCode(got), want)
	}
}
