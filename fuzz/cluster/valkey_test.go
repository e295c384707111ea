package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/tools/servers"
)

// After each of Valkey's faults a broker is lost too, which shows that the buffer was whole again.
func TestValkeyFailsOverAndComesBackEmpty(t *testing.T) {
	t.Parallel()
	r := newRig(t, threeBrokers(t), nil)
	l := r.startLoad(nil)
	r.awaitShared(0, 1, 2)
	l.takeLongestWait()

	r.must(r.Valkey.Failover(t.Context()))
	l.resumes("a Valkey failover")
	r.awaitBuffered()
	r.destroy(1)
	l.resumes("a broker's loss after it")
	r.restart(1)
	r.awaitShared(0, 1, 2)
	l.takeLongestWait()

	r.must(r.Valkey.RestartEmpty(t.Context()))
	l.resumes("Valkey's restart, empty")
	r.awaitBuffered()
	r.destroy(2)
	l.resumes("a broker's loss after it")
	r.awaitShared(0, 1)
	l.check()
}

// awaitBuffered waits until the owners have checked every stream, also those that nobody writes to.
func (r *rig) awaitBuffered() {
	r.t.Helper()
	const countChecked = `
local history, checked = string.match(redis.call('INFO', 'replication'), 'master_replid:(%x+)'), 0
for _, key in ipairs(redis.call('KEYS', '*')) do
  if redis.call('TYPE', key).ok == 'hash' and redis.call('HGET', key, 'history') == history then checked = checked + 1 end
end
return checked`
	r.awaitStatus(0, "every stream to be checked", func(s cluster.Status) bool {
		reply, err := r.Valkey.Do(r.t.Context(), r.Valkey.Primary(), "EVAL", countChecked, "0")
		r.must(err)
		checked, err := reply.AsInt64()
		r.must(err)
		return checked == int64(s.Partitions)
	})
	r.awaitShared(0, 1, 2)
}

// A replica that WAIT did not cover is promoted, so Valkey loses confirmed writes that consumers have seen.
func TestAFailoverToALaggingReplicaLosesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, threeBrokers(t), nil)
	l := r.startLoad(nil)
	primary, lagging := r.Valkey.Processes[0], r.Valkey.Processes[2]
	_, err := r.Valkey.Do(t.Context(), lagging, "REPLICAOF", "NO", "ONE")
	r.must(err)
	l.awaitOperations(200)
	l.takeLongestWait()

	r.must(primary.Kill())
	r.must(r.Valkey.Promote(t.Context(), lagging))
	l.resumes("a failover that rolls Valkey back")
	r.awaitBuffered()
	r.destroy(0)
	l.resumes("a broker's loss after it")
	l.check()
}

func TestWaitFallsShortUnderFail(t *testing.T) {
	t.Parallel()
	r, replica := newRigWithOneReplica(t, "fail")
	addr := r.Brokers[0].Addr
	producer, err := ask[*kmsg.InitProducerIDResponse](addr, &kmsg.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1})
	r.must(err)
	r.must(kerr.ErrorForCode(producer.ErrorCode))
	batch := encodeBatch(producer.ProducerID, 0, numbered(1))

	r.must(replica.Pause())
	for _, attempt := range []string{"a write that no replica has", "its retry"} {
		_, err := produceAt(addr, "events", 0, batch)
		r.expectRetriable(attempt, err)
		answer, err := fetchAt(addr, "events", 0, 1)
		r.must(err)
		if answer.HighWatermark != 1 || len(answer.RecordBatches) > 0 {
			t.Fatalf("after %s a consumer gets %d bytes, and the high watermark %d", attempt, len(answer.RecordBatches), answer.HighWatermark)
		}
	}

	r.must(replica.Resume())
	r.await("the retry to succeed", func(context.Context) error {
		_, err := produceAt(addr, "events", 0, batch)
		return err
	})
	r.expectNumbered("events", 0, 0, 2)
}

func TestWaitFallsShortUnderAck(t *testing.T) {
	t.Parallel()
	r, replica := newRigWithOneReplica(t, "ack")
	const shortfalls = "penstock_write_buffer_wait_timeouts_total"
	before := r.metric(0, shortfalls)
	r.must(replica.Pause())
	_, err := produceAt(r.Brokers[0].Addr, "events", 0, encodeBatch(noProducerID, 0, numbered(1)))
	r.must(err)
	r.expectNumbered("events", 0, 0, 2)
	if after := r.metric(0, shortfalls); after <= before {
		t.Errorf("%s went from %v to %v", shortfalls, before, after)
	}
	if !strings.Contains(r.Brokers[0].LogTail(), "level=WARN") {
		t.Error("the log has no warning")
	}
}

