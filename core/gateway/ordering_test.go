package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/gateway/bus"
)

func TestAKeyKeepsItsOrderAndHoldsUpNoOther(t *testing.T) {
	r := newRig(t, nil)
	waiting := []*client{r.queue("ordered", "a", "hold"), r.queue("ordered", "a", "1"), r.queue("ordered", "a", "2"), r.queue("alias", "a", "3")}
	r.send(r.post("ordered", "1", "X-Key: b")).expect(200)

	mixed := r.send(r.post("ordered/batch?format=envelope", `{"key":"a","value":4}`+"\n"+`{"key":"b","value":2}`))
	r.await("the batch's other key", func() bool {
		r.bus.mu.Lock()
		defer r.bus.mu.Unlock()
		return len(r.bus.written) == 2
	})
	close(r.bus.release)
	for i, c := range waiting {
		c.expect(200, fmt.Sprintf(`"offset":%d`, 2+i))
	}
	mixed.expect(200, `"line":1,"status":"ok","metadata":{"topic":"o","partition":0,"offset":6}`)
	r.expectWritten("b=1", "b=2", "a=hold", "a=1", "a=2", "a=3", "a=4")
	if r.bus.calls > 6 {
		t.Errorf("%d calls of the bus: the queued publishes did not go together", r.bus.calls)
	}
}

func TestARefusedPublishDoesNotFailThoseQueuedWithIt(t *testing.T) {
	r := newRig(t, nil)
	first, before, bad, after := r.queue("ordered", "a", "hold"), r.queue("ordered", "a", "1"), r.queue("ordered", "a", "bad"), r.queue("ordered", "a", "2")
	close(r.bus.release)
	first.expect(200)
	before.expect(200)
	bad.expect(400)
	after.expect(200)
	r.expectWritten("a=hold", "a=1", "a=2")
}

func TestCrowdedKeysLoseAndRepeatNothing(t *testing.T) {
	const connections, each = 16, 50
	r := newRig(t, nil)
	var clients []*client
	for c := range connections {
		var pipelined strings.Builder
		for n := range each {
			key := fmt.Sprint("X-Key: ", n%2)
			pipelined.WriteString(r.post("ordered", "bad", key) + r.post([]string{"ordered", "alias"}[c%2], fmt.Sprint(c, "-", n), key))
		}
		clients = append(clients, r.send(pipelined.String()))
	}
	want := make([]string, connections*each)
	for c, client := range clients {
		for n := range each {
			client.expect(400)
			var answer struct{ Metadata struct{ Offset int } }
			must(t, json.Unmarshal([]byte(client.expect(200)), &answer))
			want[answer.Metadata.Offset] = fmt.Sprint(n%2, "=", c, "-", n)
		}
	}
	r.expectWritten(want...)
}

func TestATimeOutFreesItsKey(t *testing.T) {
	r := newRig(t, func(l *limits) { l.publishTimeout = 300 * time.Millisecond })
	r.send(r.post("ordered", "hold", "X-Key: a")).expect(503, "no acknowledgement within 300ms")
	if queued := r.queued(); queued != 0 {
		t.Errorf("%d turns are still queued", queued)
	}
}

// Many keys wait at once, so a table that grew for them would show.
func TestAMillionKeysLeaveNoMemoryBehind(t *testing.T) {
	const keys, atOnce = 1_000_000, 10_000
	heap := func() int64 {
		runtime.GC()
		runtime.GC() // the second empties the pools
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	q, to := newSequencer(1), &route{target: "t", publisher: &heldBus{silent: true}}
	before := heap()
	for first := 0; first < keys; first += atOnce {
		var queued []*turn
		for key := first; key < first+atOnce; key++ {
			next := newTurn(context.Background(), to, []*record{{Message: bus.Message{Key: []byte(strconv.Itoa(key))}}})
			if queued = append(queued, next); !q.enter(next) {
				t.Fatalf("key %d was taken for another", key)
			}
		}
		for _, next := range queued {
			next.run()
			next.release()
		}
	}
	if grown := heap() - before; grown > 128<<10 {
		t.Errorf("the heap has grown by %d bytes", grown)
	}
	runtime.KeepAlive(q)
}
