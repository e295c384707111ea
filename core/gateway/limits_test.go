package gateway

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"
)

func TestSizeLimits(t *testing.T) {
	r := newRig(t, func(l *limits) { l.bodyBytes, l.batchLines = 20_000, 30 })
	r.send(r.post("plain", strings.Repeat("v", 20_000))).expect(200)
	r.send(r.post("plain", strings.Repeat("v", 50_000))).expect(413, "20000 bytes")
	r.send("POST /v1/publish/plain HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n" +
		strings.Repeat("1000\r\n"+strings.Repeat("v", 0x1000)+"\r\n", 5)).expect(413)
	r.send(r.post("plain", "v", "X-Long: "+strings.Repeat("h", 17<<10))).expect(431, "16384 bytes")
	r.send(r.post("plain", "v", strings.Repeat("X-Record-A: b\r\n", maxRecordHeaders)+"X-Record-A: b")).expect(400, "100 headers")
	r.send(r.post("plain/batch", strings.Repeat("1\n", 30))).expect(200)
	r.send(r.post("plain/batch", strings.Repeat("1\n", 31))).expect(413, "30 records")
	r.send(r.post("plain/batch", strings.Repeat("1\n", 30), "X-Record-A: "+strings.Repeat("h", 1000))).expect(413, "over all of its records")
}

func TestWaitingIsBounded(t *testing.T) {
	r := newRig(t, func(l *limits) { l.waitingPerKey, l.waitingRecords, l.bytesInFlight = 2, 3, 100 })
	waiting := []*client{r.queue("ordered", "a", "hold"), r.queue("ordered", "a", "1")}
	r.send(r.post("ordered", "2", "X-Key: a")).expect(429, "with this key")
	waiting = append(waiting, r.queue("ordered", "b", "hold"))
	r.send(r.post("plain", "v")).expect(429, "3 records are waiting")
	r.send(r.post("plain", strings.Repeat("v", 95))).expect(429, "100 bytes")
	close(r.bus.release)
	for _, c := range waiting {
		c.expect(200)
	}
	r.send(r.post("plain", strings.Repeat("v", 100))).expect(200)
}

func TestConnectionsAreBounded(t *testing.T) {
	r := newRig(t, func(l *limits) { l.connections = 1 })
	first := r.send(r.post("plain", "1"))
	first.expect(200)
	r.send(r.post("plain", "2")).expect(503, "connections")
	must(t, first.Close())
	r.await("the connection's end", func() bool { return r.listener.open.used.Load() == 0 })
	r.send(r.post("plain", "3")).expect(200)
}

func TestSlowAndBrokenClientsPublishNothing(t *testing.T) {
	r := newRig(t, func(l *limits) { l.readTimeout = 500 * time.Millisecond })
	whole := r.post("plain", strings.Repeat("v", 20_000))
	slow, cut := []*client{r.send(whole[:30]), r.send(whole[:200]), r.send(whole[:15_000])}, r.send(whole[:15_000])
	must(t, cut.Conn.(*net.TCPConn).CloseWrite())
	cut.expect(400)
	for _, c := range slow {
		c.expect(408)
	}
	r.expectWritten()
	if held := r.bodyBytes.used.Load(); held != 0 {
		t.Errorf("%d bytes are still held", held)
	}
}

func TestCloseAnswersWhatIsInFlight(t *testing.T) {
	r := newRig(t, nil)
	c, closed := r.queue("ordered", "a", "hold"), make(chan error)
	go func() { closed <- r.Close() }()
	<-r.stopped
	close(r.bus.release)
	c.expect(200)
	must(t, <-closed)
}

func TestLimitsFitTheMemory(t *testing.T) {
	for _, c := range []struct {
		memory, connections, inFlight int64
		secured                       bool
		body                          int
	}{{48 << 20, 341, 16 << 20, false, 8 << 20}, {48 << 20, 170, 16 << 20, true, 8 << 20}, {4 << 30, 4096, 256 << 20, true, 16 << 20}} {
		if l := limitsWithin(c.memory, c.secured); l.connections != c.connections || l.bytesInFlight != c.inFlight || l.bodyBytes != c.body {
			t.Errorf("got %+v, want %+v", l, c)
		}
	}
}

// The answer is more than the sockets hold, so it waits in the gateway.
func TestAnAnswerIsPaidForUntilItsClientTakesItOrLeaves(t *testing.T) {
	const bodyBytes = 15 << 20
	r := newRig(t, nil)
	request := fmt.Sprintf("PUT /config HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", bodyBytes, strings.Repeat("v", bodyBytes))
	for _, end := range []func(*client){func(c *client) { c.expect(200) }, func(c *client) { must(t, c.Close()) }} {
		c := r.send(request)
		_, err := c.input.Peek(1)
		must(t, err)
		if held := r.bodyBytes.used.Load(); held < 2*bodyBytes {
			t.Errorf("%d bytes are held", held)
		}
		end(c)
		r.await("the memory's return", func() bool { return r.bodyBytes.used.Load() == 0 })
	}
}

func TestABatchPaysForItsRecords(t *testing.T) {
	r := newRig(t, func(l *limits) { l.bytesInFlight = 100 * bytesPerRecord })
	r.send(r.post("plain/batch", strings.Repeat("1\n", 100))).expect(413, "this request alone")
	r.send(r.post("plain/batch", strings.Repeat("1\n", 99))).expect(200)
}