// newRigWithOneReplica has one record in the topic events.
func newRigWithOneReplica(t *testing.T, onWaitTimeout string) (r *rig, replica *servers.Process) {
	opts := oneBroker(t)
	opts.ValkeyReplicas, opts.WaitReplicas = 1, 1
	r = newRig(t, opts, settings{"storage.write_buffer.on_wait_timeout": onWaitTimeout})
	r.createTopic("events", 1, nil)
	r.produceNumbered("events", 0, 0, 1)
	return r, r.Valkey.Processes[1]
}

// metric is the sum of a metric over its labels.
func (r *rig) metric(broker int, name string) (sum float64) {
	r.t.Helper()
	response, err := http.Get("http://" + r.Brokers[broker].AdminAddr + "/metrics")
	r.must(err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	r.must(err)
	for _, sample := range regexp.MustCompile(`(?m)^`+name+`(?:\{.*\})? (.*)$`).FindAllSubmatch(page, -1) {
		value, err := strconv.ParseFloat(string(sample[1]), 64)
		r.must(err)
		sum += value
	}
	return sum
}

func TestValkeyServesWarmReadsWhileTheStoreIsDown(t *testing.T) {
	t.Parallel()
	opts := oneBroker(t)
	opts.Store, opts.Relays = nil, true
	r := newRig(t, opts, settings{"storage.write_buffer.max_cached_closed_segments": "100", "storage.local_retention.time_minutes": "0"})
	r.createTopic("events", 1, nil)
	r.produceNumbered("events", 0, 0, 1000)
	r.flush("events", 0)
	r.awaitArchives(0, "the local segments to be pruned", func(s archive.Status) bool { return s.Topic == "events" && s.LocalBytes == 0 })

	r.Links[0].Store.Cut(servers.CutRefuse)
	r.expectNumbered("events", 0, 0, 1000)
	if read := r.metric(0, "penstock_write_buffer_read_bytes_total"); read < float64(1000*len(numbered(0))) {
		t.Errorf("only %v bytes came from Valkey", read)
	}
}

func TestAFullValkeyPushesBackUntilTheStoreReturns(t *testing.T) {
	t.Parallel()
	opts := oneBroker(t)
	opts.Store, opts.Relays = nil, true
	r := newRig(t, opts, nil)
	r.createTopic("filler", 1, nil)
	l := r.startLoad(nil)

	r.Links[0].Store.Cut(servers.CutRefuse)
	limit := r.valkeyFigure("used_memory:") + 2<<20
	r.setMaxMemory(limit)
	filler := encodeBatch(noProducerID, 0, make([]byte, 64<<10))
	var refusal error
	for sentBytes := 0; refusal == nil; sentBytes += len(filler) {
		if sentBytes > limit {
			t.Fatalf("%d bytes were acknowledged with a Valkey that may use %d", sentBytes, limit)
		}
		_, refusal = produceAt(r.Brokers[0].Addr, "filler", 0, filler)
	}
	r.expectRetriable("a write to a full buffer", refusal)

	// The broker has left room for markers and offsets. Now they are refused too.
	r.setMaxMemory(1)
	r.await("Valkey to refuse a write", func(context.Context) error {
		if r.valkeyFigure("errorstat_OOM:count=") == 0 {
			return errors.New("it has refused none")
		}
		return nil
	})
	r.setMaxMemory(limit)

	r.Links[0].Store.Mend()
	l.resumes("the store's return to a full Valkey")
	r.await("room for the filler", func(context.Context) error {
		_, err := produceAt(r.Brokers[0].Addr, "filler", 0, filler)
		return err
	})
	if evicted := r.valkeyFigure("evicted_keys:"); evicted > 0 {
		t.Errorf("Valkey evicted %d keys", evicted)
	}
	r.loseWAL(0)
	l.resumes("the loss of the WAL after it")
	l.check()
}

func (r *rig) setMaxMemory(limitBytes int) {
	r.t.Helper()
	_, err := r.Valkey.Do(r.t.Context(), r.Valkey.Primary(), "CONFIG", "SET", "maxmemory", strconv.Itoa(limitBytes))
	r.must(err)
}

// valkeyFigure is the number that follows label in the primary's INFO, or 0.
func (r *rig) valkeyFigure(label string) (figure int) {
	r.t.Helper()
	info, err := r.Valkey.Text(r.t.Context(), r.Valkey.Primary(), "INFO")
	r.must(err)
	if _, rest, found := strings.Cut(info, "\n"+label); found {
		_, err := fmt.Sscanf(rest, "%d", &figure)
		r.must(err)
	}
	return figure
}
